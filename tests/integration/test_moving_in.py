"""Follows docs/guides/moving-in.md, and works out by other means whom its campaign may reach."""

import csv
import io
import json
import random
import re
from collections import Counter
from pathlib import Path

import pytest
from django.core.management import call_command

from notifier.people.allowed import AllowedRecipients
from tests.harness.campaigns import Campaign, wording
from tests.harness.exports import body_of, csv_rows

PAGE = (Path(__file__).parents[2] / "docs/guides/moving-in.md").read_text()
FILES = re.findall(r"```csv\n(.*?)```", PAGE, re.S)
COMMANDS = re.findall(r"^notifier (import-\w+) ", PAGE, re.M)
DRAFT = json.loads(re.search(r"api POST /campaigns '(.*?)'", PAGE, re.S)[1])

# The channels on which each keeps marketing away.
OPT_OUTS = {
    "marketing:email": {"email"},
    "marketing:push|*:sms": {"push", "sms"},
    "weekly_digest:email": set(),
    "*": {"push", "email", "sms"},
}


def old_service(size):
    """Its three exports. Some people share a mailbox, which each spells in their own way."""
    dice = random.Random(17)
    people, opt_outs, suppressed = [], [], []
    for n in range(size):
        mailbox = dice.choice([f"m{n}", f"m{n}", f"M{dice.randrange(size)}"]) + "@example.com"
        people.append([f"u{n}", mailbox, f"+1202{2_000_000 + n}", "", "", "Ann"])
        people += [[f"u{n}", "", "", f"t{n}-{d}", "fcm", ""] for d in range(dice.randrange(3))]
        if dice.random() < 0.3:
            opt_outs.append([f"u{n}", dice.choice(list(OPT_OUTS))])
        if dice.random() < 0.1:
            suppressed.append([mailbox.upper(), dice.choice(["dead_address", "complaint"])])
        if dice.random() < 0.1:
            suppressed.append([f"+1202{2_000_000 + n}", "stop"])
    return people, opt_outs, suppressed


def allowed(channel, people, opt_outs, suppressed):
    """Each (user id, address) that marketing may go to."""
    column = {"email": 1, "sms": 2, "push": 3}[channel]
    addresses = [(row[0], row[column].lower()) for row in people if row[column]]
    left = {user for user, cell in opt_outs if channel in OPT_OUTS[cell]}
    barred = {row[0].lower() for row in suppressed}
    barred |= {address for user, address in addresses if user in left}
    return [(user, address) for user, address in addresses if address not in barred]


def move_in(folder, *exports):
    for command, example, rows in zip(COMMANDS, FILES, exports, strict=True):
        file, output = folder / "export.csv", io.StringIO()
        with file.open("w", newline="") as text:
            csv.writer(text).writerows([example.splitlines()[0].split(","), *rows])
        call_command(command.replace("-", "_"), file, stdout=output)
        assert re.fullmatch(r".*, 0 refused\n", output.getvalue())


@pytest.mark.parametrize("channel", ["email", "push", "sms"])
def test_a_first_campaign_reaches_exactly_those_who_have_not_left(
    api, sandbox, workers, tmp_path, channel
):
    exports = old_service(80)
    move_in(tmp_path, *exports)
    expected = allowed(channel, *exports)
    draft = DRAFT | {"channel": channel, "templates": {"en": wording(channel, "Hello")}}
    campaign = Campaign(api, **draft | {"firstWave": 10}).start()
    campaign.reaches("paused", workers)
    campaign.do("resume")
    campaign.reaches("finished", workers)
    export = api.request("GET", f"{campaign.path}/deliveries", headers={"Accept": "text/csv"})
    lines = csv_rows(body_of(export))

    assert 30 < len(expected) < 80
    assert Counter(m["to"].lower() for m in sandbox.messages()) == Counter(a for _, a in expected)
    sent = [line["userId"] for line in lines if line["status"] in ("sent", "delivered")]
    assert Counter(sent) == Counter(user for user, _ in expected)


def test_the_pages_own_examples_reach_only_staff_on_staging_and_fill_the_feed(
    api, sandbox, workers, tmp_path, settings
):
    people, opt_outs, suppressed = (list(csv.reader(file.splitlines()))[1:] for file in FILES)
    move_in(tmp_path, [*people, ["me", "me@your-company.example"]], opt_outs, suppressed)
    listed = re.search(r"NOTIFIER_ALLOWED_RECIPIENTS=(.*)", PAGE)[1]
    settings.NOTIFIER_ALLOWED_RECIPIENTS = AllowedRecipients.parse(listed)
    ended = Campaign(api, **DRAFT).start().reaches("finished", workers)
    feed = api.get("/changes")

    assert [message["to"] for message in sandbox.messages()] == ["me@your-company.example"]
    assert ended["reasons"] == {"opted_out": 1, "not_allowed": 2}
    assert [change["kind"] for change in feed["changes"]] == 2 * ["preference"] + 5 * [
        "suppression"
    ]
    assert api.get(f"/changes?after={feed['next']}")["changes"] == []
