"""Broadcasts, from the request to the end of retention."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
from django.db import connections
from django.db.models import F
from django.db.models.functions import Now

from campaigns import models
from campaigns.broadcasts import checks
from notifier import cleanup
from notifier.api import api_keys
from notifier.fanout import counts, planning
from notifier.models import Chunk, DeadLetter, Fanout, Notification, NotificationType, Scope
from notifier.people import recipients
from notifier.runtime import heartbeats
from tests.factories import CallerFactory
from tests.harness.api import Api, in_seconds
from tests.harness.broadcasts import Broadcast, follow, request_for
from tests.harness.campaigns import once_each, people, received
from tests.harness.exports import body_of, json_lines
from tests.harness.staff import form_data, staff_client, text_of

PUSHES = "transactional.push"
ADMIN = "/admin/campaigns/broadcast"


@pytest.fixture
def fans(api):
    """Five followers of `final`, in the order of their recipient ids."""
    crowd = sorted(api.crowd(5), key=lambda user_id: recipients.get(user_id).pk)
    follow(api, "final", crowd)
    return crowd


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(planning, "CHUNK_SIZE", 2)


def send_first_chunk(api, workers):
    """Starts a broadcast, and sends one chunk before the planner has cut the others."""
    heartbeats.announce(PUSHES, "test", 3)
    broadcast = Broadcast(api)
    assert workers.run_one(PUSHES)
    return broadcast


def refusal(api, body):
    answer = api.request("POST", "/broadcasts", body)
    assert (answer.status_code, Notification.objects.count()) == (422, 0)
    return answer.json()


def ask_why(user_id, about):
    page = f"/admin/notifier/recipient/{recipients.get(user_id).pk}/change/"
    return text_of(staff_client("Support").get(page, {"why": about}))


def test_a_small_one_needs_no_tick_and_no_planner(api, workers, sandbox, fans):
    broadcast = send_first_chunk(api, workers)

    assert received(sandbox) == once_each(fans)
    assert (Fanout.objects.get().planned, Chunk.objects.count()) == (True, 1)
    assert not workers.run_one("control")
    workers.finish_fanouts()
    assert broadcast.standing == ("finished", {"audience": 5, "sent": 5})


def test_overlapping_topics_reach_each_person_once(api, workers, sandbox, small_chunks):
    *crowd, outsider = api.crowd(10)
    for topic, some in {"a": crowd[:6], "b": crowd[3:], "c": crowd[::2], "d": [outsider]}.items():
        follow(api, topic, some)

    broadcast = Broadcast(
        api,
        api.define(body="{{ scorer }} scores"),
        data={"scorer": "Ann"},
        topics=["a", "b", "c", "empty"],
        excludeUserIds=[*crowd[:3], "nobody"],
    )
    workers.finish_fanouts()

    assert received(sandbox) == once_each(crowd[3:])
    assert {message["body"] for message in sandbox.messages()} == {"Ann scores"}
    assert broadcast.standing == ("finished", {"audience": 6, "sent": 6})
    assert max(Chunk.objects.values_list("size", flat=True)) == 2


def test_following_and_unfollowing_meanwhile_doubles_nobody(
    api, workers, sandbox, fans, small_chunks
):
    send_first_chunk(api, workers)
    assert received(sandbox) == once_each(fans[:2])

    follow(api, "final", remove=[fans[0], fans[4]])
    newcomer = api.crowd(1)
    follow(api, "final", [fans[0], *newcomer])
    workers.finish_fanouts()

    assert received(sandbox) == once_each(fans[:4] + newcomer)


def test_a_retry_skips_whoever_has_unfollowed(api, workers, sandbox, fans):
    sandbox.switch("fcm", fault="error", faultCalls=5)
    broadcast = send_first_chunk(api, workers)

    follow(api, "final", remove=fans[:1])
    workers.run_until(lambda: workers.skip_waits() or broadcast.standing[0] == "finished")

    assert received(sandbox) == once_each(fans[1:])
    assert broadcast.read()["reasons"] == {"left_audience": 1}


def test_a_topic_without_followers_is_a_broadcast_to_nobody(api, workers):
    heartbeats.announce(PUSHES, "test", 3)
    broadcast = Broadcast(api)

    assert not workers.run_one(PUSHES)
    workers.finish_fanouts()
    assert broadcast.standing == ("finished", {})


def test_each_channel_has_its_own_counts_and_choices(api, workers, sandbox):
    ann, bob = people(api, 2)
    follow(api, "final", [ann, bob])
    type = api.define(["email", "push"], priority="bulk")
    api.prefer({"userId": bob}, type, "email", False)

    broadcast = Broadcast(api, type)
    workers.finish_fanouts()

    document = broadcast.read()
    assert received(sandbox) == {ann: 2, bob: 1}
    assert set(Fanout.objects.values_list("queue", flat=True)) == {"bulk.email", "bulk.push"}
    assert [(c["channel"], c["counts"]["sent"], c["reasons"]) for c in document["channels"]] == [
        ("email", 1, {"opted_out": 1}),
        ("push", 2, {}),
    ]
    assert document["counts"] == document["channels"][0]["counts"]


def test_a_list_gives_each_person_their_row_and_stays_until_the_end(api, workers, sandbox):
    ann, bob = api.crowd(2)
    rows = f"userId,Prize\n{ann},500\n{bob},20\n"
    api.call("PUT", "/lists/winners", raw=rows, content_type="text/csv")
    type = api.define(body="{{ row.prize }} in {{ cup }}")
    lacking = refusal(api, request_for(api.define(body="{{ row.rank }}"), listId="winners"))
    hiding = refusal(api, request_for(type, listId="winners", data={"cup": "A", "row": {}}))
    assert (lacking["code"], lacking["field"]) == ("missing_variable", "listId")
    assert hiding["field"] == "data.row"

    Broadcast(api, type, listId="winners", data={"cup": "the cup"})
    assert api.request("DELETE", "/lists/winners").json()["code"] == "list_in_use"
    workers.finish_fanouts()

    told = sorted((message["to"], message["body"]) for message in sandbox.messages())
    assert told == [(ann, "500 in the cup"), (bob, "20 in the cup")]
    assert api.request("DELETE", "/lists/winners").status_code == 204


def test_a_matchs_entrants_get_it(api, workers, sandbox):
    *entrants, outsider = api.crowd(4)

    broadcast = Broadcast(api, matchId=api.match(entrants), excludeUserIds=entrants[:1])
    workers.finish_fanouts()

    assert received(sandbox) == once_each(entrants[1:])
    assert "They have no team in “North v South”." in ask_why(outsider, broadcast.id)


def test_a_type_that_cannot_be_honoured_is_refused_with_the_cause(api):
    digest = api.define()
    NotificationType.objects.filter(key=digest).update(digest={"windowSeconds": 60})
    causes = {
        api.define(priority="critical"): "critical",
        api.define(secret=True): "secret",
        digest: "digest",
        "lineup_alert": "sends it itself",
        api.define(["push", "sms"], channelMode="first"): "`channelMode`",
        api.define(fallback={"channel": "sms", "afterSeconds": 5}): "`fallback`",
        api.define(["sms"], limits=[{"per": "address", "count": 1, "perSeconds": 60}]): "`limits`",
    }

    for type, cause in causes.items():
        problem = refusal(api, request_for(type))
        assert (problem["field"], cause in problem["detail"]) == ("type", True), problem


def test_a_bad_request_is_refused_with_its_field(api):
    templates = {
        "en": {"push": {"title": "Goal", "body": "Goal"}},
        "de": {"push": {"title": "Tor", "body": "{{ scorer }}"}},
    }
    type, translated = api.define(), api.define(templates=templates)
    for body, code, field in [
        (request_for("typo"), "unknown_type", "type"),
        (request_for("marketing"), "no_template", "type"),
        (request_for(translated), "missing_variable", "data.scorer"),
        (request_for(type, data={"user": 1}), "invalid", "data.user"),
        (request_for(type, listId="typo"), "unknown_list", "listId"),
        (request_for(type, matchId="typo"), "unknown_match", "matchId"),
        (request_for(type, topics=[]), "invalid", "topics"),
        (request_for(type, topics=list(range(101))), "invalid", "topics"),
        (request_for(type, excludeUserIds=list(range(10_001))), "invalid", "excludeUserIds"),
        (request_for(type, expiresAt=in_seconds(-1)), "invalid", "expiresAt"),
        (request_for(type, expiresAt=in_seconds(31 * 86_400)), "invalid", "expiresAt"),
    ]:
        problem = refusal(api, body)
        assert (problem["code"], problem["field"]) == (code, field), problem
    for whom in ({"topics": None}, {"topics": ["final"], "listId": "fans"}):
        assert "exactly one of" in refusal(api, request_for(type, **whom))["detail"]


def test_a_key_belongs_to_one_caller_and_one_body(api):
    first = Broadcast(api, topics=["a", "b"], data={"minute": 9})
    other_caller = Api(api_keys.issue(CallerFactory(), Scope.values)[1])

    for same in ({}, {"topics": ["b", "a"]}, {"expiresAt": in_seconds(-60)}):
        assert api.call("POST", "/broadcasts", first.request | same) == {"broadcastId": first.id}
    for other in ({"data": {}}, {"topics": ["a"]}, {"excludeUserIds": [1]}, {"type": "typo"}):
        answer = api.request("POST", "/broadcasts", first.request | other)
        assert (answer.status_code, answer.json()["code"]) == (422, "idempotency_conflict")
    assert Notification.objects.count() == 1
    assert other_caller.call("POST", "/broadcasts", first.request)["broadcastId"] != first.id
    assert other_caller.request("DELETE", first.path).json()["code"] == "not_yours"
    assert api.request("GET", "/broadcasts/b0").json()["code"] == "unknown_broadcast"


def test_two_that_race_make_one(api, workers, sandbox, fans, monkeypatch):
    body, both_inside = request_for(api.define()), Barrier(2)
    monkeypatch.setattr(checks, "check_data", lambda *_: both_inside.wait(30))

    def post(_):
        try:
            return api.call("POST", "/broadcasts", body)
        finally:
            connections.close_all()

    with ThreadPoolExecutor() as pool:
        first, second = pool.map(post, range(2))
    workers.finish_fanouts()

    assert (first, Notification.objects.count()) == (second, 1)
    assert received(sandbox) == once_each(fans)


@pytest.mark.parametrize("state", ["cancelled", "expired"])
def test_one_that_stops_reaches_nobody_else(api, workers, sandbox, fans, small_chunks, state):
    broadcast = send_first_chunk(api, workers)
    if state == "cancelled":
        assert api.call("DELETE", broadcast.path)["state"] == state
    else:
        Notification.objects.update(expires_at=Now())
    workers.finish_fanouts()

    assert received(sandbox) == once_each(fans[:2])
    assert broadcast.standing == (state, {"audience": 5, "sent": 2, "notReached": 3})
    assert f"{state} on" in ask_why(fans[4], broadcast.id)
    assert api.call("DELETE", broadcast.path)["state"] == state
    assert api.call("POST", "/broadcasts", broadcast.request) == {"broadcastId": broadcast.id}


def test_history_exports_and_support_name_it(api, workers, fans):
    [outsider] = api.crowd(1)
    broadcast = Broadcast(api, excludeUserIds=fans[:1])
    workers.finish_fanouts()

    [line] = api.get(f"/users/{fans[1]}/notifications")
    exported = json_lines(body_of(api.request("GET", f"{broadcast.path}/deliveries")))
    assert line["broadcastId"] == broadcast.id
    assert [each["userId"] for each in exported] == fans[1:]
    assert f"Broadcast: {broadcast.type} to final" in ask_why(fans[1], "")
    assert "Its caller left them out by their user id." in ask_why(fans[0], broadcast.id)
    assert "They follow none of its topics: final." in ask_why(outsider, "final")

    # One person's id must not be a way to stop it for everyone.
    assert api.request("DELETE", f"/notifications/{line['notificationId']}").status_code == 403


def test_on_call_finds_and_cancels_one(api, workers, sandbox, fans):
    wrong, other = Broadcast(api), Broadcast(api, topics=["cup"])
    client, page = staff_client("On-call"), f"{ADMIN}/{wrong.id[1:]}"

    for word in (wrong.id, "final", wrong.type):
        found = text_of(client.get(f"{ADMIN}/", {"q": word}))
        assert (wrong.type in found, other.type in found) == (True, False)
    assert "audience 5, sent 0, pending 5" in text_of(client.get(f"{page}/change/"))
    client.post(f"{page}/cancel/", form_data(client.get(f"{page}/cancel/")))
    workers.finish_fanouts()

    assert wrong.standing == ("cancelled", {"audience": 5, "notReached": 5})
    assert sandbox.messages() == []


def test_failures_are_dead_letters_and_do_not_read_as_a_failed_reminder(api, workers, sandbox):
    [fan] = api.crowd(1)
    follow(api, "final", [fan])
    sandbox.switch("fcm", fault="error")
    broadcast = Broadcast(api, api.define(maxAttempts=1))
    workers.finish_fanouts()

    found = staff_client("On-call").get("/admin/notifier/deadletter/", {"q": broadcast.id})
    assert list(found.context["cl"].result_list) == [DeadLetter.objects.get()]
    assert broadcast.standing == ("finished", {"audience": 1, "failed": 1})
    assert counts.failed_shares() == {}


def test_retention_removes_it_whole_once_its_key_has_had_its_time(api, workers, fans, settings):
    settings.NOTIFIER_RETENTION_DAYS = 7
    broadcast = Broadcast(api)
    workers.finish_fanouts()

    def clean_up_after(days):
        columns = ("day", "created_at", "expires_at")
        Notification.objects.update(**{name: F(name) - timedelta(days) for name in columns})
        assert cleanup.run()

    clean_up_after(20)
    assert api.call("POST", "/broadcasts", broadcast.request) == {"broadcastId": broadcast.id}
    assert broadcast.standing == ("finished", {"audience": 5, "sent": 5})

    clean_up_after(20)
    left = [model.objects.count() for model in (models.Broadcast, Notification, Fanout, Chunk)]
    assert (left, models.Follower.objects.count()) == ([0, 0, 0, 0], 5)
