"""Allowed recipients, a bulk type that does not wait, and a send's metadata."""

from notifier.models import Caller
from notifier.people.allowed import AllowedRecipients
from tests.harness.api import outcomes
from tests.harness.campaigns import Campaign, people
from tests.harness.receiver import running_receiver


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
