"""Which lineups are taken, and what the rush of reads after a push costs."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from django.db import connection
from django.test.utils import CaptureQueriesContext

from matches import teams
from notifier.api import api_keys
from notifier.models import ApiKey
from notifier.runtime import memo, redis_client
from notifier.runtime.memo import Memo
from tests.harness.matches import Match, lineup
from tests.harness.waiting import wait_until


@pytest.fixture
def fan(api):
    return api.crowd(1)[0]


@pytest.fixture
def match(api, fan):
    return Match(api, {fan: ["ab"]})


@pytest.mark.parametrize(
    ("body", "code", "field"),
    [
        ({"sides": lineup("a")["sides"][:1]}, "invalid", "sides"),
        ({"sides": lineup("a")["sides"][:1], "force": True}, "invalid", "sides"),
        (lineup("a", ""), "side_missing", "sides[1].playing"),
        (lineup("xy"), "lineup_matches_no_team", "sides"),
        (lineup([None]), "invalid", "sides[0].playing[0]"),
    ],
)
def test_a_lineup_that_looks_like_a_feeds_fault_is_refused(api, match, body, code, field):
    answer = api.request("PUT", f"{match.path}/lineup", body)

    assert (answer.status_code, answer.json()["code"], answer.json()["field"]) == (422, code, field)
    assert api.request("GET", f"{match.path}/lineup").json()["code"] == "no_lineup"
    assert len(api.get(match.path)["jobs"]) == 1


def test_a_player_whom_everyone_has_dropped_does_not_vouch_for_a_lineup(api, match, fan):
    match.enter({fan: ["c"]})

    assert api.request("PUT", f"{match.path}/lineup", lineup("a")).status_code == 422
    assert match.publish("a", force=True)["version"] == 1
    assert match.teams(fan)[0]["absent"] == ["c"]


def test_a_match_without_teams_takes_any_lineup(api):
    assert Match(api).publish("xy")["sides"] == lineup("xy")["sides"]


def test_a_lineup_can_be_cached_and_revalidated(api, match):
    path = f"{match.path}/lineup"
    match.publish("a")
    first = api.request("GET", path)
    held = {"If-None-Match": f"W/{first['ETag']}"}
    assert (first["Cache-Control"], first["Vary"]) == ("public, max-age=1", "Authorization")
    assert api.request("GET", path, headers=held).status_code == 304
    assert api.request("GET", path, headers={"Authorization": ""}).status_code == 401

    match.publish("ab")
    assert api.request("GET", path, headers=held).json()["version"] == 2


@pytest.mark.parametrize("published", [True, False])
def test_warm_reads_make_no_query_however_often_the_stamps_are_checked(
    api, match, fan, monkeypatch, published
):
    monkeypatch.setattr(memo, "CHECK_SECONDS", 0)
    if published:
        match.publish("a")
    paths = [f"{match.path}/lineup", f"{match.path}/users/{fan}/teams"]
    cold = [api.request("GET", path).content for path in paths]

    queries = []
    with connection.execute_wrapper(lambda run, *sql: queries.append(sql[0]) or run(*sql)):
        assert [api.request("GET", path).content for path in paths] == cold
    assert queries == []


def test_a_cold_lineup_takes_one_query(api, match):
    match.publish("a")
    with CaptureQueriesContext(connection) as queries:
        api.get(f"{match.path}/lineup")
    assert sum("matches_" in query["sql"] for query in queries) == 1


def test_a_crowd_of_cold_reads_loads_once():
    loads, together = [], threading.Barrier(16)
    shared = Memo("test", lambda key: loads.append(key) or "value")

    def read(_):
        together.wait()
        return shared.get("key")

    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(read, range(16))) == {"value"}
    assert loads == ["key"]


def test_another_process_notices_a_change():
    source = {"key": 1}
    writer, reader = Memo("test", source.get), Memo("test", source.get)
    assert reader.get("key") == 1

    source["key"] = 2
    writer.forget("key")
    # Well before the stamp would lapse by itself.
    wait_until(lambda: reader.get("key") == 2, timeout=memo.STAMP_SECONDS / 3)


def test_reads_and_revocations_work_without_redis(api, match, fan, monkeypatch):
    monkeypatch.setattr(memo, "_REDIS_REST_SECONDS", 0)
    away = redis.Redis(unix_socket_path="/nonexistent", retry=redis_client.client().get_retry())
    monkeypatch.setattr(redis_client, "client", lambda: away)

    match.publish("a")
    assert match.teams(fan)[0]["absent"] == ["b"]
    api_keys.revoke(ApiKey.objects.get())
    assert api.request("GET", f"{match.path}/lineup").status_code == 401


def test_a_write_during_a_read_is_not_covered_by_the_old_teams(match, fan, monkeypatch):
    load = teams._load

    def load_then_write(*arguments):
        monkeypatch.undo()
        old = load(*arguments)
        match.enter({fan: ["c"]})
        return old

    monkeypatch.setattr(teams, "_load", load_then_write)
    assert match.teams(fan)[0]["players"] == ["a", "b"]
    assert match.teams(fan)[0]["players"] == ["c"]
