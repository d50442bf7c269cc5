"""A release fills a stack and is stopped. Today's code migrates its data, and carries on."""

import re
import sys
from collections import Counter
from types import SimpleNamespace

import pytest
import requests

from config.stack.ports import free_port
from notifier.delivery_keys import read_public_id
from tests.harness import digests, inbox, stats
from tests.harness.api import outcomes
from tests.harness.identity_provider import running_identity_provider
from tests.harness.stack import Stack
from tests.harness.staff_session import StaffSession
from tests.harness.waiting import wait_until
from tests.upgrade import filling


def read(stack, made):
    metrics = stack.api.request("GET", "/metrics").text
    names = dict.fromkeys(re.findall(r"^# TYPE (\w+)", metrics, re.M))
    return {path: stack.api.get(path) for path in made.paths} | {"metrics": names}


def as_far_as(old, new):
    """The new document without the fields that it has gained."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: as_far_as(old[name], new[name]) for name in old if name in new}
    if isinstance(old, list) and isinstance(new, list):
        # Preferences are listed for every type, and this one is newer than the releases.
        new = [x for x in new if not (isinstance(x, dict) and x.get("type") == "match_update")]
        return list(map(as_far_as, old, new)) if len(old) == len(new) else new
    return new


def skip_waits(stack, notification_id):
    """Moves the clock on to when a notification is due on its own channels."""
    stack.sql(
        "UPDATE notifier_pending p SET due_at = now() FROM notifier_notification n"
        " WHERE n.id = %s AND p.notification_id = n.id AND p.channel = ANY(n.channels)",
        [read_public_id(notification_id)[0]],
    )


class EveryFormat:
    @pytest.fixture(scope="class")
    @classmethod
    def upgraded(cls, released_code, tmp_path_factory):
        folder, port, made = tmp_path_factory.mktemp("data"), free_port(), SimpleNamespace(paths=[])
        program = [sys.executable, released_code(cls.release) / "manage.py"]
        with running_identity_provider(f"http://127.0.0.1:{port}/admin/sso/callback/") as provider:
            options, made.provider = {"port": port, "environment": provider.settings}, provider
            with Stack(folder, program=program, **options) as old:
                for fill in cls.fillers:
                    fill(old, made)
                made.documents = read(old, made)
                applied = "SELECT count(*) FROM django_migrations"
                before = old.sql(applied)
                made.early_migration = Stack(folder).command("migrate")
                made.migrated_early = old.sql(applied) != before
            with Stack(folder, **options) as stack:
                made.documents_now = read(stack, made)
                yield stack, made

    @pytest.fixture
    def stack(self, upgraded):
        return upgraded[0]

    @pytest.fixture
    def made(self, upgraded):
        return upgraded[1]

    def test_migrate_refuses_while_the_release_runs(self, made):
        assert made.early_migration.returncode == 1
        assert "An older Notifier is still connected" in made.early_migration.stderr
        assert not made.migrated_early

    def test_everything_reads_as_it_did(self, made):
        for path, document in made.documents.items():
            is_match = isinstance(document, dict) and "followChanges" in document
            expected = document | {"followChanges": True} if is_match else document
            assert as_far_as(document, made.documents_now[path]) == expected, path

    def test_the_overview_counts_the_history(self, stack):
        wait_until(lambda: not stack.sql("SELECT FROM notifier_statsbackfill"))
        wait_until(lambda: not stack.sql("SELECT FROM notifier_statsjournal"))

        assert stack.sql(stats.DISAGREEMENTS) == []
        days = stack.api.get("/stats")
        assert all(sum(day[name] for day in days) for name in ("sent", "failed", "optOuts"))

    def test_beat_has_no_entry_of_the_release_left(self, stack):
        tasks = {task for (task,) in stack.sql("SELECT task FROM django_celery_beat_periodictask")}

        assert "notifier.tidy" not in tasks
        assert {"notifier.cleanup", "matches.fire_due"} <= tasks

    def test_an_idempotency_key_still_holds(self, stack, made):
        data = {"orderId": "1"}

        assert (
            stack.api.notify(made.user, "order_shipped", data, idempotencyKey="first") == made.sent
        )

    def test_a_scheduled_send_goes_with_the_edited_template_and_the_preferences(self, stack, made):
        skip_waits(stack, made.scheduled)

        ended = outcomes(stack.api.final(made.scheduled))
        assert ended == [("email", "skipped", "opted_out"), ("push", "sent", None)]
        assert [m["body"] for m in stack.sandbox.messages(made.user["token"])].count("Ana: 2") == 1

    def test_a_waiting_retry_goes_and_its_fallback_does_not(self, stack, made):
        skip_waits(stack, made.retried)

        [delivery] = stack.api.final(made.retried)["deliveries"]
        assert (delivery["channel"], delivery["status"], delivery["attempts"]) == (
            "push",
            "sent",
            2,
        )

    def test_a_dead_letter_can_be_replayed(self, stack, made):
        [letter] = made.documents["/dead-letters"]
        stack.api.call("POST", f"/dead-letters/{letter['deadLetterId']}/replay")

        assert outcomes(stack.api.final(made.dead)) == [("push", "sent", None)]

    def test_an_unsubscribe_link_still_works(self, stack, made):
        assert requests.post(made.link, {"List-Unsubscribe": "One-Click"}).status_code == 200

        latest = stack.api.get(f"/users/{made.user['userId']}")["preferenceChanges"][0]
        assert (latest["enabled"], latest["source"]) == (False, "One-click unsubscribe")

    def test_an_unsubscribe_holds_for_its_mailbox(self, stack, made):
        namesake = stack.api.user(email=made.leaver["email"])

        ended = stack.api.final(stack.api.notify(namesake, made.newsletter))
        assert outcomes(ended) == [("email", "skipped", "opted_out")]

    def test_an_opt_in_to_marketing_does_not_spread_to_its_category(self, stack, made):
        assert stack.api.get(f"/types/{made.offers}")["category"] == "marketing"
        assert stack.api.get("/types/weekly_digest")["category"] is None

        ended = stack.api.final(stack.api.notify(made.choosy, made.offers))
        assert outcomes(ended) == [("email", "skipped", "opted_out")]

    def test_login_codes_have_gained_limits(self, stack):
        limits = [
            stack.api.get(f"/types/{key}")["limits"] for key in ("login_code", "security_alert")
        ]

        assert [[limit["count"] for limit in own] for own in limits] == [[5, 30], []]

    def test_every_copy_names_the_original(self, stack, made):
        history = stack.api.get(f"/users/{made.caller['userId']}/notifications")

        assert [line.get("resendOf") for line in history] == [made.original, made.original, None]

    def test_an_erasure_reaches_old_reports_and_notes(self, stack, made):
        def quotes():
            report = StaffSession(stack).get(f"/notifier/upload/{made.upload}/change/").text
            notes = stack.sql("SELECT change_message FROM django_admin_log")
            return "Sam Lee" in report, "Sam Lee" in str(notes)

        assert quotes() == (True, True)
        stack.api.call("DELETE", f"/users/{made.caller['userId']}")
        assert quotes() == (False, False)

    def test_an_apns_token_is_still_one_device(self, stack, made):
        device = {"token": filling.APNS_TOKEN, "platform": "apns"}
        stack.api.call("POST", f"{made.iphone}/devices", device)

        user = stack.api.get(made.iphone)
        assert [device["token"] for device in user["devices"]] == [filling.APNS_TOKEN.lower()]
        assert user["otherAddresses"] == []

    def test_a_reminder_that_was_half_done_goes_to_the_rest(self, stack, made):
        stack.sql("UPDATE notifier_notificationtype SET paused = false")
        wait_until(lambda: stack.api.job(made.begun)["status"] == "finished")

        got = [stack.sandbox.messages(fan) for fan in made.early + made.late]
        assert list(map(len, got)) == [0, 0, 1, 1], [[m["title"] for m in own] for own in got]
        assert "p2 is not playing." in stack.sandbox.messages(made.late[0])[0]["body"]
        assert stack.api.job(made.begun)["counts"]["sent"] == 4

    def test_a_match_reminds_its_entrants_of_their_absent_player(self, stack, made):
        stack.sql("UPDATE notifier_notificationtype SET paused = false")
        stack.api.schedule(made.match, 1800)
        wait_until(lambda: stack.api.job(made.match)["status"] == "finished")

        for fan in made.fans:
            [message] = stack.sandbox.messages(fan)
            assert "p2 is not playing." in message["body"]

    def test_a_stored_filter_still_means_the_attribute(self, stack, made):
        made.by_attribute.start().reaches("finished")

        assert made.by_attribute.counts == {"audience": 1, "sent": 1}
        assert len(stack.sandbox.messages(made.apple_fan["token"])) == 1

    def test_a_paused_campaign_goes_to_the_rest_and_only_to_them(self, stack, made):
        made.campaign.edit(rate=None)
        made.campaign.do("resume")
        made.campaign.reaches("finished")

        rest = Counter(m["to"] for m in stack.sandbox.messages() if m["to"] in made.shoppers)
        assert 0 < len(made.offered) < filling.SHOPPERS
        assert made.offered + rest == Counter(made.shoppers)
        assert made.campaign.counts == {"audience": filling.SHOPPERS, "sent": filling.SHOPPERS}


class TestFormat1(EveryFormat):
    release, fillers = "format-1", filling.FORMAT_1


def staff_identity(stack, made):
    assert filling.log_in_by_sign_on(stack, made.provider).url.endswith("/admin/")
    made.staff = stack.sql("SELECT id, username FROM auth_user ORDER BY id")


class TestFormat2(EveryFormat):
    release, fillers = "format-2", [*filling.FORMAT_2, staff_identity]

    def test_a_layout_is_used_and_a_limit_goes_on_counting(self, stack, made):
        stack.api.final(stack.api.notify(made.greeted, made.branded))
        third = {"userId": made.greeted["userId"], "type": made.branded, "idempotencyKey": "3"}

        [mail] = stack.sandbox.messages(made.greeted["email"])
        assert mail["body"].strip() == "Shop: Hello"
        assert stack.api.request("POST", "/notifications", third).status_code == 429

    def test_an_open_digest_takes_another_item_and_goes(self, stack, made):
        items = [*made.items, stack.api.notify(made.reader, made.gathered, {"name": "c"})]
        [digest] = {digests.digest_of(stack.api, item) for item in items}
        skip_waits(stack, digest)

        assert [stack.api.final(item)["status"] for item in items] == ["sent"] * 3
        [push] = stack.sandbox.messages(made.reader["token"])
        assert push["body"].strip() == "3: a b c"

    def test_an_inbox_takes_more_items_and_marks_the_old_ones(self, stack, made):
        api, user = stack.api, made.reader["userId"]
        [unread] = inbox.items(api, user, "?unread=true")
        api.final(api.notify(made.reader, inbox.inbox_type(api)))

        marked = api.call("POST", f"/users/{user}/inbox/read", {"itemIds": [unread["itemId"]]})
        assert (marked["count"], len(inbox.items(api, user))) == (1, 3)

    def test_a_stored_event_gives_its_last_time(self, stack, made):
        held = stack.api.get(f"/users/{made.clickers[0]}")

        assert [event["name"] for event in held["lastEvents"]] == ["order"]
        assert held["lastEvents"][0]["at"] == held["events"][0]["at"]

    def test_an_experiment_goes_on_counting(self, stack, made):
        for link in made.tracked_links[:5]:
            answer = requests.get(
                link, headers={"User-Agent": "Mozilla/5.0"}, allow_redirects=False
            )
            assert answer.headers["Location"] == "https://a.example/"
        stack.api.call("POST", f"/users/{made.clickers[1]}/events", {"name": "order"})

        wait_until(lambda: filling.clicks_and_conversions(made.experiment) == (5, 2))

    def test_a_member_of_staff_logs_in_as_the_same_user(self, stack, made):
        assert filling.log_in_by_sign_on(stack, made.provider).url.endswith("/admin/")
        assert stack.sql("SELECT id, username FROM auth_user ORDER BY id") == made.staff

    def test_those_whom_the_release_reminded_hear_that_the_player_is_back(self, stack, made):
        sides = [{"name": "North", "playing": ["p1"]}, {"name": "South", "playing": ["p2"]}]
        stack.api.call("PUT", f"/matches/{made.begun}/lineup", {"sides": sides})
        stack.sql("UPDATE matches_matchjob SET fire_at = now() WHERE kind = 'lineup_alert'")
        wait_until(lambda: stack.api.job(made.begun, "lineup_alert")["counts"]["sent"] == 4)

        assert "p2 is playing after all." in stack.sandbox.messages(made.early[0])[0]["body"]
        reminder = stack.api.get("/types/lineup_reminder")
        assert (reminder["category"], reminder["cap"]["count"]) == ("matches", 12)
