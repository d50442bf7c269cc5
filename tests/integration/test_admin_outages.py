"""What on-call is told while a provider fails, and afterwards among the dead letters."""

import re
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import F

from matches.models import Match
from notifier import accounts
from notifier.accounts import rate_limits
from notifier.admin import stalls
from notifier.codes import Channel
from notifier.models import Account, DeadLetter, Fanout, Notification, NotificationType, Pending
from notifier.monitoring import backlog, metrics
from notifier.providers.base import TOO_LATE, Outcome, Result
from notifier.sending import drain
from tests.harness.campaigns import Campaign, people
from tests.harness.staff import form_data, said, staff_client, text_of
from tests.harness.trouble import dead_letter, failed_code
from tests.harness.workers import note_ticks

LETTERS = "/admin/notifier/deadletter/"
ACCOUNTS = "/admin/notifier/account/"


@pytest.fixture
def on_call():
    return staff_client("On-call")


def disable(*names):
    accounts.current()
    Account.objects.filter(name__in=names).update(disabled=True)
    accounts.forget()


def bulk_push():
    return next(line for line in backlog.by_queue() if line.queue == "bulk.push")


def listed(client, **query):
    return {letter.pk for letter in client.get(LETTERS, query).context["cl"].result_list}


def test_settling_a_mail_shows_what_the_provider_knows_it_by(api, workers, sandbox, on_call):
    user = api.user()
    sandbox.switch("smtp", fault="take_and_drop")
    type = api.define(["email"], onUnknown="hold")
    notification_id = api.notify(user, type, idempotencyKey="charge-77")
    workers.finish(api, notification_id)
    letter, [mail] = DeadLetter.objects.get(), sandbox.messages(user["email"])

    for view in ("settle", "change"):
        text = text_of(on_call.get(f"{LETTERS}{letter.pk}/{view}/"))
        message_id = re.search(r"Message-ID (<\S+>)", text)[1]
        assert message_id in str(mail)
        assert re.search(r"Last call began \S+ \d\d:\d\d:\d\d UTC", text)
        for clue in (
            user["email"],
            "(smtp)",
            letter.key.reference(1),
            notification_id,
            "charge-77",
        ):
            assert clue in text
    assert user["email"] in text_of(on_call.get(LETTERS))
    assert listed(on_call, q=message_id) == {letter.pk}


def test_dead_letters_are_searched_and_filtered_and_name_their_campaign(
    api, workers, sandbox, on_call
):
    user, notification_id, single = dead_letter(api, workers, sandbox)
    NotificationType.objects.filter(key="marketing").update(max_attempts=1)
    sandbox.switch("smtp", fault="error")
    Campaign(api, people(api, 1), "email").start()
    workers.run_until(lambda: DeadLetter.objects.count() == 2)
    bulk = DeadLetter.objects.latest("id")

    for typed in (user["userId"], user["token"], notification_id, single.key.reference(1)):
        assert listed(on_call, q=typed) == {single.pk}
    for query in ({"q": "spring"}, {"type": "marketing"}, {"channel__exact": Channel.EMAIL.value}):
        assert listed(on_call, **query) == {bulk.pk}
    assert listed(on_call, q="nobody") == set()
    for url in (LETTERS, f"{LETTERS}{bulk.pk}/change/"):
        assert "Campaign: Spring sale" in text_of(on_call.get(url))


def test_discarding_asks_first_and_takes_only_what_it_asked_about(api, workers, sandbox, on_call):
    user, _, letter = dead_letter(api, workers, sandbox)
    assert "for good" in text_of(on_call.get(f"{LETTERS}{letter.pk}/discard/"))
    everything = {
        "action": "discard",
        "index": 0,
        "select_across": 1,
        "_selected_action": letter.pk,
    }
    question = on_call.post(LETTERS, everything)
    assert f"for {user['userId']}" in text_of(question)
    _, _, later = dead_letter(api, workers, sandbox)
    assert DeadLetter.objects.count() == 2

    on_call.post(LETTERS, form_data(question))

    assert DeadLetter.objects.get() == later


