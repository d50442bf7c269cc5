"""The bell and the preferences, in a page on another origin that has the manual's lines."""

import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import expect

from config.stack.ports import free_port
from tests.harness.api import Api
from tests.harness.inbox import inbox_type, items
from tests.harness.sandbox import running_sandbox
from tests.harness.site import running_site
from tests.harness.waiting import wait_until

MANUAL = Path(__file__).parents[2] / "docs/guides/bell.md"
MARKUP = '<img src=x onerror="document.title=1"> & <b>more</b>'


class App(BaseHTTPRequestHandler):
    """An adopter's backend. Its page allows no inline script or style, and no HTML from strings."""

    def do_GET(self):
        app = self.server
        if self.path == "/notifier-token":
            app.tokens.append(app.api.call("POST", "/users/asha/tokens", {"ttlSeconds": app.ttl}))
            kind, body = "application/json", json.dumps(app.tokens[-1])
        else:
            [lines] = re.findall(r"```html\n(.*?)```", MANUAL.read_text(), re.S)
            kind = "text/html"
            body = "<!doctype html><html lang=en_US>" + lines.replace(
                "https://notifier.example.com", app.api.url
            )
        self.send_response(200)
        self.send_header("Content-Type", kind)
        policy = f"default-src 'self' {app.api.url}; require-trusted-types-for 'script'"
        self.send_header("Content-Security-Policy", policy)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site(django_db_setup):
    ports = {"app": free_port(), "sandbox": free_port()}
    with running_site(",".join(f"http://127.0.0.1:{port}" for port in ports.values())) as site:
        site.ports = ports
        yield site


@pytest.fixture
def app(site, api):
    api.call("PUT", "/users/asha", {})
    with ThreadingHTTPServer(("127.0.0.1", site.ports["app"]), App) as server:
        server.api, server.tokens, server.ttl = Api(api.key, site.url), [], 3600
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


@pytest.fixture
def page(browser):
    faults = []
    with browser.new_page() as page:
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: faults.append(str(error)))
        yield page
    assert faults == []


@pytest.fixture
def send(api, workers):
    type = inbox_type(api, {"title": "{{ text }}", "body": "{{ text }}", "url": "{{ url }}"})

    def send(*texts, url="/wallet", user="asha"):
        sent = [api.notify({"userId": user}, type, {"text": text, "url": url}) for text in texts]
        return workers.finish(api, sent[-1])["notificationId"]

    return send


def bell(page, count):
    name = f"Notifications, {count} unread" if count else "Notifications"
    return page.get_by_role("button", name=name, exact=True)


def test_the_bell_is_live_and_works_by_keyboard(api, app, page, send):
    send(*(f"Item {number}" for number in range(20)))
    lists = []
    page.on("request", lambda request: "/me/inbox?" in request.url and lists.append(request))
    page.goto(app.url)
    expect(bell(page, 20)).to_be_visible()
    send(MARKUP, url="app://home")
    expect(bell(page, 21)).to_be_visible()
    assert lists == []

    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    listed = page.get_by_role("region", name="Notifications").get_by_role("listitem")
    expect(listed.first.locator("h3, p")).to_have_text([MARKUP, MARKUP])
    expect(listed.first.locator("a, img, b")).to_have_count(0)
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(listed.first.get_by_role("button", name="Mark unread")).to_be_focused()
    expect(bell(page, 20)).to_be_visible()
    page.get_by_role("button", name="Show older").press("Enter")
    expect(listed).to_have_count(21)
    listed.first.get_by_role("button", name="Archive").press("Enter")
    expect(listed).to_have_count(20)
    expect(listed.first.get_by_role("button", name="Archive")).to_be_focused()

    late = send("Late")
    expect(listed.first).to_contain_text("Late")
    listed.first.get_by_role("button", name="Mark read").press("Enter")
    expect(listed.first.get_by_role("button", name="Mark unread")).to_be_focused()
    api.call("DELETE", f"/notifications/{late}?withdraw=true")
    expect(listed.first).to_contain_text("Item 19")
    page.keyboard.press("Escape")
    expect(bell(page, 20)).to_be_focused()
    expect(listed).to_have_count(0)

    page.keyboard.press("Enter")
    listed.first.get_by_role("link").click()
    page.wait_for_url(f"{app.url}/wallet")
    wait_until(lambda: items(api, "asha")[0]["readAt"])
    bell(page, 19).click()
    page.get_by_role("button", name="Mark all read").click()
    expect(bell(page, 0)).to_be_visible()


def test_the_bell_renews_its_token_and_comes_back_after_an_outage(app, page, send):
    app.ttl = 3
    page.route("**/me/stream", lambda route: route.abort(), times=1)
    send("One")
    page.goto(app.url)
    expect(bell(page, 1)).to_be_visible()

    app.ttl, issued = 3600, len(app.tokens)
    wait_until(lambda: page.wait_for_timeout(100) or len(app.tokens) > issued)
    send("Two")

    expect(bell(page, 2)).to_be_visible()
    log_out = """inbox => new Promise(resolve => {
        inbox.addEventListener("notifier-unread", event => resolve(event.detail.count));
        inbox.getToken = null;
    })"""
    assert page.locator("notifier-inbox").evaluate(log_out) == 0
    expect(page.locator("notifier-inbox *")).to_have_count(0)


def test_a_preference_is_saved_at_once_or_put_back(api, app, page):
    def enabled(type):
        return {p["enabled"] for p in api.get("/users/asha/preferences") if p["type"] == type}

    api.define(labels={"en": MARKUP})
    page.goto(app.url)
    matches = page.get_by_role("group", name="Your matches").first
    alerts = matches.get_by_role("group", name="Lineup alerts").get_by_label("App notification")
    expect(page.get_by_role("group", name=MARKUP)).to_contain_text(MARKUP)

    matches.get_by_role("checkbox").first.press("Space")
    expect(page.get_by_text("Saved.")).to_be_visible()
    expect(alerts).not_to_be_checked()
    assert enabled("lineup_alert") == {False}

    page.route("**/me/preferences", lambda route: route.abort(), times=1)
    alerts.click()
    expect(page.get_by_text("That was not saved")).to_be_visible()
    expect(alerts).not_to_be_checked()
    alerts.click()
    expect(page.get_by_text("Saved.", exact=True)).to_be_visible()
    assert (enabled("lineup_alert"), enabled("lineup_reminder")) == ({True}, {False})


def test_the_sandboxs_page_shows_one_person_after_another(api, site, page, send, tmp_path):
    for user, path in [("a/b & c", "a%2Fb%20%26%20c"), ("ben", "ben")]:
        api.call("PUT", f"/users/{path}", {})
        send(f"For {user}", user=user)
    urls = {"site_url": site.url, "public_url": site.url}

    with running_sandbox(tmp_path, **urls, api_key=api.key, port=site.ports["sandbox"]) as own:
        page.goto(f"{own.url}/?user=ben")
        expect(page.get_by_role("listitem").locator("h3")).to_have_text(["For ben"])
        for user, titles in [("a/b & c", ["For a/b & c"]), ("nobody", [])]:
            page.get_by_label("User id").fill(user)
            page.get_by_label("User id").press("Enter")
            expect(page.get_by_role("listitem").locator("h3")).to_have_text(titles)
        expect(page.get_by_role("alert")).to_contain_text("No user has this id")
