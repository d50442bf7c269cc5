"""A type's `digest` option: which items belong together, and until when they are gathered."""

from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Any, NamedTuple, Self

from rest_framework.exceptions import ValidationError

from notifier.errors import Invalid, Refusal
from notifier.validation import fields, values

DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MAX_WINDOW_SECONDS = 31 * 86_400
USUAL_ITEMS = 100
MAX_ITEMS = 1000
# Past this only the count grows, so that a batch of digests fits a worker's memory.
MAX_ITEMS_BYTES = 256 << 10


class DigestRule(fields.Body):
    windowSeconds = fields.Whole(
        min_value=1,
        max_value=MAX_WINDOW_SECONDS,
        required=False,
        help_text="Gathers for this long after the first item.",
    )
    at = fields.Clock(required=False, help_text="Or until this time, in the person's zone.")
    days = fields.Distinct(
        child=fields.Choice(DAYS),
        allow_empty=False,
        required=False,
        help_text="The days of `at`. Without them, every day.",
    )
    key = fields.Text(
        values.identifier,
        required=False,
        help_text="A field of `data`, or a path such as `a.id`. Each value has its own digests.",
    )
    maxItems = fields.Whole(min_value=1, max_value=MAX_ITEMS, default=USUAL_ITEMS)

    def validate(self, attrs: dict[str, Any]) -> dict[str, Any]:
        if ("windowSeconds" in attrs) == ("at" in attrs):
            raise ValidationError("Give either windowSeconds or at.")
        if "days" in attrs and "at" not in attrs:
            raise ValidationError({"days": "Only a digest with `at` has days."})
        return super().to_representation(attrs)

    def to_representation(self, instance: dict[str, Any]) -> dict[str, Any]:
        # It is stored as JSON already. Sorted, so that its ETag is the same once it is read back.
        return dict(sorted(instance.items()))


class Rule(NamedTuple):
    window_seconds: int | None
    at: time | None
    days: tuple[str, ...]
    key: str | None
    max_items: int

    @classmethod
    def from_option(cls, option: dict[str, Any]) -> Self:
        return cls(
            option.get("windowSeconds"),
            time.fromisoformat(option["at"]) if "at" in option else None,
            tuple(option.get("days", DAYS)),
            option.get("key"),
            option["maxItems"],
        )

    def closing_after(self, moment: datetime, zone: tzinfo) -> datetime:
        """Return when a digest closes that opens at this moment.

        A time that a clock change repeats counts the first time. One that it skips comes as much
        later as the clocks have jumped.
        """
        if self.at is None:
            return moment + timedelta(seconds=self.window_seconds or 0)
        today = moment.astimezone(zone).date()
        # From yesterday, whose time a jump at midnight may have moved into today.
        dates = (today + timedelta(ahead) for ahead in range(-1, len(DAYS) + 1))
        closings = (
            datetime.combine(date, self.at, zone).astimezone(UTC)
            for date in dates
            if DAYS[date.weekday()] in self.days
        )
        return next(closing for closing in closings if closing > moment)

    def key_in(self, data: dict[str, Any]) -> str | None:
        """Return the value by which an item is grouped, or raise a `Refusal` if it has none."""
        if self.key is None:
            return None
        field = f"data.{self.key}"
        value: Any = data
        for name in [self.key] if self.key in data else self.key.split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is None:
            detail = f"`{self.key}` is missing, and this type's digests are gathered by it."
            raise Refusal("missing_variable", detail, field=field)
        try:
            return values.identifier(value)
        except ValueError as error:
            raise Invalid(field, f"This type's digests are gathered by it. {error}") from None
