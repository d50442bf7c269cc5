from playwright.sync_api import expect

from tests.harness.campaigns import once_each, people, received


def test_marketing_writes_starts_and_pauses_a_campaign(page_as, api, sandbox, workers):
    english = people(api, 40, plan="gold", first_name="Sam")
    portuguese = people(api, 20, plan="gold", locale="pt-BR", first_name="Ana")
    people(api, 5, plan="silver")
    api.prefer({"userId": english.pop()}, "marketing", "push", False)
    page = page_as("Marketing")

    page.get_by_role("link", name="New campaign").click()
    page.get_by_role("textbox", name="Name*").fill("Spring sale")
    expect(page.locator(".c-reach")).to_contain_text("64Reachable")
    page.get_by_label("People who match conditions").check()
    page.get_by_label("Field", exact=True).fill("plan")
    page.get_by_label("Value", exact=True).fill("gold")
    expect(page.locator(".c-reach")).to_contain_text("59Reachable")
    page.get_by_label("Push title").fill("Spring sale")
    page.get_by_label("Push body").fill("Half price, {{ user.first_name }}")
    page.get_by_role("button", name="Add a language").click()
    page.get_by_role("textbox", name="Language").last.fill("pt")
    page.get_by_label("Push body").last.fill("Metade do preço, {{ user.first_name }}")
    page.get_by_label("People a second").fill("2")
    page.get_by_role("button", name="Save draft").click()

    expect(page.locator(".c-previews")).to_contain_text("Metade do preço, Ana")
    page.get_by_role("link", name="Start", exact=True).click()
    expect(page.locator(".n-question")).to_contain_text("59Reachable")
    assert sandbox.messages() == []
    page.get_by_role("button", name="Start").click()
    expect(page.locator(".c-title")).to_contain_text("Running")
    workers.run_until(sandbox.messages)

    page.get_by_role("button", name="Pause").click()
    expect(page.locator(".c-title")).to_contain_text("Paused")
    so_far = len(sandbox.messages())
    workers.step()
    assert len(sandbox.messages()) == so_far < 59
    expect(page.locator(".c-progress")).to_contain_text(f"{so_far}Sent")

    page.get_by_role("link", name="Edit", exact=True).click()
    page.get_by_label("People a second").fill("")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.locator(".c-title")).to_contain_text("Running")
    workers.finish_fanouts()
    workers.step()

    # The page follows by itself.
    expect(page.locator(".c-title")).to_contain_text("Finished")
    expect(page.locator(".c-progress")).to_contain_text("59Sent")
    expect(page.locator("#campaign-side")).to_contain_text("Unsubscribed, or not opted in1")
    assert received(sandbox) == once_each(english + portuguese)
