"""A fan-out's `counts`, which matches and campaigns share."""

from rest_framework import serializers

from notifier.validation import fields


class Counts(fields.Document):
    """People. The last six add up to `audience`."""

    audience = serializers.IntegerField()
    sent = serializers.IntegerField()
    failed = serializers.IntegerField()
    unknown = serializers.IntegerField()
    skipped = serializers.IntegerField()
    notReached = serializers.IntegerField(source="not_reached")
    pending = serializers.IntegerField()
