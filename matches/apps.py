from typing import Any

from django.apps import AppConfig
from django.db.models.signals import pre_delete


class MatchesConfig(AppConfig):
    name = "matches"

    def ready(self) -> None:
        """Register matches with the core."""
        from matches import audiences, documents, entries, firing, groups, pruning, variables
        from matches.models import MatchJob
        from notifier import cleanup
        from notifier.models import Recipient
        from notifier.notifications.audiences import GROUPS, KINDS
        from notifier.people.documents import add_section
        from notifier.templating import notification_types

        KINDS.update(audiences.BY_NAME)
        GROUPS["matchId"] = groups.EntrantGroups()
        for kind in MatchJob.Kind.values:
            notification_types.declare_variables(kind, variables.names(kind), with_data=True)
            notification_types.declare_channels(kind, firing.CHANNELS)
        cleanup.APP_STEPS.append(pruning.prune_old_matches)
        add_section("entries", documents.MatchEntry(many=True), entries.of_recipient)
        pre_delete.connect(erase_entries, Recipient)


def erase_entries(instance: Any, **_: Any) -> None:
    from matches import entries

    entries.erase(instance)
