"""Clicks through the real site, counted by the real tick."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psutil
import requests

from tests.harness.campaigns import Campaign, people
from tests.harness.tracking import links_in
from tests.harness.waiting import wait_until


@contextmanager
def frozen(processes):
    def tell_all(action):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                action(process)

    try:
        tell_all(psutil.Process.suspend)
        yield
    finally:
        tell_all(psutil.Process.resume)


def destination_of(link):
    browser = {"User-Agent": "Mozilla/5.0"}
    return requests.get(link, headers=browser, allow_redirects=False, timeout=30).headers[
        "Location"
    ]


def mail_links(api, sandbox, users):
    templates = {
        "en": {"email": {"subject": "Sale", "html": '<a href="https://a.example/">Go</a>'}}
    }
    goal = {"event": "order", "withinSeconds": 3600}
    campaign = Campaign(api, users, "email", templates=templates, track=True, goal=goal).start()
    campaign.reaches("finished")
    return campaign, [links_in(sandbox.messages(f"{user}@example.com")[0])[0] for user in users]


def counted(campaign):
    [variant] = campaign.read()["results"]["variants"]
    return variant["opened"], variant["clicked"], variant["converted"]


def test_racing_clicks_are_redirected_in_an_outage_and_counted_after_it(stack, api, sandbox):
    users = people(api, 12)
    campaign, links = mail_links(api, sandbox, users)

    with ThreadPoolExecutor(6) as pool:
        with frozen(stack.family("postgres") + stack.family("redis")):
            assert set(pool.map(destination_of, sorted(3 * links[:9]))) == {"https://a.example/"}
        paths = [f"/users/{user}/events" for user in sorted(3 * users[:4])]
        list(pool.map(lambda path: api.call("POST", path, {"name": "order"}), paths))

    wait_until(lambda: counted(campaign) == (0, 9, 4))


def test_clicks_outlive_a_site_that_is_stopped_in_an_outage(stack, api, sandbox):
    campaign, links = mail_links(api, sandbox, people(api, 3))
    site = stack.family("site")

    with frozen(stack.family("postgres")):
        assert set(map(destination_of, links)) == {"https://a.example/"}
        stack.leader("site").terminate()
        assert not psutil.wait_procs(site, timeout=30)[1]
    stack.wait_ready()

    wait_until(lambda: counted(campaign) == (0, 3, 0))
