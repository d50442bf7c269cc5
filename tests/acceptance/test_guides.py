"""The manual's guides, run as they are written."""

import json
import os
import re
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.harness.stack import Stack
from tests.harness.waiting import wait_until

GUIDES = Path(__file__).parents[2] / "docs/guides"
_IS_TRIGGERED = "notification_id IN (SELECT notification_id FROM notifier_triggeredmessage)"


def commands(page):
    return re.findall(r"^```sh\n(.*?)```", (GUIDES / page).read_text(), re.S | re.M)


def follow(stack, page):
    """Runs a guide's commands after the first guide's set-up, and returns what they print."""
    set_up = commands("first-notification.md")[0]
    # The first line activates the checkout's environment, which the path below stands in for.
    script = [set_up.partition("\n")[2], *(each for each in commands(page) if each != set_up)]
    environment = stack.environment | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "NOTIFIER_DATA_DIR": str(stack.folder),
    }
    printed = subprocess.run(
        ["bash", "-ec", "sleep() { :; }\n" + "\n".join(script)],
        env=environment,
        capture_output=True,
        text=True,
    )
    refusal = re.search(r'"status": ?[45]\d\d|"error": ?[{"]', printed.stdout)
    assert (printed.returncode, refusal) == (0, None), printed
    return printed.stdout


def said(stack, address, part="body"):
    return [message[part] for message in stack.sandbox.messages(address)]


@pytest.fixture(scope="module")
def own_stack(tmp_path_factory, migrated_folder):
    """The guides change types and users that other tests rely on."""
    folder = tmp_path_factory.mktemp("guides")
    [account] = re.findall(r"```toml\n(.*?)```", (GUIDES / "login-codes.md").read_text(), re.S)
    (accounts := folder / "india.toml").write_text(account)
    with Stack(migrated_folder(), options=["--sandbox-accounts", str(accounts)]) as stack:
        yield stack


def test_every_guide_is_followed():
    tests = "".join(path.read_text() for path in Path(__file__).parents[1].glob("*/test_*.py"))

    assert [page.name for page in GUIDES.iterdir() if f'{page.name}"' not in tests] == []


def test_a_first_notification(own_stack):
    follow(own_stack, "first-notification.md")

    assert wait_until(lambda: said(own_stack, "sams-phone")) == ["We have sent you $20.00."]
    assert wait_until(lambda: said(own_stack, "sam@example.com", "subject")) == ["Your payout"]


def test_consent(own_stack):
    printed = follow(own_stack, "consent.md")

    assert '"changes":[{' in printed
    own_stack.api.call("PUT", "/users/lee", {})
    assert [block["category"] for block in own_stack.api.get("/users/lee")["blocks"]] == [
        "marketing"
    ]


def test_a_match(own_stack):
    follow(own_stack, "matches.md")
    # Without the guide's pause, its delay may have come before the alert had gone.
    own_stack.api.call("PUT", "/matches/final", {"startsAt": "2030-05-01T18:00:00Z"})

    assert "N Two is not playing" in wait_until(lambda: said(own_stack, "anns-phone"))[0]


def test_a_goal_for_followers(own_stack):
    follow(own_stack, "broadcasts.md")

    wait_until(lambda: own_stack.api.get("/broadcasts/b1")["state"] == "finished")
    assert said(own_stack, "fan-token") == ["Ana makes it 1-0."]


def test_a_campaign_and_an_experiment(own_stack):
    follow(own_stack, "campaigns.md")

    wait_until(lambda: said(own_stack, "gold@example.com", "subject").count("Half price") == 2)
    wait_until(lambda: not own_stack.api.get("/campaigns?state=running"))
    assert len(own_stack.api.get("/campaigns?state=finished")) == 2


def test_a_digest(own_stack):
    follow(own_stack, "digests.md")

    assert wait_until(lambda: said(own_stack, "hosts-phone")) == ["Asha and 2 more joined."]


def test_a_bell(own_stack):
    follow(own_stack, "bell.md")

    assert wait_until(lambda: own_stack.api.get("/users/reader/inbox"))[0]["title"] == "You won $5"


def test_web_push(own_stack):
    follow(own_stack, "web-push.md")

    assert "7" in wait_until(lambda: own_stack.sandbox.messages(provider="webpush"))[0]["body"]


def test_codes_in_india_and_brazil(own_stack):
    follow(own_stack, "login-codes.md")

    brazil = wait_until(lambda: own_stack.sandbox.messages("+5511987654321"))[0]
    india = wait_until(lambda: own_stack.sandbox.messages("+919876540404"))[0]
    mail = wait_until(lambda: own_stack.sandbox.messages("ana@example.com"))[0]
    assert (brazil["channel"], brazil["language"], brazil["button"]) == (
        "whatsapp",
        "pt_BR",
        "482913",
    )
    assert (india["channel"], india["body"]) == ("sms", "730214 is your Example login code.")
    ids = [india["payload"][name] for name in ("from", "entity-id", "content-id")]
    assert ids == ["EXAMPL", "1101000000000000001", "1107000000000000001"]
    assert "551208" in mail["body"]
    assert "104729" in wait_until(lambda: said(own_stack, "+12025550188"))[0]


def test_a_welcome_series_and_an_abandoned_deposit(own_stack):
    def subjects():
        return [mail["subject"] for mail in own_stack.sandbox.messages("new@example.com")]

    follow(own_stack, "triggers.md")
    assert wait_until(subjects) == ["Welcome"]
    own_stack.sql(f"UPDATE notifier_pending SET due_at = now() WHERE {_IS_TRIGGERED}")
    wait_until(lambda: not own_stack.sql(f"SELECT FROM notifier_pending WHERE {_IS_TRIGGERED}"))

    assert subjects() == ["Welcome", "Play with friends"]
    pushes = [[m["body"] for m in own_stack.sandbox.messages(f"token-{n}")] for n in (52, 53)]
    assert pushes == [["Finish adding $20."], []]


def test_a_win_back_mondays_statistics_and_a_birthday(own_stack):
    api, now = own_stack.api, datetime.now(UTC)
    for user, attributes, event, days_ago in [
        ("lapsed", {}, "deposit", 30.5),
        ("paying", {"birthday": "unknown"}, "deposit", 2),
        ("player", {"points": 120}, "played", 2),
        ("older", {"birthday": f"1992-{now:%m-%d}"}, "played", 9),
    ]:
        api.call(
            "PUT", f"/users/{user}", {"email": f"{user}@example.com", "attributes": attributes}
        )
        at = now - timedelta(days_ago)
        api.call("POST", f"/users/{user}/events", {"name": event, "at": at.isoformat()})

    def subjects():
        users = ("lapsed", "paying", "player", "older")
        return [
            [m["subject"] for m in own_stack.sandbox.messages(f"{u}@example.com")] for u in users
        ]

    follow(own_stack, "repeats.md")
    # Their time comes: each now runs today, at this minute.
    own_stack.sql(
        "UPDATE campaigns_campaign SET repeat = repeat || %s::jsonb, next_run_day = %s,"
        " skips_before = now() - interval '5 minutes' WHERE repeat IS NOT NULL",
        [json.dumps({"at": f"{now:%H:%M}"}), now.date()],
    )

    wait_until(lambda: sum(map(len, subjects())) >= 3)
    assert subjects() == [["We miss you"], [], ["You have 120 points"], ["Happy birthday"]]
