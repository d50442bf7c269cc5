"""The service worker that adopters copy. Chromium's debugger plays the push service."""

import json

from notifier.channels import push_payloads
from notifier.channels.content import Content

SCRIPT = "/static/notifier/push-worker.js"
# Without a desktop, Chromium's list of notifications is not reliable, so the call is watched.
WATCH = """() => {
  const show = ServiceWorkerRegistration.prototype.showNotification.bind(registration);
  self.shown = new Promise((resolve, reject) => {
    setTimeout(reject, 60_000, new Error("Nothing was shown."));
    registration.showNotification = (title, options) =>
      show(title, options).then(() => resolve({ title, ...options }), reject);
  });
}"""
# Only a person can really click, so the event is made by hand and the new window is noted.
CLICK = """async () => {
  const notification = { ...(await shown), close() {} };
  return new Promise((resolve, reject) => {
    setTimeout(reject, 60_000, new Error("Nothing was opened."));
    clients.openWindow = resolve;
    dispatchEvent(Object.assign(new Event("notificationclick"), { notification, waitUntil() {} }));
  });
}"""


def test_it_shows_a_push_and_a_click_opens_only_a_web_link(browser, site_url):
    with browser.new_context(permissions=["notifications"]) as context:
        page = context.new_page()
        page.goto(site_url + SCRIPT)
        debugger, updates = context.new_cdp_session(page), []
        debugger.on("ServiceWorker.workerRegistrationUpdated", updates.append)
        debugger.send("ServiceWorker.enable")
        with context.expect_event("serviceworker", timeout=60_000) as started:
            page.evaluate("(url) => navigator.serviceWorker.register(url)", SCRIPT)
        page.evaluate("navigator.serviceWorker.ready")
        worker, link = started.value, f"{site_url}/orders/1"
        [registration] = updates[-1]["registrations"]

        def push(**parts):
            content = Content("Shipped", "<b>Today</b>", **parts)
            payload = push_payloads.web_payload(content, push_payloads.Handling(True, "n1", 0))
            to = {"origin": site_url, "registrationId": registration["registrationId"]}
            worker.evaluate(WATCH)
            debugger.send("ServiceWorker.deliverPushMessage", to | {"data": json.dumps(payload)})
            return worker.evaluate("shown")

        assert push(url=link, data={"id": "1"}, badge=2) == {
            "title": "Shipped",
            "body": "<b>Today</b>",
            "tag": "n1",
            "data": {"id": "1", "url": link},
        }
        assert worker.evaluate(CLICK) == link
        push(data={"url": "javascript:alert(1)"})
        assert worker.evaluate(CLICK) == registration["scopeURL"]
