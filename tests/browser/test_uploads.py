from playwright.sync_api import expect


def upload(page, text):
    file = {"name": "people.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("[name=file]").set_input_files(file)
    page.get_by_role("button", name="Upload", exact=True).click()


def test_staff_correct_a_file_watch_its_import_and_download_the_refusals(workers, page_as):
    page = page_as()
    page.goto("/admin/notifier/upload/add/")
    upload(page, "name,mail\n1,2\n")
    expect(page.get_by_text("No header row names userId")).to_be_visible()

    refused = "".join(f"{number},{'W' * 300}\n" for number in range(60))
    upload(page, f"userId,email\ngood,a@example.com\n{refused}")
    expect(page.get_by_text("You can leave this page")).to_be_visible()
    workers.step()

    expect(page.get_by_text("Finished")).to_be_visible()
    expect(page.get_by_text("These are the first 50")).to_be_visible()
    card = page.locator("section", has_text="Refused rows").last
    assert card.evaluate("card => card.scrollWidth <= card.clientWidth")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all 60").click()
    assert len(download.value.path().read_bytes().splitlines()) == 61
