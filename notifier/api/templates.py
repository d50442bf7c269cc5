"""The shape of `templates`, which types and campaigns share."""

from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from notifier import channels
from notifier.channels.spec import ChannelSpec, Format, Part
from notifier.validation import fields, values
from notifier.wording import wordings

MAX_LOCALES = 200


class _Pairs(serializers.DictField):
    def __init__(self, part: Part, **options: Any) -> None:
        self._part = part
        super().__init__(**options)

    def to_internal_value(self, data: Any) -> dict[str, str]:
        pairs = super().to_internal_value(data)
        for name in pairs:
            try:
                self._part.check_name(name)
            except ValueError as error:
                raise ValidationError({name: [str(error)]}) from None
        return pairs


def _field(part: Part) -> serializers.Field:
    text: dict[str, Any] = {"max_length": part.max_length, "allow_blank": part.may_be_blank}
    if part.format == Format.PAIRS:
        return _Pairs(part, child=fields.Text(**text), required=part.required)
    return fields.Text(**text, required=part.required)


def _shape(spec: ChannelSpec) -> type[fields.Body]:
    """Such as `PushTemplate`, with a field for each of the channel's parts."""
    name = f"{spec.channel.code.title()}Template"
    return type(name, (fields.Body,), {part.name: _field(part) for part in spec.parts})


# As PushTemplate, EmailTemplate and so on, after which the OpenAPI names its components.
SHAPES = {spec.channel.code: _shape(spec) for spec in channels.ALL}


class LocaleTemplates(fields.Body):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {code: shape(required=False) for code, shape in SHAPES.items()}


class ByLocale(serializers.DictField):
    """An object whose keys are language tags."""

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if isinstance(data, dict) and len(data) > MAX_LOCALES:
            raise ValidationError(f"May hold {MAX_LOCALES} locales.")
        by_locale: dict[str, Any] = {}
        for given, value in super().to_internal_value(data).items():
            try:
                locale = values.locale(given)
            except ValueError as error:
                raise ValidationError({given: [str(error)]}) from None
            if locale in by_locale:
                raise ValidationError({given: [f"{locale} is given twice."]})
            by_locale[locale] = value
        return by_locale


class Templates(ByLocale):
    child = LocaleTemplates()

    def get_attribute(self, instance: Any) -> dict[str, Any]:
        return wordings.as_templates(instance.wording)

    def to_representation(self, value: Any) -> Any:
        return value
