"""The daily counts of what was sent, what became of it and what it cost."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api.endpoint import Endpoint
from notifier.codes import Channel, Metric, Status
from notifier.errors import Invalid, Refusal
from notifier.models import Scope
from notifier.stats import reports
from notifier.stats.reports import DIMENSIONS, Report, Row, Selection
from notifier.validation import fields, values

DEFAULT_DAYS = 30
MAX_DAYS = 366
MAX_ROWS = 50_000


def today() -> date:
    return datetime.now(UTC).date()


def _dimensions(text: str) -> str:
    if not set(text.split(",")) <= set(DIMENSIONS):
        raise ValueError(f"Must list some of {', '.join(DIMENSIONS)}, with commas between them.")
    return text


def _day(help_text: str) -> serializers.DateField:
    return serializers.DateField(
        required=False,
        input_formats=["%Y-%m-%d"],
        help_text=help_text,
        error_messages={"invalid": "Must be a day, such as 2027-03-14."},
    )


class StatsQuery(fields.Body):
    to = _day("The last UTC day. The default is today.")
    by = fields.Text(
        _dimensions, required=False, help_text="Any of type, channel and account, with commas."
    )
    type = fields.Text(values.identifier, required=False, help_text="Only this type.")
    channel = fields.Coded(Channel, required=False, help_text="Only this channel.")
    account = fields.Text(values.identifier, required=False, help_text="Only this account.")

    def get_fields(self) -> dict[str, serializers.Field]:
        # Python keeps this name for itself.
        first = _day(f"The first UTC day. The default gives {DEFAULT_DAYS}, of at most {MAX_DAYS}.")
        return {"from": first} | super().get_fields()


class _Count(fields.Whole):
    def __init__(self, metric: Status | Metric, **options: Any) -> None:
        self._metric = metric
        super().__init__(**options)

    def get_attribute(self, instance: Row) -> int:
        return instance.counts[self._metric]


class DailyStats(fields.Document):
    day = serializers.DateField(help_text="In UTC.")
    type = fields.Text(required=False, allow_null=True, help_text="If `by` names it.")
    channel = fields.Coded(Channel, required=False, allow_null=True, help_text="If `by` names it.")
    account = fields.Text(required=False, allow_null=True, help_text="If `by` names it.")
    sent = fields.Whole(help_text="Those that are delivered count too.")
    delivered = _Count(Status.DELIVERED)
    failed = _Count(Status.FAILED)
    skipped = _Count(Status.SKIPPED)
    expired = _Count(Status.EXPIRED)
    cancelled = _Count(Status.CANCELLED)
    unknown = _Count(Status.UNKNOWN)
    optOuts = _Count(Metric.OPT_OUTS)
    complaints = _Count(Metric.COMPLAINTS)
    segments = _Count(Metric.SEGMENTS, help_text="Of the texts that providers accepted.")
    cost = fields.Number(help_text="By each account's `price` at the time.")
    deliveryRate = fields.Number(
        source="delivery_rate", allow_null=True, help_text="Among accounts with receipts."
    )
    complaintRate = fields.Number(
        source="complaint_rate", allow_null=True, help_text="Among the mail of such accounts."
    )
    failures = serializers.DictField(child=fields.Whole(), help_text="`failed`, by reason.")


class StatsView(Endpoint):
    scopes = tuple(Scope)

    @extend_schema(parameters=[StatsQuery], responses=DailyStats(many=True))
    def get(self, request: Request) -> Response:
        """Counts for each UTC day that has any, newest first. At most 50,000 rows."""
        return Response(documents(*read_query(request.query_params)))


def read_query(parameters: Mapping[str, Any]) -> tuple[Selection, list[str]]:
    """Return what a query selects, and what it groups by. An empty value counts as none."""
    given = {name: parameters[name] for name in parameters if parameters[name]}
    query = StatsQuery().run_validation(given)
    last = query.get("to", today())
    if not date(2000, 1, 1) <= last < date(9000, 1, 1):
        raise Invalid("to", "The year is out of range.")
    first = query.get("from", last - timedelta(DEFAULT_DAYS - 1))
    if first > last:
        raise Invalid("from", f"Must not be after the last day, which is {last}.")
    if (days := (last - first).days + 1) > MAX_DAYS:
        raise Invalid("from", f"A range may have {MAX_DAYS} days; this has {days:,}.")
    by = [name for name in DIMENSIONS if name in query.get("by", "").split(",")]
    return Selection(first, last, *map(query.get, DIMENSIONS)), by


def field_names(by: list[str]) -> list[str]:
    names = map(str, fields.shared(DailyStats).fields)
    return [name for name in names if name in by or name not in DIMENSIONS]


def documents(selection: Selection, by: list[str]) -> list[dict[str, Any]]:
    groups = ["day", *by]
    if reports.count_rows(selection, groups) > MAX_ROWS:
        detail = f"That is over {MAX_ROWS:,} rows. Ask for fewer days, or group by less."
        raise Refusal("too_many_rows", detail, field="by")
    rows, names = Report(selection, groups).rows(groups), field_names(by)
    return [{name: whole[name] for name in names} for whole in map(DailyStats.serialize, rows)]
