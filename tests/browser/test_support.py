from playwright.sync_api import expect

from notifier.models import Notification
from tests.harness.trouble import failed_code


def search(page, typed):
    page.get_by_role("searchbox", name="Find a person").fill(typed)
    page.get_by_role("button", name="Search").click()


def test_support_finds_a_failed_code_by_phone_number(api, workers, sandbox, page_as):
    user = failed_code(api, workers, sandbox, phone="+12025550177", code="731905")
    page = page_as("Support")

    search(page, "(202) 555-0177")

    expect(page.get_by_role("heading", name=user["userId"], exact=True)).to_be_visible()
    expect(page.get_by_text("a fallback needs a verified email address")).to_be_visible()
    page.locator("summary", has_text="failed at every attempt").click()
    expect(page.get_by_text("Attempt: sms-main had an error")).to_be_visible()
    expect(page.get_by_text("•••••• is your login code")).to_be_visible()
    assert "731905" not in page.content()
    expect(page.get_by_role("link", name="Resend")).to_have_count(0)


def test_support_turns_emails_back_on_and_resends(api, workers, sandbox, page_as):
    user = api.user(tokens=[])
    api.prefer(user, "order_shipped", "email", False)
    workers.finish(api, api.notify(user, "order_shipped", {"orderId": "A-7"}))
    page = page_as("Support")
    search(page, user["email"])
    expect(page.get_by_text("Not sent: turned off order shipped emails on")).to_be_visible()

    page.get_by_role("button", name="Turn on order_shipped by email").click()
    page.get_by_label("Why").fill("Ticket 12")
    page.get_by_role("button", name="Change a preference").click()
    expect(page.get_by_role("button", name="Turn off order_shipped by email")).to_be_visible()
    page.get_by_role("link", name="Resend").click()
    page.get_by_role("button", name="Resend").dblclick()

    expect(page.get_by_text("Resent by support")).to_be_visible()
    workers.run_until(lambda: not Notification.objects.filter(finished_at=None).exists())
    assert len(sandbox.messages(user["email"])) == 1


def test_a_persons_page_is_readable_on_a_phone_and_a_laptop(api, workers, sandbox, page_as):
    user = failed_code(api, workers, sandbox, phone="+12025550177", code="731905")
    attributes = {"a_long_name_" * 5: "https://example.com/" + "a" * 80}
    api.call("PUT", f"/users/{user['userId']}", {"attributes": attributes})
    page = page_as("Support")
    search(page, user["userId"])
    page.locator("summary", has_text="failed at every attempt").click()

    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        reason = page.get_by_text("a fallback needs a verified email address")
        assert reason.bounding_box()["width"] > 220, width
        cut_off = "parts => parts.filter(part => part.scrollWidth > part.clientWidth).length"
        assert page.locator("html, .n-card").evaluate_all(cut_off) == 0, width
