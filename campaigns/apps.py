from typing import Any

from django.apps import AppConfig
from django.db.models.signals import pre_delete
from rest_framework import serializers


class CampaignsConfig(AppConfig):
    name = "campaigns"
    verbose_name = "Marketing"

    def ready(self) -> None:
        """Register campaigns and broadcasts with the core."""
        from campaigns.broadcasts import audience as broadcast_audience
        from campaigns.broadcasts.restoring import cancel_broadcasts
        from campaigns.lists import membership, reading, rows
        from campaigns.lists.models import RecipientList
        from campaigns.managing import editing, pruning, restoring
        from campaigns.targeting import audiences
        from campaigns.topics import followers
        from notifier import cleanup
        from notifier.imports.uploads import IMPORTERS, Importer
        from notifier.models import Recipient
        from notifier.notifications import person_export
        from notifier.notifications.audiences import KINDS
        from notifier.people.documents import add_section
        from notifier.restores import repair
        from notifier.templating import layout_changes

        KINDS[audiences.NAME] = audiences.CampaignAudience
        cleanup.APP_STEPS.append(pruning.prune_campaigns)
        repair.APP_STEPS.append(restoring.pause_campaigns)
        IMPORTERS[membership.UPLOAD_KIND] = Importer(
            reading.COLUMNS, membership.load_upload, reading.unknown_users
        )
        list_ids = serializers.ListField(child=serializers.CharField())
        add_section("lists", list_ids, membership.keys_for)
        add_section("listRows", serializers.DictField(child=serializers.DictField()), rows.by_list)
        person_export.SECTIONS["campaigns"] = audiences.campaigns_naming
        layout_changes.add_users(editing.template_versions_in_use)
        pre_delete.connect(shrink_lists, Recipient)

        KINDS[broadcast_audience.NAME] = broadcast_audience.BroadcastAudience
        repair.APP_STEPS.append(cancel_broadcasts)
        topics = serializers.ListField(child=serializers.CharField())
        add_section("topics", topics, followers.topics_of)
        pre_delete.connect(broadcast_audience.protect_list, RecipientList)


def shrink_lists(instance: Any, **_: Any) -> None:
    from campaigns.lists import membership

    membership.count_out(instance)
