"""Events that callers report about people, and the goals that they meet."""

from datetime import timedelta

import pytest
from django.db import connection
from django.db.models import F
from django.utils import timezone

from campaigns.models import Campaign as CampaignRow
from notifier import cleanup
from notifier.deliveries.groups import FIRST, HOLDOUT
from notifier.models import Engagement, LastEvent, Notification, UserEvent
from notifier.sending import dispatch
from notifier.tracking import links, user_events
from tests.harness.api import in_seconds
from tests.harness.campaigns import Campaign, received
from tests.harness.staff import staff_client, text_of
from tests.harness.tracking import follow, tallies
from tests.integration.test_campaign_admin import FORM, LIST
from tests.integration.test_retention import age, days_ago

GOAL = {"event": "purchase", "withinSeconds": 3600}
HOUR, INSTANT = timedelta(hours=1), timedelta(microseconds=1)


def report(api, user, name="purchase", at=None):
    body = {"name": name} | ({"at": at.isoformat()} if at else {})
    return api.request("POST", f"/users/{user}/events", body)


def sent(api, workers, users, **more):
    campaign = Campaign(api, users, **{"goal": GOAL} | more).start()
    campaign.reaches("finished", workers)
    return campaign


def was_sent_at(user, moment):
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE notifier_delivery SET claimed_at = %s"
            " WHERE recipient = (SELECT id FROM notifier_recipient WHERE user_id = %s)",
            [moment, user],
        )


def test_each_person_converts_once_for_each_campaign_with_that_goal(api, workers):
    users, [outsider] = api.crowd(5), api.crowd(1)
    report(api, users[4])
    both, fewer = sent(api, workers, users), sent(api, workers, users[:2])
    other_goal = sent(api, workers, users, goal=GOAL | {"event": "deposit"})
    no_goal = sent(api, workers, users, goal=None)

    for _ in range(2):
        for user in [*users[:3], users[0], outsider]:
            assert report(api, user).status_code == 204
        report(api, users[3], "visit")
        workers.tick()
        assert not UserEvent.objects.filter(compared=False).exists()

    assert tallies(both) == {FIRST: (0, 0, 3)}
    assert tallies(fewer) == {FIRST: (0, 0, 2)}
    assert tallies(other_goal) == tallies(no_goal) == {}


def test_the_window_starts_at_each_persons_own_send_however_late_the_report(api, workers):
    since_send = [-INSTANT, timedelta(0), HOUR, HOUR + INSTANT]
    users = api.crowd(len(since_send))
    campaign = sent(api, workers, users)

    for place, (user, gap) in enumerate(zip(users, since_send, strict=True)):
        moment = timezone.now() - (2 + 3 * place) * HOUR
        was_sent_at(user, moment)
        report(api, user, at=moment + gap)
    report(api, users[0])

    assert tallies(campaign) == {FIRST: (0, 0, 2)}
    converted = [bool(api.get(f"/users/{user}")["engagements"]) for user in users]
    assert converted == [False, True, True, False]


def test_an_event_counts_before_the_sends_outcome_is_recorded(api, workers, monkeypatch):
    [user], claim, seen = api.crowd(1), dispatch.claim, []
    campaign = Campaign(api, [user], goal=GOAL)

    def claim_and_buy(*arguments):
        claimed = claim(*arguments)
        report(api, user)
        seen.append((api.get(f"/users/{user}/notifications")[0]["status"], tallies(campaign)))
        return claimed

    monkeypatch.setattr(dispatch, "claim", claim_and_buy)
    campaign.start().reaches("finished", workers)

    assert seen == [("sending", {FIRST: (0, 0, 1)})]


def test_the_holdout_converts_from_when_it_was_held_out(api, workers, sandbox):
    users = api.crowd(40)
    for user in users:
        report(api, user)
    campaign = sent(api, workers, users, holdoutPercent=50)
    reached = sorted(received(sandbox))
    held_out = sorted(set(users) - set(reached))
    assert tallies(campaign) == {}

    for user in 2 * (reached[:3] + held_out[:2]):
        report(api, user)

    assert tallies(campaign) == {FIRST: (0, 0, 3), HOLDOUT: (0, 0, 2)}


def test_someone_whom_the_provider_refused_converts_and_cannot_open(api, workers, sandbox):
    [user] = api.crowd(1)
    sandbox.switch("fcm", fault="error")
    type = api.define(priority="bulk", maxAttempts=1)
    campaign = sent(api, workers, [user], type=type, track=True)
    [line] = api.get(f"/users/{user}/notifications")

    api.call("POST", f"/notifications/{line['notificationId']}/events", {"kind": "opened"})
    report(api, user)

    assert (line["status"], tallies(campaign)) == ("failed", {FIRST: (0, 0, 1)})


def test_a_fast_clock_does_not_move_an_event_past_the_send(api, workers):
    [user] = api.crowd(1)
    report(api, user, at=timezone.now() + timedelta(minutes=4))
    campaign = sent(api, workers, [user])
    UserEvent.objects.update(compared=False)

    assert tallies(campaign) == {}


def test_someone_who_was_skipped_does_not_convert(api, workers):
    user = api.user()
    api.prefer(user, "marketing", "push", False)
    campaign = sent(api, workers, [user["userId"]])
    report(api, user["userId"])

    assert tallies(campaign) == {}


