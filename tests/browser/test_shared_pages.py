"""Faults of the admin's shared base that only a browser shows."""

from django.contrib.auth.models import User
from playwright.sync_api import expect

from notifier.models import ApiKey, Caller, DeadLetter
from notifier.models.types import Layout
from tests.harness.campaigns import Campaign, people
from tests.harness.trouble import dead_letter

PHONE, LAPTOP = {"width": 390, "height": 800}, {"width": 1280, "height": 800}


def test_one_key_is_issued_and_shown_and_a_list_asks_before_it_discards(
    api, workers, sandbox, page_as
):
    page, caller = page_as("On-call"), Caller.objects.create(name="shop")
    page.goto(f"/admin/notifier/caller/{caller.pk}/issue-key/")
    page.locator("[name=scopes]").first.check()
    page.get_by_role("button", name="Issue a key").dblclick(delay=20)
    expect(page.locator("#secret")).to_be_visible()

    page.reload()

    expect(page.get_by_text("Nothing was done")).to_be_visible()
    assert ApiKey.objects.filter(caller=caller).count() == 1

    dead_letter(api, workers, sandbox)
    page.goto("/admin/notifier/deadletter/")
    page.locator("[name=_selected_action]").check()
    page.locator("select[name=action]").select_option("discard")
    page.locator("[name=index]").click()
    expect(page.get_by_text("leaves the list for good")).to_be_visible()
    assert DeadLetter.objects.exists()
    page.get_by_role("button", name="Discard").click()
    expect(page.get_by_text("It is off the list")).to_be_visible()


def test_a_newsletter_is_shown_whole_and_loads_its_images_on_request(api, page_as, site_url):
    image = f"{site_url}/static/admin/img/icon-yes.svg"
    source = (
        f'<table width="600"><tr><td height="1500"><img src="{image}" width="600" height="100">'
        "{% block content %}{% endblock %}</table><p>The end</p>"
    )
    api.call("PUT", "/layouts/news", {"source": source})
    page, loaded = page_as("On-call"), []
    page.on("response", lambda response: loaded.append(response.url))
    page.set_viewport_size(LAPTOP)
    page.goto(f"/admin/notifier/layout/{Layout.objects.get(key='news').pk}/change/")
    mail, screen = page.frame_locator("iframe"), page.locator(".n-screen")
    expect(mail.get_by_text("The end")).to_be_attached()

    page.get_by_role("button", name="Full size").click()
    expect(screen).to_have_css("width", "680px")
    assert screen.bounding_box()["height"] > 1500
    page.get_by_role("button", name="Phone").click()
    expect(screen).to_have_css("width", "375px")
    assert image not in loaded
    expect(mail.locator("img")).to_have_css("width", "600px")
    with page.expect_response(image):
        page.get_by_role("button", name="Show images").click()


def test_buttons_are_within_reach_and_a_staff_page_fits(api, workers, sandbox, page_as):
    dead_letter(api, workers, sandbox)
    Campaign(api, people(api, 1), name="A long name for the sale of this spring").start()
    page = page_as()
    for url, label in [
        ("/admin/", "Pause"),
        ("/admin/campaigns/campaign/", "Pause"),
        ("/admin/notifier/notificationtype/", "Pause"),
        ("/admin/notifier/account/", "Disable"),
        ("/admin/notifier/deadletter/", "Discard"),
    ]:
        page.goto(url)
        for size in (PHONE, LAPTOP):
            page.set_viewport_size(size)
            box = page.locator(".n-button", has_text=label).first.bounding_box()
            assert 0 <= box["x"] < box["x"] + box["width"] <= size["width"], (url, size)

    page.goto(f"/admin/auth/user/{User.objects.get().pk}/change/")
    expect(page.locator(".selector")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") == LAPTOP["width"]
