from playwright.sync_api import expect

from tests.harness.triggers import event, fall_due, report_all


def test_marketing_writes_tests_and_starts_an_automation(page_as, api, sandbox, workers):
    tester, payer, idler = api.crowd(3)
    page = page_as("Marketing")

    page.get_by_role("link", name="Automations").click()
    page.get_by_role("link", name="New automation").click()
    page.get_by_role("textbox", name="Name*").fill("finish_deposit")
    page.get_by_label("After the event").fill("started")
    page.get_by_label("Wait").fill("1 hour")
    page.get_by_label("Unless").fill("paid")
    page.get_by_label("Push", exact=True).check()
    page.get_by_label("Push title").fill("Almost there")
    page.get_by_label("Push body").fill("Add your {{ amount }}")
    page.get_by_role("button", name="Save", exact=True).click()

    page.set_viewport_size({"width": 375, "height": 800})
    step = page.get_by_role("listitem", name="finish_deposit")
    expect(step).to_contain_text("Paused")
    step.get_by_role("link", name="Test").click()
    page.get_by_label("User id").fill(tester)
    page.get_by_label("The event's data").fill("")
    page.get_by_role("button", name="Test").click()
    expect(page.locator("form.n-card")).to_contain_text("`amount` is missing")
    page.get_by_label("The event's data").fill("amount = $5")
    page.get_by_role("button", name="Test").click()
    step.get_by_role("link", name="Resume").wait_for()
    report_all(api, [event(user, "started", amount="$9") for user in (payer, idler)])
    report_all(api, [event(payer, "paid")])
    fall_due()
    workers.step()
    assert [(m["to"], m["body"]) for m in sandbox.messages()] == [(tester, "Add your $5")]

    step.get_by_role("link", name="Resume").click()
    page.get_by_role("button", name="Resume").click()
    expect(step).to_contain_text("1 waiting")
    workers.step()
    page.reload()

    expect(step.locator(".n-figures")).to_contain_text("0 waiting1 sent1 stopped")
    assert [m["body"] for m in sandbox.messages(idler)] == ["Add your $9"]
    assert page.evaluate("document.documentElement.scrollWidth") == 375
