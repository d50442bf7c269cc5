from collections import Counter

from playwright.sync_api import expect

from campaigns.models import Campaign
from tests.harness.campaigns import people
from tests.harness.experiments import bodies


def test_marketing_tries_two_variants_and_sends_the_rest_one(page_as, api, sandbox, workers):
    people(api, 30)
    page = page_as("Marketing")

    page.get_by_role("link", name="New campaign").click()
    page.get_by_label("Push title").fill("Sale")
    page.get_by_label("Push body").fill("Plain")
    page.get_by_role("button", name="Add a variant").click()
    page.locator(".c-variant").nth(1).get_by_label("Push body").fill("Bold")
    expect(page.locator(".n-push")).to_contain_text(["Plain", "Bold"])
    page.get_by_label("First wave").fill("10")
    page.get_by_role("textbox", name="Name*").fill("Two ways")
    page.keyboard.press("Enter")

    expect(page.locator("#campaign-side")).to_contain_text("A (50%), B (50%)")
    page.get_by_role("link", name="Start", exact=True).click()
    page.get_by_role("button", name="Start").click()
    workers.run_until(Campaign.objects.filter(state="paused").exists)
    first_wave = Counter(bodies(sandbox).values())
    page.reload()
    page.get_by_role("link", name="Approve the rest").click()
    page.get_by_label("Only “B”").check()
    page.get_by_role("button", name="Approve the rest").click()
    expect(page.locator("#campaign-results")).to_contain_text("The rest, who got “B” later")
    workers.finish_fanouts()

    assert Counter(bodies(sandbox).values()) == first_wave + Counter(Bold=20)
