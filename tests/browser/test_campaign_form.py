from playwright.sync_api import expect

from tests.harness.campaigns import Campaign, people


def test_a_list_is_uploaded_and_filtered_without_losing_what_was_typed(page_as, api, workers):
    buyers = [people(api, 1, plan=plan)[0] for plan in ("gold", "silver", "tin")]
    page = page_as("Marketing")
    page.get_by_role("link", name="New campaign").click()
    page.get_by_role("textbox", name="Name*").fill("Spring sale")
    page.get_by_label("Push body").fill("Half price")
    page.get_by_role("button", name="Add a language").click()
    page.get_by_role("textbox", name="Language").last.fill("pt")
    page.get_by_label("Push body").last.fill("Metade do preço")
    page.get_by_label("A list", exact=True).check()

    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Upload a list").click()
    upload = opened.value
    upload.locator("[name=target]").fill("buyers")
    csv = "\n".join(["userId", *buyers]).encode()
    upload.locator("[name=file]").set_input_files(
        {"name": "buyers.csv", "mimeType": "text/csv", "buffer": csv}
    )
    upload.get_by_role("button", name="Upload", exact=True).click()
    upload.wait_for_url("**/upload/*/change/")
    upload.close()
    workers.run_until(lambda: api.request("GET", "/lists/buyers").status_code == 200)

    page.locator("[name=recipient_list]").select_option(label="buyers (3)")
    page.get_by_label("Field", exact=True).fill("plan")
    page.get_by_label("Value", exact=True).fill("gold")
    page.get_by_role("button", name="Add a condition").click()
    page.get_by_label("Joined by").last.select_option("or")
    page.get_by_label("Field", exact=True).last.fill("plan")
    page.get_by_label("Value", exact=True).last.fill("Silver")
    expect(page.locator(".c-reach")).to_contain_text("Nobody meets “plan is Silver”")
    page.get_by_label("Value", exact=True).last.fill("silver")
    expect(page.locator(".c-reach")).to_contain_text("2Reachable")
    # Taking away the B of "A and B or C" leaves "A and C".
    for join in ("and", "or"):
        page.get_by_role("button", name="Add a condition").click()
        page.get_by_label("Joined by").last.select_option(join)
    page.get_by_label("Remove this condition").nth(2).click()
    expect(page.get_by_label("Joined by").last).to_have_value("and")
    page.get_by_role("button", name="Save draft").click()

    expect(page.locator(".c-previews")).to_contain_text("Metade do preço")
    expect(page.locator("#campaign-side")).to_contain_text(
        "The list “buyers”, where plan is gold or plan is silver"
    )


def test_pause_is_within_reach_on_a_phone(page_as, api, sandbox):
    name = "The spring sale, for everyone who bought boots last winter"
    campaign = Campaign(api, people(api, 1), name=name).start()
    page = page_as("Marketing")
    page.set_viewport_size({"width": 375, "height": 667})
    for path in ["", "campaigns/campaign/", f"campaigns/campaign/{campaign.id}/change/"]:
        page.goto(f"/admin/{path}")
        expect(page.get_by_role("button", name="Pause")).to_be_in_viewport(ratio=1)


def test_the_preview_follows_the_list_and_leaving_after_a_new_variant_asks(page_as, api):
    rows = f"userId,prize\n{people(api, 1)[0]},A bicycle\n"
    api.call("PUT", "/lists/winners", raw=rows, content_type="text/csv")
    page = page_as("Marketing")
    page.get_by_role("link", name="New campaign").click()
    page.get_by_label("Push body").fill("You won {{ row.prize }}")
    page.get_by_label("A list", exact=True).check()
    page.locator("[name=recipient_list]").select_option(label="winners (1)")
    expect(page.locator(".n-push")).to_contain_text("You won")

    page.get_by_role("button", name="Add a variant").click()
    expect(page.get_by_label("Weight")).to_have_count(2)
    page.on("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Go back").click(no_wait_after=True)
