"""A match's reminder and alert in the inbox, beside the push or in its place."""

import pytest

from notifier import accounts
from notifier.models import Account
from tests.harness.inbox import bodies
from tests.harness.matches import ALERT, REMINDER, Match, settle


def go_by(api, channels):
    for kind in (REMINDER, ALERT):
        type = api.get(f"/types/{kind}")
        type["templates"]["en"]["inbox"] = {"title": kind, "body": kind + " {{ absent_count }}"}
        api.call("PUT", f"/types/{kind}", type | {"channels": channels})


@pytest.fixture
def fans(api):
    """The second has no device."""
    return [*api.crowd(1), api.user(tokens=[])["userId"]]


def test_each_channel_tells_each_person_once(api, workers, sandbox, fans):
    go_by(api, ["inbox", "push"])
    match = Match(api, {fan: ["ab"] for fan in fans})
    for starts_in in (1800, 1700):
        match.start_in(starts_in)
        settle(workers, match)
    for playing in ("a", "ac"):
        match.publish(playing)
        settle(workers, match)

    assert [bodies(api, fan) for fan in fans] == [[f"{ALERT} 1", f"{REMINDER} 0"]] * 2
    assert [kind for kind, _ in match.heard(sandbox)[fans[0]]] == [REMINDER, ALERT]
    assert match.counts() == match.counts(ALERT) == {"audience": 2, "sent": 1, "skipped": 1}


def test_an_item_does_not_wait_for_the_push_nor_pass_for_it(api, workers, sandbox, fans):
    def disable_accounts(disabled):
        accounts.current()
        Account.objects.update(disabled=disabled)
        accounts.forget()

    go_by(api, ["push", "inbox"])
    match = Match(api, {fans[0]: ["a"]})
    disable_accounts(True)
    match.start_in(1800)
    workers.run_until(lambda: bodies(api, fans[0]))
    assert match.counts() == {"audience": 1, "pending": 1}

    match.start_in(1700)
    disable_accounts(False)
    settle(workers, match)

    assert len(sandbox.messages(fans[0])) == len(bodies(api, fans[0])) == 1


def test_the_inbox_alone_needs_no_push_account(api, workers, sandbox, fans, settings):
    settings.NOTIFIER_PROVIDERS = ""
    accounts.forget()
    go_by(api, ["inbox"])
    match = Match(api, {fan: ["a"] for fan in fans})
    match.start_in(1800)
    assert match.job()["warning"] is None

    settle(workers, match)

    assert match.counts() == {"audience": 2, "sent": 2}


def test_a_match_type_cannot_go_by_the_first_channel_only(api):
    go_by(api, ["push", "inbox"])
    path = f"/types/{REMINDER}"

    answer = api.request("PUT", path, api.get(path) | {"channelMode": "first"})

    assert (answer.status_code, answer.json()["field"]) == (422, "channelMode")