def test_a_secret_is_not_offered_for_replay(api, workers, sandbox, on_call):
    failed_code(api, workers, sandbox, phone="+12025550111", code="123456")
    letter = DeadLetter.objects.get()

    for url in (LETTERS, f"{LETTERS}{letter.pk}/change/"):
        page = on_call.get(url).content.decode()
        assert f"{letter.pk}/discard/" in page
        assert f"{letter.pk}/replay/" not in page
        assert "Secret, so it cannot go again" in page


def test_a_replay_that_must_wait_says_for_what(api, workers, sandbox, on_call):
    _, _, letter = dead_letter(api, workers, sandbox)
    disable("android")

    assert said(on_call.post(f"{LETTERS}{letter.pk}/replay/")) == [
        "It is queued again, but may have to wait. The account android is disabled."
    ]


@pytest.mark.parametrize(
    ("failure", "failed", "words"),
    [
        (Outcome(Result.RETRY), 6, "Failing 6 of 10 calls failed in 5 min (60%)"),
        (Outcome(Result.UNKNOWN, local=True), 10, "Failing 10 of 10 calls failed in 5 min (100%)"),
        (Outcome(Result.UNKNOWN), 1, "Unsteady 1 of 10 calls failed in 5 min (10%)"),
        (Outcome(Result.DEAD_ADDRESS), 6, "Working 0 of 10 calls failed"),
        (TOO_LATE, 6, "Working 0 of 10 calls failed"),
    ],
)
def test_an_account_shows_its_share_of_failed_calls(sandbox, on_call, failure, failed, words):
    outcomes = [failure] * failed + [Outcome(Result.ACCEPTED)] * (10 - failed)
    rate_limits.report(accounts.named("sms-main"), outcomes)

    assert f"sms-main SMS, twilio {words}" in text_of(on_call.get("/admin/"))


def test_an_account_shows_its_last_error(api, workers, sandbox, on_call):
    _, _, letter = dead_letter(api, workers, sandbox)

    for url in ("/admin/", ACCOUNTS, f"{ACCOUNTS}{accounts.named('android').id}/change/"):
        assert letter.detail[:40] in text_of(on_call.get(url))


def test_disabling_asks_again_if_it_has_become_the_last_account(sandbox, on_call):
    url = f"{ACCOUNTS}{accounts.named('sms-main').id}/disable/"
    question = on_call.get(url)
    assert "can carry its bulk messages" in text_of(question)
    disable("sms-backup")

    assert "critical, transactional and bulk" in text_of(on_call.post(url, form_data(question)))
    assert not Account.objects.get(name="sms-main").disabled


def test_a_stall_is_named_only_when_no_account_can_stand_in(sandbox):
    type = NotificationType.objects.get(key="login_code")
    disable("sms-main")
    assert stalls.causes(type, [Channel.SMS, Channel.INBOX]) == []
    disable("sms-backup")
    assert "The account sms-main is disabled." in stalls.causes(type, [Channel.SMS])
    note_ticks()
    assert "No worker is running for critical.sms." in stalls.causes(type, [Channel.SMS])


def test_bulk_messages_behind_a_disabled_account_keep_their_count_and_grow_old(
    api, workers, sandbox
):
    user, type = api.user(), api.define(priority="bulk")
    for _ in range(30):
        api.notify(user, type)
    Notification.objects.update(send_at=F("send_at") - timedelta(minutes=5))
    assert bulk_push().oldest_seconds < 300, "They may have sat out quiet hours."
    disable("android")

    workers.run_one("bulk.push")
    set_back = bulk_push()
    workers.skip_waits()
    drain._take("bulk.push", 60)
    assert not Pending.objects.filter(lease_id=None).exists()
    held = bulk_push()

    assert (set_back.waiting, held.waiting) == (30, 30)
    assert 300 < set_back.oldest_seconds < held.oldest_seconds
    assert 'notifier_backlog{queue="bulk.push"} 30.0' in metrics.render().decode()


