"""The shape of `templates`, which types and campaigns share."""

from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from notifier import values
from notifier.api import fields

MAX_LOCALES = 200

# FCM keeps these for itself, and APNs keeps `aps`.
_RESERVED_KEYS = ("from", "message_type", "notification", "collapse_key", "aps")
_RESERVED_PREFIXES = ("google", "gcm")


class PushData(serializers.DictField):
    child = fields.Text(max_length=4000, allow_blank=True)

    def to_internal_value(self, data: Any) -> dict[str, str]:
        pairs = super().to_internal_value(data)
        for key in pairs:
            if (
                not key
                or key.lower() in _RESERVED_KEYS
                or key.lower().startswith(_RESERVED_PREFIXES)
            ):
                raise ValidationError({key: ["Push providers reserve this key."]})
        return pairs


class PushTemplate(fields.Body):
    title = fields.Text(max_length=10_000, allow_blank=True)
    body = fields.Text(max_length=10_000)
    data = PushData(required=False)  # type: ignore[assignment]


class EmailTemplate(fields.Body):
    subject = fields.Text(max_length=2000)
    text = fields.Text(max_length=200_000)
    html = fields.Text(max_length=500_000, required=False, allow_blank=True)


class SmsTemplate(fields.Body):
    body = fields.Text(max_length=10_000)


class LocaleTemplates(fields.Body):
    push = PushTemplate(required=False)
    email = EmailTemplate(required=False)
    sms = SmsTemplate(required=False)


class Templates(serializers.DictField):
    child = LocaleTemplates()

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        by_locale: dict[str, Any] = {}
        for given, templates in super().to_internal_value(data).items():
            try:
                locale = values.locale(given)
            except ValueError as error:
                raise ValidationError({given: [str(error)]}) from None
            if locale in by_locale:
                raise ValidationError({given: [f"{locale} is given twice."]})
            by_locale[locale] = templates
        if len(by_locale) > MAX_LOCALES:
            raise ValidationError(f"May hold {MAX_LOCALES} locales.")
        return by_locale
