"""Rules of the architecture that import-linter cannot see."""

import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import pytest
from django.db.migrations.loader import MigrationLoader

from notifier import channels, old_paths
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


def test_a_migration_alters_at_most_one_table_that_senders_write():
    busy = {"notification", "pending", "chunk", "lease", "providermessage", "matchjob", "entry"}
    released = {"0001_initial", "0002_delivery"}
    altered = {
        key: {op.model_name for op in migration.operations if hasattr(op, "model_name")} & busy
        for key, migration in MigrationLoader(None).disk_migrations.items()
        if key[1] not in released
    }

    assert max(map(len, altered.values())) == 1, altered


def test_apps_do_not_write_the_cores_work():
    writes = r"\b(Chunk|Pending|Lease|DeadLetter)\b|(INSERT INTO|UPDATE|DELETE FROM) notifier_"
    writes += r"|(Notification\.objects|Fanout\.objects|fanouts)\b.*\.(update|create|delete)\("

    assert lines_matching(writes, "matches", "campaigns") == []


def test_no_statement_reads_a_table_without_naming_its_columns():
    assert (
        lines_matching(r"\* FROM (notifier|matches|campaigns)_", "notifier", "matches", "campaigns")
        == []
    )


def test_every_channel_has_a_record_and_a_preview():
    assert [spec.channel for spec in channels.ALL] == list(Channel)
    assert all((ROOT / f"templates/admin/previews/{c.code}.html").exists() for c in Channel)


@pytest.mark.parametrize(("old", "new"), old_paths.MOVED.items())
def test_an_old_path_gives_the_very_same_thing(old, new):
    module, _, name = old.partition(":")
    found = import_module(module)

    assert (getattr(found, name) if name else found) == resolve_name(new)
