"""Whoever is erased while a file that names them is under way stays erased."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.db.models.functions import Now

from campaigns.lists import membership
from campaigns.lists.models import ListMember
from campaigns.lists.reading import ListRow
from notifier.imports import uploads
from notifier.imports.loading import users
from notifier.models import Address, Recipient
from notifier.models.uploads import Tombstone, Upload
from notifier.people import recipients
from tests.harness.waiting import wait_until


def elsewhere(pool, function, *arguments):
    def on_own_connection():
        try:
            return function(*arguments)
        finally:
            connection.close()

    return pool.submit(on_own_connection)


def erase(user_id):
    recipients.erase(recipients.get(user_id))


def queue(text):
    return uploads.accept(io.BytesIO(text.encode()), kind=uploads.USERS, name="a", author="a")


@pytest.mark.parametrize("was_member", [False, True])
@pytest.mark.parametrize("moment", ["before the write", "before the commit", "around it all"])
def test_a_list_keeps_nobody_who_is_erased_meanwhile(api, monkeypatch, moment, was_member):
    kept, erased = api.crowd(2)
    api.call("PUT", "/lists/a", {"userIds": [erased] if was_member else []})
    rows, save, erasing = [ListRow(1, kept), ListRow(2, erased)], membership._save, []

    with ThreadPoolExecutor() as pool:

        def erase_now():
            erasing.append(elsewhere(pool, erase, erased))
            wait_until(lambda: not Recipient.objects.filter(user_id=erased).exists())

        def saving(*arguments):
            if moment == "before the write":
                erase_now()
            saved = save(*arguments)
            if moment == "before the commit":
                erase_now()
            return saved

        monkeypatch.setattr(membership, "_save", saving)
        if moment == "around it all":
            with transaction.atomic():
                erase(erased)
                elsewhere(pool, membership.replace, "a", rows, pytest.fail).result(30)
        else:
            membership.replace("a", rows, pytest.fail)
            erasing[0].result(30)

    assert [member.recipient.user_id for member in ListMember.objects.all()] == [kept]
    assert api.get("/lists/a")["size"] == 1


def test_an_import_that_waits_for_an_erasure_does_not_undo_it(api, monkeypatch):
    api.call("PUT", "/users/1", {})
    rows = [(n, {"userId": str(n), "email": f"{n}@example.com"}) for n in (1, 2)]
    gave_way, refused = [], []
    monkeypatch.setattr(users, "sleep", gave_way.append)
    with ThreadPoolExecutor() as pool, transaction.atomic():
        recipients.lock(recipients.get("1"))
        load = elsewhere(pool, users.load, rows, refused.append)
        wait_until(lambda: gave_way)
        erase("1")

    assert load.result(30) == (1, 0, 0, 0)
    assert refused == [(1, "userId", users.ERASED, "")]
    assert [address.value for address in Address.objects.all()] == ["2@example.com"]


def test_only_a_file_sent_after_an_erasure_brings_the_person_back(api, workers):
    api.call("PUT", "/users/zoë", {})
    queue("userId,email\nzoë,zoe@example.com\n")
    erase("zoë")
    Upload.objects.update(created_at=Now() - timedelta(days=3))
    Tombstone.objects.update(erased_at=Now() - timedelta(days=2))
    uploads.prune_uploads()
    workers.step()
    assert (Recipient.objects.count(), Address.objects.count()) == (0, 0)

    queue("userId,email\nzoë,zoe@example.com\n")
    workers.step()
    uploads.prune_uploads()
    assert (Address.objects.count(), Tombstone.objects.count()) == (1, 0)
