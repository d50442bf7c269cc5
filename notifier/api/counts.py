"""A fan-out's `counts`, which matches and campaigns share."""

from typing import Any

from rest_framework import serializers

from notifier.fanout import counts


class Counts(serializers.Serializer):
    """People. The last six add up to `audience`."""

    audience = serializers.IntegerField()
    sent = serializers.IntegerField()
    failed = serializers.IntegerField()
    unknown = serializers.IntegerField()
    skipped = serializers.IntegerField()
    notReached = serializers.IntegerField(source="not_reached")
    pending = serializers.IntegerField()


def document(people: counts.Counts) -> dict[str, Any]:
    return dict(Counts(people).data)
