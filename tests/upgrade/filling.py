"""Fills a stack that runs released code. Each function notes in `made` what it has stored."""

import re
from collections import Counter
from html import unescape

import requests

from notifier.delivery_keys import read_public_id
from tests.harness import campaigns, digests, experiments, inbox
from tests.harness.api import in_seconds
from tests.harness.staff_session import StaffSession
from tests.harness.tracking import links_in
from tests.harness.waiting import wait_until

SHOPPERS = 60
APNS_TOKEN = "0123456789ABCDEF" * 4
SIDES = [{"name": "North", "playing": ["p1"]}, {"name": "South", "playing": ["p9"]}]


def single_sends(stack, made):
    api, sandbox = stack.api, stack.sandbox
    made.user = user = api.user(locale="pt-BR", attributes={"first_name": "Ana"})
    api.prefer(user, "order_shipped", "email", False)
    edited = api.get("/types/order_shipped") | {"maxAttempts": 3}
    push = {"title": "Pedido", "body": "{{ user.first_name }}: {{ orderId }}"}
    edited["templates"]["pt"] = {"push": push}
    api.call("PUT", "/types/order_shipped", edited)
    made.sent = api.notify(user, "order_shipped", {"orderId": "1"}, idempotencyKey="first")
    made.scheduled = api.notify(user, "order_shipped", {"orderId": "2"}, sendAt=in_seconds(3600))
    api.final(made.sent)

    bulk = api.define(["email"], priority="bulk", body="{{ unsubscribe_url }}")
    api.final(api.notify(user, bulk))
    made.link = sandbox.messages(user["email"])[-1]["body"].strip()

    made.leaver, made.newsletter = api.user(), api.define(["email"], body="{{ unsubscribe_url }}")
    api.final(api.notify(made.leaver, made.newsletter))
    requests.post(sandbox.messages(made.leaver["email"])[0]["body"].strip()).raise_for_status()

    sandbox.switch("fcm", fault="error", faultCalls=1)
    made.dead = api.final(api.notify(user, api.define(maxAttempts=1)))["notificationId"]

    sandbox.switch("fcm", fault="error", faultCalls=1)
    fallback = {"channel": "email", "afterSeconds": 3600}
    made.retried = api.notify(api.user(), api.define(retrySeconds=3600, fallback=fallback))
    wait_until(lambda: api.notification(made.retried)["deliveries"][0]["reason"])

    path = f"/users/{user['userId']}"
    made.paths += [path, f"{path}/notifications", "/types/order_shipped", "/dead-letters"]
    ids = made.sent, made.scheduled, made.dead, made.retried
    made.paths += [f"/notifications/{id}" for id in ids]


def marketing_alone(stack, made):
    """Leaves someone who takes the type `marketing` by mail, and no other bulk type."""
    api = stack.api
    made.choosy, made.offers = (
        api.user(),
        api.define(["email"], priority="bulk", body="{{ unsubscribe_url }}"),
    )
    api.final(api.notify(made.choosy, made.offers))
    link = stack.sandbox.messages(made.choosy["email"])[0]["body"].strip()
    requests.post(link, {"action": "all"}).raise_for_status()
    api.prefer(made.choosy, "marketing", "email", True)
    made.paths.append(f"/users/{made.choosy['userId']}/preferences")


def support_work(stack, made):
    """Leaves a copy of a copy, a lifted suppression, a report of refused rows and an iPhone."""
    api, staff = stack.api, StaffSession(stack)
    made.caller = person = api.user(tokens=[])
    path = f"/users/{person['userId']}"
    made.original = latest = api.notify(person, api.define(["email"]))
    for seen in range(2):
        api.final(latest)
        page = f"/notifier/notification/{read_public_id(latest)[0]}/resend/"
        staff.post(page, _form(staff, page) | {"why": "Lost"})
        latest = api.get(f"{path}/notifications")[0]["notificationId"]
        assert len(api.get(f"{path}/notifications")) == seen + 2
    api.final(latest)

    stack.sandbox.reply(person["phone"], "STOP")
    [(pk,)] = wait_until(lambda: stack.sql("SELECT id FROM notifier_suppression"))
    page = f"/notifier/suppression/{pk}/lift/"
    staff.post(page, _form(staff, page) | {"why": "Sam Lee asked"})

    made.upload = staff.upload(f"userId,phone\n{person['userId']},ask Sam Lee\nfine,\n")
    wait_until(lambda: stack.sql("SELECT FROM notifier_upload WHERE state = 'finished'"))

    made.iphone = f"/users/{api.user(tokens=[])['userId']}"
    api.call("POST", f"{made.iphone}/devices", {"token": APNS_TOKEN, "platform": "apns"})


def _form(staff, page):
    hidden = r'<input type="hidden" name="(\w+)" value="([^"]*)"'
    return {name: unescape(value) for name, value in re.findall(hidden, staff.get(page).text)}


