"""Rules of the architecture that import-linter cannot see."""

import re
from pathlib import Path

import pytest

from notifier import channels
from notifier.codes import Channel

ROOT = Path(__file__).parents[2]


def lines_matching(pattern, *packages):
    return [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for package in packages
        for path in (ROOT / package).rglob("*")
        if path.suffix in (".py", ".sql") and "migrations" not in path.parts
        for line in path.read_text().splitlines()
        if re.search(pattern, line)
    ]


@pytest.mark.parametrize("package", ["notifier", "campaigns"])
def test_few_modules_lie_outside_the_rooms(package):
    assert len(list((ROOT / package).glob("*.py"))) <= 10


def test_the_architecture_page_maps_every_room():
    page = (ROOT / "docs/architecture.md").read_text()
    rooms = [*ROOT.glob("notifier/*/__init__.py"), *ROOT.glob("campaigns/*/__init__.py")]

    missing = {room.parent.name for room in rooms if f"`{room.parent.name}/`" not in page}
    assert missing <= {"management", "migrations"}


def test_apps_do_not_write_the_cores_work():
    writes = r"\b(Chunk|Pending|Lease|DeadLetter)\b|(INSERT INTO|UPDATE|DELETE FROM) notifier_"
    writes += r"|(Notification\.objects|Fanout\.objects|fanouts)\b.*\.(update|create|delete)\("

    assert lines_matching(writes, "matches", "campaigns") == []


@pytest.mark.parametrize(
    ("writes", "owner"),
    [
        (r"(INSERT INTO|UPDATE|DELETE FROM) notifier_delivery\b", "notifier/deliveries/writes."),
        (r"(INSERT INTO|UPDATE|DELETE FROM) notifier_pending\b", "notifier/pending/"),
        (r"Pending\.objects\b.*\.(update|create|bulk_create|delete)\(", "notifier/pending/"),
    ],
)
def test_one_module_writes_each_of_the_busiest_tables(writes, owner):
    found = lines_matching(writes, "notifier", "matches", "campaigns")

    assert found
    assert [line for line in found if not line.startswith(owner)] == []


def test_one_module_imports_the_tracing_extra():
    found = lines_matching(r"opentelemetry\.(sdk|exporter)", "config", "notifier", "campaigns")

    assert {line.partition(":")[0] for line in found} == {"notifier/tracing/otlp.py"}


def test_every_channel_has_a_record_and_a_preview():
    assert [spec.channel for spec in channels.ALL] == list(Channel)
    assert all((ROOT / f"templates/admin/previews/{c.code}.html").exists() for c in Channel)
