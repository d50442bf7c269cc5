from playwright.sync_api import expect

from notifier.codes import Channel
from notifier.models import NotificationType, Recipient
from notifier.people import unsubscribe_links


def test_a_person_unsubscribes_and_changes_their_mind_on_a_phone(api, browser, site_url, settings):
    settings.NOTIFIER_PUBLIC_URL = site_url
    api.user()
    person = Recipient.objects.get()
    NotificationType.objects.filter(key="order_shipped").update(key="long" * 25)
    digest = NotificationType.objects.get(key="weekly_digest")

    def choices():
        return dict(person.preferences.values_list("type_key", "enabled"))

    with browser.new_context(viewport={"width": 320, "height": 640}) as phone:
        page = phone.new_page()
        page.goto(unsubscribe_links.link(person.pk, digest.pk, Channel.EMAIL))
        assert page.evaluate("document.documentElement.scrollWidth") == 320

        box = page.get_by_role("group", name="Weekly digest").get_by_label("Email")
        box.press("Enter")
        expect(page.get_by_role("heading", name="Your choices are saved")).to_be_visible()
        assert choices() == {}

        page.goto(page.url)
        page.get_by_role("button", name="Unsubscribe").click()
        expect(page.get_by_role("heading", name="You are unsubscribed")).to_be_visible()
        assert choices() == {"weekly_digest": False}

        page.go_back()
        page.get_by_role("button", name="Save choices").click()
        expect(page.get_by_role("heading", name="Your choices are saved")).to_be_visible()
        assert choices() == {"weekly_digest": False}

        box.check()
        page.get_by_role("button", name="Save choices").click()
        expect(page.get_by_role("heading", name="Your choices are saved")).to_be_visible()
        assert choices() == {"weekly_digest": True}

        page.get_by_role("button", name="Stop all by email").click()
        expect(page.get_by_text("you will get only what your account needs")).to_be_visible()
        assert choices() == {"*": False}
