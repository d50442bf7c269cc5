"""The manual's recipes, run as they are written."""

import json
import re
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.harness.stack import Stack
from tests.harness.waiting import wait_until

DOCS = Path(__file__).parents[2] / "docs"
_IS_TRIGGERED = "notification_id IN (SELECT notification_id FROM notifier_triggeredmessage)"


def follow(stack, page):
    """Runs a page's shell commands, with the `api` function as the manual defines it."""
    [function] = re.findall(r"^api\(\).*", (DOCS / "api.md").read_text(), re.M)
    commands = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(), re.S)
    environment = stack.environment | {"URL": stack.api.url, "KEY": stack.api.key}
    script = "\n".join([function, *commands])
    printed = subprocess.run(
        ["bash", "-ec", script], env=environment, capture_output=True, text=True
    )
    refusal = re.search(r'"detail": ?"', printed.stdout)
    assert (printed.returncode, refusal) == (0, None), printed


@pytest.fixture(scope="module")
def own_stack(tmp_path_factory, migrated_folder):
    """Recipes change types and users that other tests rely on."""
    folder = tmp_path_factory.mktemp("recipes")
    [account] = re.findall(r"```toml\n(.*?)```", (DOCS / "codes.md").read_text(), re.S)
    (accounts := folder / "india.toml").write_text(account)
    with Stack(migrated_folder(), options=["--sandbox-accounts", str(accounts)]) as stack:
        yield stack


def test_a_goal_for_followers(own_stack):
    follow(own_stack, "broadcasts.md")

    wait_until(lambda: own_stack.api.get("/broadcasts/b1")["state"] == "finished")
    assert [push["body"] for push in own_stack.sandbox.messages("fan-token")] == [
        "Ana makes it 1-0."
    ]


def test_codes_in_india_and_brazil(own_stack):
    follow(own_stack, "codes.md")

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

    follow(own_stack, "segments.md")
    # Their time comes: each now runs today, at this minute.
    own_stack.sql(
        "UPDATE campaigns_campaign SET repeat = repeat || %s::jsonb, next_run_day = %s,"
        " skips_before = now() - interval '5 minutes' WHERE repeat IS NOT NULL",
        [json.dumps({"at": f"{now:%H:%M}"}), now.date()],
    )

    wait_until(lambda: sum(map(len, subjects())) >= 3)
    assert subjects() == [["We miss you"], [], ["You have 120 points"], ["Happy birthday"]]
