"""The admin's pages and searches, on whatever the earlier benchmarks have left in the tables."""

import re
import time
from statistics import median
from urllib.parse import quote

import requests

from tests.benchmarks.figures import Figure


def pages(world):
    session, site = log_in(world.stack.status), world.api.url
    person = {"userId": "u1234"}
    text = world.api.final(
        world.api.notify(person, "login_code", {"code": "1"}, idempotencyKey="otp-1")
    )
    searched = [
        "u1234",
        "U1234@example.com",
        "(202) 200-1234",
        text["notificationId"],
        "otp-1",
        "nobody",
    ]
    searched.append(text["deliveries"][0]["providerMessageId"])
    paths = {"/admin/", *(f"/admin/notifier/recipient/?q={quote(typed)}" for typed in searched)}
    # A draft's page estimates its reach.
    world.draft_campaign("push", {"all": True})
    # Every list that the sidebar leads to, and the first rows of each.
    for path in set(re.findall(r'href="(/admin/\w+/\w+/)"', session.get(f"{site}/admin/").text)):
        rows = re.findall(rf'href="({path}\w+/change/)', session.get(site + path).text)
        paths |= {path, *list(dict.fromkeys(rows))[:2]}

    def seconds(path):
        started = time.monotonic()
        session.get(site + path).raise_for_status()
        return time.monotonic() - started

    times = {path: median(seconds(path) for _ in range(3)) for path in paths}
    slowest = max(times, key=times.get)
    [(deliveries,)] = world.sql("SELECT count(*) FROM notifier_delivery")
    yield Figure(f"Admin: deliveries, to {world.people:,} people", deliveries)
    yield Figure(
        f"Admin: the median of {len(times)} pages and searches", median(times.values()), "s"
    )
    yield Figure(f"Admin: the slowest, {slowest[:44]}", times[slowest], "s", under=0.5)


def log_in(status):
    session, url = requests.Session(), f"{status['url']}/admin/login/?next=/admin/"
    session.get(url)
    form = {"username": status["adminUser"], "password": status["adminPassword"]}
    session.post(url, form | {"csrfmiddlewaretoken": session.cookies["csrftoken"]})
    assert "sessionid" in session.cookies
    return session