def test_a_campaign_behind_a_disabled_account_grows_old_and_is_shown_held_up(
    api, workers, sandbox, on_call
):
    disable("android")
    Campaign(api, people(api, 30)).start()
    workers.run_until(lambda: Fanout.objects.filter(chunks__worked_at__isnull=False).exists())
    Fanout.objects.update(starts_at=F("starts_at") - timedelta(minutes=5))

    assert bulk_push().waiting == 30
    age = re.search(r'waiting_seconds{queue="bulk.push"} (\S+)', metrics.render().decode())
    assert float(age[1]) > 300
    assert "Held up The account android is disabled." in text_of(on_call.get("/admin/"))


def test_a_reminder_behind_a_refused_account_names_it(api, workers, sandbox, on_call):
    api.schedule(api.match(api.crowd(3)), 1700)
    sandbox.switch("fcm", fault="unauthorized")
    workers.run_until(lambda: accounts.named("android").fault)

    page = on_call.get(f"/admin/matches/match/{Match.objects.get().pk}/change/")

    assert "The provider refuses the account android." in text_of(page)


def test_an_upload_says_what_holds_it_up_and_that_it_refused_rows(workers):
    root = staff_client()
    note_ticks()
    file = SimpleUploadedFile("users.csv", b"userId,email\nbo,bo@example.com\nann,not a mailbox\n")
    url = root.post("/admin/notifier/upload/add/", {"file": file}).url
    assert "No worker is running for housekeeping." in text_of(root.get(url))

    workers.run_until(lambda: "Finished, with refused rows" in text_of(root.get(url)))

    assert "held up" not in text_of(root.get(url))


def test_support_is_asked_again_after_a_replay(api, workers, sandbox, on_call):
    _, _, letter = dead_letter(api, workers, sandbox, fault="take_and_drop")
    resend = f"/admin/notifier/notification/{letter.notification_id}/resend/"
    support = staff_client("Support")
    opened = form_data(support.get(resend))
    send_copy = f"{LETTERS}{letter.pk}/send-copy/"
    on_call.post(send_copy, form_data(on_call.get(send_copy)))
    workers.run_until(lambda: not Notification.objects.filter(finished_at=None).exists())

    assert "in doubt: was 1 , now 0" in text_of(support.post(resend, opened))
    assert Notification.objects.count() == 1


def test_on_call_is_told_of_supports_copy_and_cannot_replay_over_it(api, workers, sandbox, on_call):
    _, _, letter = dead_letter(api, workers, sandbox, fault="take_and_drop")
    settle, support = f"{LETTERS}{letter.pk}/settle/", staff_client("Support")
    answer = form_data(on_call.get(settle)) | {"arrived": "no"}
    resend = f"/admin/notifier/notification/{letter.notification_id}/resend/"
    question = support.get(resend)
    assert "The first message may have arrived" in text_of(question)
    support.post(resend, form_data(question))

    asked_again = on_call.post(settle, answer)
    assert "Support resent this on" in text_of(asked_again)
    on_call.post(settle, form_data(asked_again) | {"arrived": "no"})
    refusal = on_call.post(f"{LETTERS}{DeadLetter.objects.get().pk}/replay/", follow=True)

    assert "Discard it, or ask them for another" in text_of(refusal)
    [listed] = api.get("/dead-letters")
    by_caller = api.request("POST", f"/dead-letters/{listed['deadLetterId']}/replay")
    assert (by_caller.status_code, by_caller.json()["code"]) == (409, "resent")
    other_tab = text_of(on_call.post(settle, answer | {"arrived": "yes"}, follow=True))
    assert re.search(rf"there. {on_call.user}, on .*: Settle: Marked as not arrived", other_tab)


def test_a_replayed_message_waits_from_its_replay(api, workers, sandbox, on_call):
    _, _, letter = dead_letter(api, workers, sandbox)
    Notification.objects.update(send_at=F("send_at") - timedelta(hours=1))

    on_call.post(f"{LETTERS}{letter.pk}/replay/")

    [line] = [line for line in backlog.by_queue() if line.waiting]
    assert line.oldest_seconds < 3600
