from playwright.sync_api import expect

from tests.harness.inbox import inbox_type, items
from tests.harness.sandbox import running_sandbox

MARKUP = '<img src=x onerror="document.title=1"> & <b>more</b>'


def test_the_sandbox_shows_pages_reads_and_archives_an_inbox(
    api, workers, browser, site_url, tmp_path
):
    user = {"userId": "a/b & c"}
    api.call("PUT", "/users/a%2Fb%20%26%20c", {})
    type = inbox_type(api, {"title": "{{ text }}", "body": "{{ text }}", "url": "{{ url }}"})
    for number in range(10):
        api.notify(user, type, {"text": f"Item {number}", "url": "https://example.com/"})
    workers.finish(api, api.notify(user, type, {"text": MARKUP, "url": "app://home"}))

    with (
        running_sandbox(tmp_path, site_url=site_url, public_url=site_url, api_key=api.key) as own,
        browser.new_page() as page,
    ):
        page.goto(own.url)
        page.get_by_label("User id").fill(user["userId"])
        page.get_by_label("User id").press("Enter")
        listed, unread = page.get_by_role("listitem"), page.get_by_role("status")
        expect(unread).to_have_text("11 unread")
        expect(listed.first.locator("strong, p")).to_have_text([MARKUP, MARKUP])
        expect(listed.first.locator("a, img, b")).to_have_count(0)
        expect(listed.last.get_by_role("link")).to_have_attribute("href", "https://example.com/")

        page.get_by_role("button", name="Show older").click()
        expect(listed).to_have_count(11)
        listed.first.get_by_role("button", name="Archive").click()
        expect(unread).to_have_text("10 unread")
        listed.first.get_by_role("button", name="Mark read").click()
        expect(unread).to_have_text("9 unread")
        page.get_by_role("button", name="Mark all read").click()
        expect(page.get_by_role("button", name="Mark read")).to_have_count(0)

    assert [bool(item["readAt"]) for item in items(api, "a%2Fb%20%26%20c")] == [True] * 10
