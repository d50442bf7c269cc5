"""The serializers and fields that read requests, write answers and describe both in the OpenAPI.

Each field takes only its own JSON type, so that a caller's slip is an error.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime, time
from functools import cache
from itertools import islice
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers
from rest_framework.exceptions import ErrorDetail, ValidationError

from notifier.codes import Code
from notifier.validation import values
from notifier.validation.storable import make_storable

# A refusal names this many faults at most.
MAX_ERRORS = 20
# Checking a list stops at this many wrong items: a batch may hold a thousand such lists.
MAX_WRONG_ITEMS = 5

# RFC 3339, and the shorter offsets that `date +%z` and PostgreSQL write.
_TIMESTAMP = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)")


def moment(value: datetime | None) -> str | None:
    return value.astimezone(UTC).isoformat().replace("+00:00", "Z") if value else None


class Document(serializers.Serializer):
    # No docstring: it would become the description of every component that has none.

    @classmethod
    def serialize(cls, subject: Any = None, /, **more: Any) -> dict[str, Any]:
        """Serialize a subject. `more` stands in for attributes that it does not have."""
        return shared(cls).to_representation(_Extended(subject, more) if more else subject)


@cache
def shared(shape: type[serializers.Serializer]) -> serializers.Serializer:
    """Return one serializer instance for all requests, since making one copies every field."""
    return shape()


class _Extended:
    def __init__(self, subject: Any, more: dict[str, Any]) -> None:
        vars(self).update(more, _subject=subject)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._subject, name)


class Body(Document):
    """An object in which an unknown field is an error."""

    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, Mapping):
            raise ValidationError({"non_field_errors": ["Must be a JSON object."]})
        if unknown := list(islice((name for name in data if name not in self.fields), MAX_ERRORS)):
            detail = ErrorDetail(
                f"Unknown field. Known: {', '.join(self.fields)}.", "unknown_field"
            )
            raise ValidationError({make_storable(name): [detail] for name in unknown})
        return super().to_internal_value(data)


class Text(serializers.CharField):
    def __init__(self, clean: Callable[[str], str] = str, **options: Any) -> None:
        """Make a text field. `clean` normalizes the value, or raises ValueError."""
        self._clean = clean
        super().__init__(trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            raise ValidationError("Must be a string.")
        try:
            return self._clean(data)
        except ValueError as error:
            raise ValidationError(str(error)) from None

    def to_representation(self, value: Any) -> Any:
        """Return null for an empty text, which is how columns store a missing one."""
        return str(value) if value or not self.allow_null else None


@extend_schema_field({"oneOf": [{"type": "string", "maxLength": 200}, {"type": "integer"}]})
class Identifier(serializers.Field):
    def to_internal_value(self, data: Any) -> str:
        try:
            return values.identifier(data)
        except ValueError as error:
            raise ValidationError(str(error)) from None

    def to_representation(self, value: str) -> str:
        return value


class Flag(serializers.BooleanField):
    def to_internal_value(self, data: Any) -> bool:
        if not isinstance(data, bool):
            raise ValidationError("Must be true or false.")
        return data


class Whole(serializers.IntegerField):
    def to_internal_value(self, data: Any) -> int:
        if isinstance(data, bool | str):
            raise ValidationError("Must be a whole number.")
        return super().to_internal_value(data)


class Number(serializers.FloatField):
    def to_internal_value(self, data: Any) -> float:
        if isinstance(data, bool | str):
            raise ValidationError("Must be a number.")
        return super().to_internal_value(data)


class Moment(serializers.DateTimeField):
    def to_internal_value(self, value: Any) -> datetime:
        if not isinstance(value, str) or not _TIMESTAMP.fullmatch(value.upper()):
            raise ValidationError("Must be a time with its offset, such as 2027-03-14T09:00:00Z.")
        if not "1970" <= value < "9000":
            raise ValidationError("The year is out of range.")
        try:
            return datetime.fromisoformat(value.upper()).astimezone(UTC)
        except ValueError:
            raise ValidationError("There is no such date or time.") from None

    def to_representation(self, value: Any) -> Any:
        return moment(value)


@extend_schema_field({"type": "string", "pattern": r"^\d\d:\d\d$", "example": "22:30"})
class Clock(serializers.Field):
    def to_internal_value(self, data: Any) -> time:
        if not isinstance(data, str) or not re.fullmatch(
            r"([01][0-9]|2[0-3]):[0-5][0-9](:00)?", data
        ):
            raise ValidationError("Must be a time of day, such as 22:30.")
        return time.fromisoformat(data)

    def to_representation(self, value: time) -> str:
        return f"{value:%H:%M}"


class Choice(serializers.ChoiceField):
    def to_internal_value(self, data: Any) -> Any:
        if not isinstance(data, str) or data not in self.choices:
            raise ValidationError(f"Must be one of {', '.join(self.choices)}.")
        return data

    def to_representation(self, value: Any) -> Any:
        return str(value) or None


class Coded(Choice):
    """A member of one of `notifier.codes`, by its name."""

    def __init__(self, codes: type[Code], **options: Any) -> None:
        self._codes = codes
        super().__init__([member.code for member in codes], **options)

    def to_internal_value(self, data: Any) -> Any:
        return self._codes.parse(super().to_internal_value(data))

    def to_representation(self, value: Any) -> Any:
        return self._codes(value).code


class List(serializers.ListField):
    """A list that stops checking after a few faults.

    DRF's own checks every item, however many are wrong.
    """

    def run_child_validation(self, data: Any) -> list[Any]:
        # One item too many is enough for `max_length` to refuse it.
        most = None if self.max_length is None else self.max_length + 1
        return [value for _, value in islice(self._checked(data), most)]

    def _checked(self, data: list[Any]) -> Iterator[tuple[int, Any]]:
        return _valid(self.child, enumerate(data))


class Distinct(List):
    """A list in which a repeat counts once."""

    def _checked(self, data: list[Any]) -> Iterator[tuple[int, Any]]:
        # Repeats of an item that has passed are not checked again.
        passed, seen = set[str | int](), set[Any]()
        new = ((n, i) for n, i in enumerate(data) if type(i) not in (str, int) or i not in passed)
        for index, value in _valid(self.child, new):
            if type(data[index]) in (str, int):
                passed.add(data[index])
            if value not in seen:
                seen.add(value)
                yield index, value


class Map(serializers.DictField):
    """An object whose keys the caller chooses.

    Like `List`, it stops checking after a few faults.
    """

    def __init__(self, *, max_length: int = 1000, **options: Any) -> None:
        self._max_length = max_length
        super().__init__(**options)

    def run_child_validation(self, data: Any) -> dict[str, Any]:
        if len(data) > self._max_length:
            raise ValidationError(f"May hold {self._max_length:,} keys; this holds {len(data):,}.")
        return dict(_valid(self.child, data.items()))


def _valid(field: serializers.Field, items: Iterable[tuple[Any, Any]]) -> Iterator[tuple[Any, Any]]:
    """Yield the valid items. Raise at the end if any was wrong, or as soon as enough were."""
    errors = {}
    for key, item in items:
        try:
            value = field.run_validation(item)
        except ValidationError as error:
            errors[key] = error.detail
            if len(errors) == MAX_WRONG_ITEMS:
                break
        else:
            yield key, value
    if errors:
        raise ValidationError(errors)


@extend_schema_field({"type": "object", "additionalProperties": True})
class Object(serializers.Field):
    """A JSON object of the caller's own design."""

    def to_internal_value(self, data: Any) -> dict[str, Any]:
        if not isinstance(data, dict):
            raise ValidationError("Must be a JSON object.")
        return data

    def to_representation(self, value: dict[str, Any]) -> dict[str, Any]:
        return value


class _LongList(serializers.Field):
    """A list whose items the view checks one by one, so that a bad one spoils no other."""

    def __init__(self, limit: int, **options: Any) -> None:
        self.limit = limit
        super().__init__(**options)

    def to_internal_value(self, data: Any) -> list[Any]:
        if not isinstance(data, list):
            raise ValidationError("Must be a list.")
        if len(data) > self.limit:
            raise ValidationError(f"May hold {self.limit:,} items; this holds {len(data):,}.")
        return data


class Items(_LongList):
    def __init__(self, item: type[serializers.Serializer], limit: int, **options: Any) -> None:
        self.item = item
        super().__init__(limit, **options)


@extend_schema_field({"type": "array", "items": {"type": "string"}})
class Identifiers(_LongList):
    pass
