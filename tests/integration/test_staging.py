"""Allowed recipients, a bulk type that does not wait, and a send's metadata."""

import pytest
from django.core.management import call_command

from notifier.models import Allowlist, Caller
from notifier.people.allowed import AllowedRecipients
from notifier.sending import allowlist
from tests.harness.api import outcomes
from tests.harness.campaigns import Campaign, people
from tests.harness.receiver import running_receiver
from tests.integration.test_monitoring import doctor


def test_only_allowed_recipients_are_reached(api, workers, sandbox, settings):
    tester, colleague = api.user(), api.user(email="Bo@Team.example.com", phone="+12025550143")
    lookalike = api.user(email="bo@notteam.example.com")
    allowed = f"{tester['userId']}, @team.example.com,+1 (202) 555-0143"
    settings.NOTIFIER_ALLOWED_RECIPIENTS = AllowedRecipients.parse(allowed)
    type = api.define(["push", "email", "sms"])
    for user in (tester, colleague, lookalike):
        ended = workers.finish(api, api.notify(user, type))
    workers.finish(api, api.notify(tester, type, to={"email": "customer@example.com"}))
    campaign = Campaign(api, people(api, 3)).start()

    assert {line[1:] for line in outcomes(ended)} == {("skipped", "not_allowed")}
    assert campaign.reaches("finished", workers)["reasons"] == {"not_allowed": 3}
    reached = [
        tester["token"],
        tester["email"],
        tester["phone"],
        "bo@team.example.com",
        "+12025550143",
    ]
    assert sorted(message["to"].lower() for message in sandbox.messages()) == sorted(reached)


@pytest.mark.parametrize("command", [["web"], ["worker", "bulk.sms"]])
def test_a_worker_without_the_setting_follows_a_process_that_has_started_with_it(
    api, workers, settings, monkeypatch, command
):
    def start_with(allowed):
        settings.NOTIFIER_ALLOWED_RECIPIENTS = AllowedRecipients.parse(allowed)
        call_command(*command)
        settings.NOTIFIER_ALLOWED_RECIPIENTS = None

    def reasons():
        ended = [workers.finish(api, api.notify(user, type)) for user in (tester, customer)]
        return [notification["deliveries"][0]["reason"] for notification in ended]

    monkeypatch.setattr("config.management.commands.web.run_site", lambda *_: None)
    monkeypatch.setattr("config.management.commands.worker.run_worker", lambda *_: None)
    tester, customer, type = api.user(), api.user(), api.define()

    start_with(tester["userId"])
    assert reasons() == [None, "not_allowed"]
    assert "everyone else is skipped" in doctor()[1]

    start_with("*")
    assert reasons() == [None, None]
    assert "everyone else is skipped" not in doctor()[1]


def test_a_restore_does_not_lift_the_list_and_other_commands_do_not_set_it(workers, settings):
    settings.NOTIFIER_ALLOWED_RECIPIENTS = allowed = AllowedRecipients.parse("42,@example.com")
    doctor()
    assert not Allowlist.objects.exists()

    workers.tick()
    settings.NOTIFIER_ALLOWED_RECIPIENTS = None
    assert allowlist.current() == allowed


def test_a_bulk_type_can_ignore_quiet_hours(api, workers, sandbox):
    sleeper = api.user(quietHours={"start": "00:01", "end": "00:00"})
    api.notify(sleeper, api.define(priority="bulk"))
    urgent = api.define(priority="bulk", quietHours=False)
    Campaign(api, [sleeper["userId"]], body="You won", type=urgent).start().reaches(
        "finished", workers
    )

    assert [message["body"] for message in sandbox.messages()] == ["You won"]


def test_metadata_comes_back_in_callbacks(api, workers):
    user, type = api.user(), api.define(secret=True)
    with running_receiver() as receiver:
        Caller.objects.update(callback_url=receiver.url)
        ids = {api.notify(user, type, idempotencyKey="1", metadata={"try": n}) for n in (1, 2)}
        [call] = workers.run_until(lambda: receiver.calls)

    assert (len(ids), call.json["data"]["metadata"]) == (1, {"try": 1})
    body = {"userId": 1, "type": type, "idempotencyKey": "2", "metadata": {"a": "x" * 2048}}
    assert api.request("POST", "/notifications", body).json()["field"] == "metadata"
