"""The shape of `templates`, which types and campaigns share."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from drf_spectacular.extensions import OpenApiSerializerExtension
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ErrorDetail, ValidationError

from notifier import channels
from notifier.channels.spec import ChannelSpec, Format, Part
from notifier.templating import checking, template_versions
from notifier.validation import fields, values

MAX_LOCALES = 200
MAX_LIST_ITEMS = 100


class _Pairs(fields.Map):
    def __init__(self, check_name: Callable[[str], None], **options: Any) -> None:
        self._check_name = check_name
        super().__init__(**options)

    def to_internal_value(self, data: Any) -> dict[str, str]:
        if isinstance(data, dict) and len(data) > checking.MAX_STRINGS:
            raise ValidationError(f"May hold {checking.MAX_STRINGS} names.")
        pairs = super().to_internal_value(data)
        for name in pairs:
            try:
                self._check_name(name)
            except ValueError as error:
                raise ValidationError({name: [str(error)]}) from None
        return pairs


class _Json(fields.Object):
    def __init__(self, max_length: int, **options: Any) -> None:
        self._max_length = max_length
        super().__init__(**options)

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if len(json.dumps(data, ensure_ascii=False)) > self._max_length:
            raise ValidationError(f"May take {self._max_length:,} characters.")
        return super().to_internal_value(data)


@extend_schema_field({"oneOf": [{"type": "integer", "minimum": 0}, {"type": "string"}]})
class _WholeOrTemplate(fields.Text):
    def run_validation(self, data: Any = serializers.empty) -> Any:
        if type(data) is int and data >= 0:
            return data
        if not isinstance(data, str) and data is not serializers.empty:
            raise ValidationError("Must be a whole number, or a template that gives one.")
        return super().run_validation(data)


def _field(part: Part) -> serializers.Field:
    text: dict[str, Any] = {
        "max_length": part.max_length,
        "allow_blank": part.may_be_blank or bool(part.unless),
    }
    options: dict[str, Any] = {"required": part.required and not part.unless}
    if part.unless:
        options["help_text"] = f"Required without {_any_of(part.unless)}."
    match part.format:
        case Format.LIST:
            return fields.List(child=fields.Text(**text), max_length=MAX_LIST_ITEMS, **options)
        case Format.PAIRS:
            return _Pairs(part.check_name, child=fields.Text(**text), **options)
        case Format.GROUPS:
            pairs = _Pairs(lambda name: None, child=fields.Text(**text))
            return _Pairs(part.check_name, child=pairs, **options)
        case Format.JSON:
            return _Json(part.max_length, **options)
        case Format.WHOLE:
            return _WholeOrTemplate(**text, **options)
        case Format.FLAG:
            return fields.Flag(**options)
    return fields.Text(**text, **options)


class _ChannelTemplate(fields.Body):
    spec: ChannelSpec

    def validate(self, parts: dict[str, Any]) -> dict[str, Any]:
        for part in self.spec.parts:
            if parts.get(part.name) and parts.get(part.excludes):
                raise ValidationError({part.name: [f"Give either this or `{part.excludes}`."]})
            if parts.get(part.name) and part.needs and not any(map(parts.get, part.needs)):
                raise ValidationError({part.name: [f"It needs {_any_of(part.needs)}."]})
            if any(map(parts.get, part.unless)):
                parts.setdefault(part.name, "")
            elif part.unless and (fault := _lack(part, parts)):
                raise ValidationError({part.name: [fault]})
        return parts


def _any_of(names: tuple[str, ...]) -> str:
    return " or ".join(f"`{name}`" for name in names)


def _lack(part: Part, parts: Mapping[str, Any]) -> ErrorDetail | None:
    if part.name not in parts:
        return ErrorDetail(f"This field is required without {_any_of(part.unless)}.", "required")
    if not (parts[part.name] or part.may_be_blank):
        return ErrorDetail("This field may not be blank.", "blank")
    return None


class _ChannelTemplateSchema(OpenApiSerializerExtension):
    """The response schema of a template.

    It has every required part, even one that a request may omit.
    """

    target_class = _ChannelTemplate
    match_subclasses = True

    def map_serializer(self, auto_schema: Any, direction: Any) -> dict[str, Any]:
        schema = auto_schema._map_serializer(self.target, direction, bypass_extensions=True)
        if direction == "response":
            schema["required"] = [part.name for part in self.target.spec.parts if part.required]
        return schema


def _shape(spec: ChannelSpec) -> type[fields.Body]:
    """Build a serializer such as `PushTemplate`, with a field for each of the channel's parts."""
    name = f"{spec.channel.code.title()}Template"
    members = {part.name: _field(part) for part in spec.parts}
    return type(name, (_ChannelTemplate,), {"spec": spec, **members})


# As PushTemplate, EmailTemplate and so on, after which the OpenAPI names its components.
SHAPES = {spec.channel.code: _shape(spec) for spec in channels.ALL}


class LocaleTemplates(fields.Body):
    def get_fields(self) -> dict[str, serializers.Field]:
        return {code: shape(required=False) for code, shape in SHAPES.items()}


class ByLocale(fields.Map):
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
        return template_versions.as_templates(instance.template_version)

    def to_representation(self, value: Any) -> Any:
        return value
