from playwright.sync_api import expect

from tests.harness.campaigns import people


def test_a_segment_is_saved_and_a_weekly_campaign_goes_to_it(page_as, api, sandbox):
    *depositors, _ = people(api, 4)
    for user in depositors:
        api.call("POST", f"/users/{user}/events", {"name": "deposit"})
    page = page_as("Marketing")
    page.goto("/admin/campaigns/segment/add/")
    page.get_by_role("textbox", name="Name*").fill("depositors")
    page.get_by_label("Field", exact=True).fill("events.deposit")
    page.get_by_label("Test", exact=True).select_option("withinDays")
    page.get_by_label("Value", exact=True).fill("30")
    expect(page.locator(".c-reach")).to_contain_text("3In the segment now")
    page.get_by_role("button", name="Save").click()
    expect(page.locator(".c-reach")).to_contain_text(depositors[0])

    page.goto("/admin/campaigns/campaign/add/")
    page.get_by_role("textbox", name="Name*").fill("Your week")
    page.get_by_label("Push body").fill("See where you stand")
    page.get_by_label("A segment", exact=True).check()
    page.locator("[name=segment]").select_option("depositors")
    expect(page.locator(".c-reach")).to_contain_text("3Reachable")
    page.get_by_label("Every day, or on some days").check()
    page.locator("[name=repeat_at]").fill("09:00")
    page.get_by_label("Mon", exact=True).check()
    page.get_by_role("button", name="Save draft").click()

    expect(page.locator("#campaign-side")).to_contain_text("Every Mon at 09:00 UTC")
    expect(page.locator("#campaign-runs")).to_contain_text("Next:")