def matches(stack, made):
    """Leaves one match without a time, and one whose reminder is half done and paused."""
    api = stack.api
    made.fans, made.early, made.late = api.crowd(5), api.crowd(2), api.crowd(2)
    made.match = api.match(made.fans, players=("p1", "p2"))
    made.begun = api.match(made.early, players=("p1", "p2"))
    for match in (made.match, made.begun):
        api.call("PUT", f"/matches/{match}/lineup", {"sides": SIDES})
    api.schedule(made.begun, 1800)
    wait_until(lambda: api.job(made.begun)["status"] == "finished")
    # The move would restart an unfinished alert, which does not wait for a paused reminder.
    wait_until(lambda: api.job(made.begun, "lineup_alert")["status"] == "finished")

    stack.sql("UPDATE notifier_notificationtype SET paused = true WHERE key LIKE 'lineup%%'")
    teams = [{"teamId": "1", "players": ["p1", "p2"]}]
    entries = [{"userId": user, "teams": teams} for user in made.late]
    api.call("POST", f"/matches/{made.begun}/entries", {"entries": entries})
    api.schedule(made.begun, 1700)
    wait_until(lambda: api.job(made.begun)["status"] == "running")
    wait_until(lambda: not stack.sql("SELECT FROM notifier_fanout WHERE NOT planned"))

    ends = "", "/lineup", f"/users/{made.fans[0]}/teams"
    made.paths += [f"/matches/{made.match}{end}" for end in ends]
    made.paths += [f"/users/{made.early[0]}/notifications"]


def paused_campaign(stack, made):
    api = stack.api
    made.shoppers = campaigns.people(api, SHOPPERS)
    api.call("PUT", "/lists/shoppers", {"userIds": made.shoppers})
    made.campaign = campaigns.Campaign(api, {"listId": "shoppers"}, rate=2).start()
    wait_until(lambda: made.campaign.counts.get("sent"))
    made.campaign.do("pause")
    busy = "SELECT FROM notifier_chunk WHERE state IN (2, 3, 4) OR stale"
    wait_until(lambda: not stack.sql(busy))
    made.offered = Counter(m["to"] for m in stack.sandbox.messages() if m["to"] in made.shoppers)
    made.paths += [made.campaign.path, "/lists/shoppers"]


def campaign_by_attribute(stack, made):
    """Leaves a draft whose bare `phone` means an attribute, as it did when it was made."""
    made.apple_fan = stack.api.user(attributes={"phone": "iphone"})
    condition = {"field": "phone", "op": "eq", "value": "iphone"}
    made.by_attribute = campaigns.Campaign(stack.api, {"filter": [condition]})


def layouts_and_limits(stack, made):
    api = stack.api
    for frame in ("Old", "Shop"):
        api.call("PUT", "/layouts/brand", {"source": frame + ": {% block c %}{% endblock %}"})
    made.branded = api.define(
        ["email"],
        body='{% extends "brand" %}{% block c %}Hello{% endblock %}',
        limits=[{"per": "address", "count": 2, "perSeconds": 3600}],
        labels={"en": "Greetings"},
        hidden=True,
        quietHours=False,
    )
    made.greeted = api.user()
    api.final(api.notify(made.greeted, made.branded))
    made.paths += ["/layouts/brand", f"/types/{made.branded}", "/changes"]


def open_digest(stack, made):
    api = stack.api
    made.reader, made.gathered = api.user(), digests.gathering(api)
    made.items = [api.notify(made.reader, made.gathered, {"name": name}) for name in "ab"]
    made.paths += [f"/types/{made.gathered}", *(f"/notifications/{id}" for id in made.items)]


def inbox_items(stack, made):
    api, user = stack.api, made.reader["userId"]
    api.final(api.notify(made.reader, inbox.inbox_type(api)))
    api.call("POST", f"/users/{user}/inbox/read", {"all": True})
    inbox.inbox_campaign(api, [user]).start().reaches("finished")
    made.paths += [f"/users/{user}/inbox", f"/users/{user}/inbox/unread"]


def experiment_with_clicks(stack, made):
    api = stack.api
    made.clickers = campaigns.people(api, 12)
    mail = {"subject": "Sale", "html": '<a href="https://a.example/">Go</a>'}
    variants = [{"name": name, "templates": {"en": {"email": mail}}} for name in "AB"]
    goal = {"event": "order", "withinSeconds": 3600}
    made.experiment = experiments.experiment(
        api, made.clickers, "email", variants=variants, track=True, goal=goal
    )
    made.experiment.start().reaches("finished")
    mails = (stack.sandbox.messages(f"{user}@example.com")[0] for user in made.clickers)
    made.tracked_links = [links_in(mail)[0] for mail in mails]
    for link in made.tracked_links[:3]:
        requests.get(link, allow_redirects=False)
    api.call("POST", f"/users/{made.clickers[0]}/events", {"name": "order"})
    wait_until(lambda: clicks_and_conversions(made.experiment) == (3, 1))
    made.paths += [made.experiment.path, f"/users/{made.clickers[0]}"]


def clicks_and_conversions(campaign):
    variants = campaign.read()["results"]["variants"]
    return tuple(sum(variant[name] for variant in variants) for name in ("clicked", "converted"))


def log_in_by_sign_on(stack, provider):
    """Logs the same member of staff in each time, and returns the admin's front page."""
    browser, site = requests.Session(), stack.status["url"]
    browser.get(f"{site}/admin/login/")
    claims = {"groups": ["helpdesk"], "preferred_username": "sam"}
    requests.put(f"{provider.url}/users/s-1", json=claims).raise_for_status()
    token = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
    there = browser.post(f"{site}/admin/sso/", token, allow_redirects=False).headers["Location"]
    return browser.post(there, {"sub": "s-1"})


FORMAT_1 = [
    single_sends,
    marketing_alone,
    support_work,
    matches,
    campaign_by_attribute,
    paused_campaign,
]
FORMAT_2 = [*FORMAT_1, layouts_and_limits, open_digest, inbox_items, experiment_with_clicks]