def test_a_persons_events_are_limited_and_a_repeat_is_never_refused(api, monkeypatch):
    monkeypatch.setattr(user_events, "MOST_A_DAY", 2)
    (user, other), moment = api.crowd(2), timezone.now()

    answers = [report(api, user, name, moment) for name in ("a", "a", "b", "c", "b")]

    assert [answer.status_code for answer in answers] == [204, 204, 204, 429, 204]
    assert answers[3].json()["code"] == "limit_reached"
    assert 86_000 < int(answers[3]["Retry-After"]) <= 86_400
    assert sorted(event["name"] for event in api.get(f"/users/{user}")["events"]) == ["a", "b"]
    assert report(api, other).status_code == 204
    UserEvent.objects.update(created_at=F("created_at") - timedelta(1))
    assert report(api, user).status_code == 204


def test_a_bad_event_is_refused_by_name(api):
    [user] = api.crowd(1)
    bodies = [{}, {"name": " "}, {"name": 201 * "a"}, {"name": "a", "at": in_seconds(3600)}]

    answers = [api.request("POST", f"/users/{user}/events", body) for body in bodies]

    assert [answer.json()["field"] for answer in answers] == ["name", "name", "name", "at"]
    assert report(api, "nobody").json()["code"] == "unknown_user"
    assert not UserEvent.objects.exists()


def test_erasure_takes_the_events_and_leaves_the_count(api, workers):
    user, other = api.crowd(2)
    campaign = sent(api, workers, [user, other])
    report(api, user), report(api, other), tallies(campaign)

    api.call("DELETE", f"/users/{user}")

    assert (UserEvent.objects.count(), Engagement.objects.count()) == (1, 1)
    assert tallies(campaign) == {FIRST: (0, 0, 2)}


@pytest.mark.parametrize(("days", "events", "engagements"), [(29, 1, 1), (32, 0, 1), (92, 0, 0)])
def test_old_events_go_while_counts_and_links_stay(api, workers, days, events, engagements):
    [user] = api.crowd(1)
    campaign = sent(api, workers, [user], track=True)
    report(api, user), tallies(campaign)
    act = Engagement.objects.get()
    link = links.sign(links.Link(act.notification_id, act.recipient_id, "https://shop.example/"))
    age(days)
    Engagement.objects.update(day=days_ago(days))
    UserEvent.objects.update(created_at=F("created_at") - timedelta(days))
    CampaignRow.objects.update(ended_at=F("ended_at") - timedelta(days))

    assert cleanup.run()
    assert cleanup.run()

    assert (UserEvent.objects.count(), Engagement.objects.count()) == (events, engagements)
    assert Notification.objects.count() == engagements
    assert follow(link)["Location"] == "https://shop.example/"
    assert tallies(campaign) == {FIRST: (0, engagements, 1)}


def test_the_last_time_of_an_event_outlives_it_and_goes_with_the_person(api):
    [user], moment = api.crowd(1), timezone.now().replace(microsecond=0) - HOUR
    for at in (moment - HOUR, moment, moment - 2 * HOUR):
        report(api, user, at=at)
    UserEvent.objects.update(created_at=F("created_at") - timedelta(32))

    assert cleanup.run()

    held = api.get(f"/users/{user}")
    assert held["events"] == []
    assert held["lastEvents"] == [{"name": "purchase", "at": f"{moment:%Y-%m-%dT%H:%M:%SZ}"}]
    api.call("DELETE", f"/users/{user}")
    assert not LastEvent.objects.exists()


def test_track_and_goal_can_change_only_until_it_sends(api, workers):
    campaign = Campaign(api, api.crowd(1))
    assert (campaign.created["track"], campaign.created["goal"]) == (False, None)

    assert campaign.edit(goal=GOAL)["goal"] == GOAL
    assert campaign.edit(goal=None, track=True)["goal"] is None
    for goal, field in [({"event": "a"}, "withinSeconds"), (GOAL | {"event": ""}, "event")]:
        refusal = api.request("PATCH", campaign.path, {"goal": goal}).json()
        assert refusal["field"] == f"goal.{field}"
    assert campaign.start().reaches("finished", workers)["track"] is True
    for change in ({"track": False}, {"goal": GOAL}):
        assert api.request("PATCH", campaign.path, change).json()["code"] == "too_late"


def test_the_form_sets_track_and_goal(api):
    marketing = staff_client("Marketing")
    form = FORM | {"track": "on", "goal_event": "<b>buy", "goal_hours": 1.5}
    for bad in ({"goal_hours": ""}, {"goal_hours": 9999}, {"goal_event": "a\tb"}):
        assert list(marketing.post(f"{LIST}add/", form | bad).context["form"].errors) == [*bad]

    page = marketing.post(f"{LIST}add/", form, follow=True)

    draft = api.get(f"/campaigns/{CampaignRow.objects.get().pk}")
    assert (draft["track"], draft["goal"]) == (True, {"event": "<b>buy", "withinSeconds": 5400})
    assert "&lt;b&gt;buy" in page.text
    assert "within 90 min" in text_of(page)
