from typing import Any

from django.apps import AppConfig
from django.db.models.signals import pre_delete


class MatchesConfig(AppConfig):
    name = "matches"

    def ready(self) -> None:
        """Where matches join the core."""
        from matches import audiences, documents, entries, firing, pruning
        from notifier import rounds
        from notifier.models import Recipient
        from notifier.notifications.audiences import KINDS
        from notifier.people.documents import add_section

        KINDS[audiences.ENTRANTS] = audiences.Entrants
        KINDS[audiences.ENTRANTS_WITH_ABSENT_PLAYERS] = audiences.EntrantsWithAbsentPlayers
        rounds.every_tick(firing.claim_due_jobs)
        rounds.every_tidy(pruning.prune_old_matches)
        add_section("entries", documents.MatchEntry(many=True), entries.of_recipient)
        pre_delete.connect(erase_entries, Recipient)


def erase_entries(instance: Any, **_: Any) -> None:
    from matches import entries

    entries.erase(instance)
