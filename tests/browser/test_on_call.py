from playwright.sync_api import expect

from tests.harness.trouble import dead_letter


def test_on_call_sees_a_dead_letter_appear_and_replays_it(api, workers, sandbox, page_as):
    page = page_as("On-call")
    expect(page.get_by_role("link", name="Find a person")).to_have_count(0)
    user, notification_id, _ = dead_letter(api, workers, sandbox)

    page.get_by_role("link", name="1 Dead letters").click()
    page.locator("tr", has_text=user["userId"]).get_by_role("button", name="Replay").click()

    expect(page.get_by_text("It is being sent again.")).to_be_visible()
    expect(page.get_by_text(user["userId"])).to_have_count(0)
    assert workers.finish(api, notification_id)["status"] == "sent"
    assert len(sandbox.messages(user["token"])) == 1
    assert page.goto("/admin/notifier/recipient/").status == 403


def test_on_call_adds_a_language_and_sees_it_before_saving(api, page_as):
    page = page_as("On-call")
    page.get_by_role("link", name="Types and templates").click()
    page.get_by_role("link", name="login_code").click()

    page.get_by_role("button", name="Add a language").click()
    added = page.locator("[data-block]").last
    added.get_by_label("Language", exact=True).fill("pt")
    added.get_by_label("SMS text").fill("Código: {{ code }}")
    expect(added.locator(".n-sms")).to_have_text("Código: <code>")
    page.get_by_role("button", name="Save", exact=True).click()

    expect(page.get_by_text("was changed successfully")).to_be_visible()
    templates = api.get("/types/login_code")["templates"]
    assert templates["pt"] == {"sms": {"body": "Código: {{ code }}"}}


def test_channels_are_tried_in_the_order_in_which_they_were_ticked(api, page_as):
    page = page_as("On-call")
    page.goto("/admin/notifier/notificationtype/")
    page.get_by_role("link", name="payment_charged").click()

    for _ in range(2):
        page.locator("[name=channels][value='2']").click()
    page.locator("[name=_save]").click()

    expect(page.get_by_text("SMS or Email")).to_be_visible()
