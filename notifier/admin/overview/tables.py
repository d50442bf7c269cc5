"""The overview's figures as text, each with a link to what is behind it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal
from heapq import nlargest
from operator import itemgetter
from typing import NamedTuple

from notifier.admin.display import Mood
from notifier.admin.overview.links import Links
from notifier.codes import Channel, Metric, Reason, Status
from notifier.stats.reports import Row

_SOURCES_SHOWN = 10
_MOODS: dict[Status, Mood] = {Status.FAILED: "bad", Status.UNKNOWN: "warn", Status.EXPIRED: "warn"}


def _count(number: int) -> str:
    return f"{number:,}" if number else ""


def _percent(share: float | None, places: int) -> str:
    return "" if share is None else f"{share:.{places}%}"


def _money(amount: Decimal) -> str:
    if not amount:
        return ""
    return f"{amount:,.2f}" if amount >= Decimal("0.01") else "< 0.01"


class Column(NamedTuple):
    title: str
    # The part of the page that says more about it.
    section: str
    text: Callable[[Row], str]
    is_marked: Callable[[Row], bool] = lambda row: False


COLUMNS = (
    Column("Sent", "volume", lambda row: _count(row.sent)),
    Column("Delivery rate", "delivery", lambda row: _percent(row.delivery_rate, 1)),
    Column("Failed", "reasons", lambda row: _count(row.counts[Status.FAILED])),
    Column("Skipped", "reasons", lambda row: _count(row.counts[Status.SKIPPED])),
    Column("Opt-outs", "opt-outs", lambda row: _count(row.counts[Metric.OPT_OUTS])),
    Column(
        "Complaint rate",
        "complaints",
        lambda row: _percent(row.complaint_rate, 2),
        lambda row: row.has_too_many_complaints,
    ),
    Column("Cost", "cost", lambda row: _money(row.cost)),
)


class Cell(NamedTuple):
    title: str
    text: str
    url: str
    is_marked: bool = False
    remark: str = ""


class Line(NamedTuple):
    name: str
    remark: str
    url: str
    cells: list[Cell]


class ReasonLine(NamedTuple):
    status: Status
    reason: str
    deliveries: int
    sources: list[Cell]

    @property
    def mood(self) -> Mood:
        return _MOODS.get(self.status, "quiet")


def label(name: str | Channel) -> str:
    return str(name.label) if isinstance(name, Channel) else name


def totals(total: Row) -> list[Cell]:
    complaints = total.counts[Metric.COMPLAINTS]
    remarks = {
        "Sent": f"{total.counts[Status.SKIPPED]:,} skipped",
        "Delivery rate": f"of {total.tried_with_receipts:,} with receipts",
        "Failed": f"{total.counts[Status.EXPIRED]:,} expired",
        "Opt-outs": "",
        "Complaint rate": f"{complaints:,} of {total.mails_with_receipts:,} mails",
        "Cost": f"{total.counts[Metric.SEGMENTS]:,} SMS segments",
    }
    return [c._replace(remark=remarks[c.title]) for c in _cells(total, "") if c.title in remarks]


def lines(rows: Sequence[Row], links: Links) -> list[Line]:
    """Return the table's lines. Those of one name stay together, and the busiest come first."""
    first, *others = links.by
    sent = Counter[object]()
    for row in rows:
        sent[getattr(row, first)] += row.sent
    places = {name: place for place, (name, _) in enumerate(sent.most_common())}
    found = []
    for row in sorted(rows, key=lambda row: (places[getattr(row, first)], -row.sent)):
        url = links.to(type=row.type, channel=row.channel, account=row.account)
        name = label(getattr(row, first) or f"No {first}")
        remark = " · ".join(label(getattr(row, other) or f"no {other}") for other in others)
        found.append(Line(name, remark, url, _cells(row, url)))
    return found


def reasons(rows: Iterable[Row], links: Links) -> list[ReasonLine]:
    """Return a line for each reason, the commonest first, with the rows that have most of it."""
    by_reason = defaultdict[tuple[int, int], list[tuple[int, Row]]](list)
    for row in rows:
        for cause, count in (+row.not_sent).items():
            by_reason[cause].append((count, row))
    found = [
        ReasonLine(
            Status(status),
            str(Reason(reason).label).capitalize(),
            sum(count for count, _ in sources),
            [_source(*each, links) for each in nlargest(_SOURCES_SHOWN, sources, itemgetter(0))],
        )
        for (status, reason), sources in sorted(by_reason.items())
    ]
    return sorted(found, key=lambda line: -line.deliveries)


def _cells(row: Row, url: str) -> list[Cell]:
    return [Cell(c.title, c.text(row), f"{url}#{c.section}", c.is_marked(row)) for c in COLUMNS]


def _source(count: int, row: Row, links: Links) -> Cell:
    title = " · ".join(label(name) for name in (row.type, row.channel, row.account) if name)
    url = links.to("reasons", type=row.type, channel=row.channel, account=row.account)
    return Cell(title, _count(count), url)
