"""Uploads run side by side, and end as if they had run in order."""

import io
from contextlib import contextmanager

import pytest
from django.db import connections

from notifier.imports import background, uploads
from notifier.models.uploads import Upload


def queue(text, target=""):
    kind = "list" if target else uploads.USERS
    return uploads.accept(io.BytesIO(text.encode()), kind=kind, target=target, name="a", author="a")


@contextmanager
def held_by_another_worker(upload):
    other = connections.create_connection("default")
    with other.cursor() as cursor:
        cursor.execute(background.SQL.text["take_upload"], {"upload": upload.pk})
        yield
        cursor.execute(background.SQL.text["release_upload"], {"upload": upload.pk})
    other.close()


def states():
    return list(Upload.objects.order_by("id").values_list("state", flat=True))


@pytest.mark.parametrize(
    ("first", "second", "waits"),
    [
        (["userId\n1\n2\n"], ["userId\n3\n"], False),
        (["userId\n1\n2\n"], ['{"userId": 2}'], True),
        (["userId,pushToken\n1,t\n"], ["userId,pushToken\n2,t\n"], True),
        (["userId\nold\n", "a"], ["userId\nold\nstranger\n", "b"], False),
        (["userId\nold\n", "a"], ["userId\nold\n", "a"], True),
        (["userId\n1\n"], ["userId\nold\nstranger\n", "a"], False),
        (["userId\n1\n"], ["userId\nold\n1\n", "a"], True),
        (["userId\nold\n1\n", "a"], ["userId\n1\n"], True),
    ],
)
def test_an_upload_waits_only_for_one_about_the_same_thing(api, workers, first, second, waits):
    api.call("PUT", "/users/old", {})
    earlier, _ = queue(*first), queue(*second)
    with held_by_another_worker(earlier):
        workers.step()
        assert states() == ["waiting", "waiting" if waits else "finished"]

    background.import_all()
    assert list(Upload.objects.values_list("state", "starts")) == [("finished", 1)] * 2


def test_the_order_holds_through_an_upload_that_is_itself_waiting(api, workers):
    first = queue("userId,n\n1,first\n")
    queue("userId,n\n1,second\n2,second\n")
    queue("userId,n\n2,third\n")
    with held_by_another_worker(first):
        workers.step()
    background.import_all()

    assert [api.get(f"/users/{n}")["attributes"]["n"] for n in (1, 2)] == ["second", "third"]


def test_files_too_large_to_compare_go_in_order(workers, monkeypatch):
    monkeypatch.setattr(background, "MAX_COMPARED_KEYS", 1)
    with held_by_another_worker(queue("userId\n1\n2\n")):
        queue("userId\n3\n4\n")
        queue("userId\n5\n")
        workers.step()

    assert states() == ["waiting", "waiting", "finished"]


def test_a_fault_in_an_earlier_file_does_not_fail_a_later_one(workers):
    broken = queue("userId\n1\n")
    broken.parts.update(compressed=b"not zlib")
    queue("userId\n2\n")
    with held_by_another_worker(broken):
        workers.step()
    background.import_all()

    assert states() == ["failed", "finished"]


def test_a_file_that_crashes_its_reader_uses_up_only_its_own_starts(monkeypatch):
    poison, other = queue("userId\n1\n"), queue("userId\n2\n")
    copy_to = uploads.copy_to

    def crash(upload, file):
        if upload == poison:
            raise SystemExit
        copy_to(upload, file)

    def start_a_worker():
        try:
            background.import_all()
        except SystemExit:
            connections.close_all()

    monkeypatch.setattr(uploads, "copy_to", crash)
    with held_by_another_worker(poison):
        for _ in range(background.MAX_STARTS + 1):
            start_a_worker()
    for _ in range(3 * background.MAX_STARTS):
        start_a_worker()

    poison.refresh_from_db()
    other.refresh_from_db()
    assert (poison.state, poison.starts) == ("failed", background.MAX_STARTS)
    assert other.state == "finished"
