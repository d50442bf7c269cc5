"""Types and layouts as files, for keeping in git. A type's file is its `PUT` body, as YAML."""

import difflib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from django.db import transaction
from rest_framework.exceptions import ValidationError

from notifier.api import layouts, problems, types
from notifier.errors import Invalid, Refusal
from notifier.models import Layout, NotificationType
from notifier.templating import layout_changes
from notifier.validation.storable import check_storable

# The folder and the ending of each kind's files.
_TYPES, _LAYOUTS = ("types", ".yaml"), ("layouts", ".jinja")
_NOT_IN_FILES = ("key", "version", "paused")


class Refused(Exception):
    """Some files are wrong. The message has a line for each."""


def export(folder: Path) -> int:
    """Write a file for each type and layout, and return how many there are."""
    stored = _stored()
    for name, text in stored.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return len(stored)


@transaction.atomic
def apply(folder: Path, *, author: str, check_only: bool = False) -> str:
    """Save every file or none. Return the differences, as a diff."""
    waiting = [*_files(folder, *_LAYOUTS), *_files(folder, *_TYPES)]
    if not waiting:
        raise Refused(f"{folder} has no types/*.yaml and no layouts/*.jinja.")
    before = _stored()
    # One file may need another that comes later, so those refused get another turn.
    while faults := {path: fault for path in waiting if (fault := _save(path, author))}:
        if len(faults) == len(waiting):
            raise Refused("\n".join(f"{path}: {fault}" for path, fault in faults.items()))
        waiting = list(faults)
    after = _stored()
    transaction.set_rollback(check_only)
    return "".join(
        line for name in after for line in _diff(name, before.get(name, ""), after[name])
    )


def without_files(folder: Path) -> list[str]:
    """Return the stored types and layouts that have no file. Applying leaves them alone."""
    return [name for name in _stored() if not (folder / name).exists()]


def _files(folder: Path, kind: str, ending: str) -> list[Path]:
    found = sorted(path for path in (folder / kind).glob("*") if not path.name.startswith("."))
    if strays := [path for path in found if path.suffix != ending]:
        raise Refused(f"{strays[0]}: Files in {kind}/ must end in {ending}.")
    return found


def _save(path: Path, author: str) -> str:
    """Save one file's type or layout, and return what is wrong with it, if anything."""
    try:
        text = path.read_bytes().decode("utf-8-sig")
        with transaction.atomic():
            if path.suffix == _LAYOUTS[1]:
                _save_layout(path.stem, text, author)
            else:
                types.save(path.stem, _read(types.Type, yaml.safe_load(text)), author=author)
    except (Refusal, ValidationError) as error:
        return str(problems.describe(error)["detail"])
    except (OSError, UnicodeDecodeError, yaml.YAMLError) as error:
        return f"It cannot be read: {error}"
    return ""


def _save_layout(key: str, text: str, author: str) -> None:
    stored = Layout.objects.filter(key=key).first()
    # Git may have changed the line ends on checking it out.
    if not stored or stored.source.splitlines() != text.splitlines():
        layout_changes.save(key, _read(layouts.Layout, {"source": text})["source"], author=author)


def _read(shape: Any, data: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise Invalid("", "Must hold names with their values.")
    _check_names(data)
    check_storable(data)
    return shape().run_validation(data)


def _check_names(data: Any) -> None:
    for name, value in data.items() if isinstance(data, dict) else ():
        if not isinstance(name, str):
            raise Invalid("", f"YAML reads one name as {name!r}. Put it in quotes.")
        _check_names(value)


def _stored() -> dict[str, str]:
    """Return the name and text of the file for each stored type and layout."""
    files = {_name(row.key, *_LAYOUTS): row.source for row in Layout.objects.order_by("key")}
    for type in NotificationType.objects.select_related("template_version").order_by("key"):
        policy = {k: v for k, v in types.Type.serialize(type).items() if k not in _NOT_IN_FILES}
        policy["templates"] = _sorted(policy.pop("templates"))
        text = yaml.dump(policy, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=10_000)
        files[_name(type.key, *_TYPES)] = text
    return files


def _name(key: str, kind: str, ending: str) -> str:
    return f"{kind}/{key}{ending}"


def _sorted(value: Any) -> Any:
    """Sort a value's keys at every depth, so that a diff shows only what has changed."""
    return {k: _sorted(value[k]) for k in sorted(value)} if isinstance(value, dict) else value


def _diff(name: str, before: str, after: str) -> Iterator[str]:
    lines = difflib.unified_diff(
        before.splitlines(), after.splitlines(), f"stored/{name}", f"files/{name}", lineterm=""
    )
    return (f"{line}\n" for line in lines)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)


_Dumper.add_representer(str, _text)
