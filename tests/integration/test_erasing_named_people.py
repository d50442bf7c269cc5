"""An erasure that meets a write about the same person leaves nothing, whichever began first."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.core.management import call_command
from django.db import connection, transaction

from campaigns.models import Member
from matches import models
from notifier.people import recipients
from tests.harness.campaigns import Campaign
from tests.harness.matches import Match, alike
from tests.harness.waiting import wait_until

_BLOCKED_BY_ME = """
SELECT FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))
"""


def overlap(first, second):
    """Commits `first` only once `second` has ended, or is waiting for it."""

    def run_second():
        try:
            second()
        finally:
            connection.close()

    def is_blocked():
        with connection.cursor() as cursor:
            cursor.execute(_BLOCKED_BY_ME)
            return cursor.rowcount

    with ThreadPoolExecutor(1) as pool:
        with transaction.atomic():
            first()
            running = pool.submit(run_second)
            wait_until(lambda: running.done() or is_blocked())
        running.result()


@pytest.fixture(params=["the write first", "the erasure first"])
def erase_during(request):
    def run(write, user_id):
        steps = [write, lambda: recipients.erase(recipients.get(user_id))]
        overlap(*(steps if request.param == "the write first" else reversed(steps)))

    return run


def holders(model):
    return list(model.objects.values_list("recipient_id", flat=True))


def test_posted_entries(api, erase_during):
    erased, stays = fans = api.crowd(2)
    match = Match(api)

    erase_during(lambda: match.enter(alike(fans, "a")), erased)

    assert holders(models.Entry) == [recipients.get(stays).pk]
    assert api.get(match.path)["entrants"] == 1


def test_imported_entries(api, erase_during, tmp_path):
    erased, stays = api.crowd(2)
    match, file = Match(api), tmp_path / "entries.csv"
    file.write_text(f"userId,teamId,players\n{erased},1,a\n{stays},1,a\n")

    erase_during(lambda: call_command("import_entries", match.id, str(file)), erased)

    assert holders(models.Entry) == [recipients.get(stays).pk]
    assert api.get(match.path)["entrants"] == 1


def test_a_new_campaign(api, erase_during):
    erased, stays = fans = api.crowd(2)

    erase_during(lambda: Campaign(api, fans), erased)

    assert holders(Member) == [recipients.get(stays).pk]


def test_an_edited_campaign(api, erase_during):
    erased, stays = fans = api.crowd(2)
    campaign = Campaign(api, [erased])

    erase_during(lambda: campaign.edit(audience={"userIds": fans}), erased)

    assert holders(Member) == [recipients.get(stays).pk]
