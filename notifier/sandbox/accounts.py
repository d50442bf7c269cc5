"""Adds a user's own accounts to the sandbox's providers file."""

import json
import tomllib
from pathlib import Path
from typing import Any

# What an added account takes from the sandbox's account of its kind only if it gives none itself.
# All else that the sandbox's has leads to the stand-in, and so replaces what is given.
_OWN = ("rate", "sender")


def add(providers: Path, more: Path) -> None:
    """Add the sections of `more`, each led to its kind's stand-in. Raises ValueError or OSError."""
    sections = tomllib.loads(providers.read_text(encoding="utf-8"))
    by_kind = {section["kind"]: section for section in sections.values()}
    for name, given in tomllib.loads(more.read_text(encoding="utf-8")).items():
        if not isinstance(given, dict) or str(given.get("kind")) not in by_kind:
            raise ValueError(f"[{name}] needs a kind that has a stand-in: {', '.join(by_kind)}.")
        standin = {k: v for k, v in by_kind[given["kind"]].items() if k != "priorities"}
        sections[name] = given | standin | {key: given[key] for key in _OWN if key in given}
    blocks = (
        "\n".join([f"[{_toml(name)}]", *_pairs(section), ""]) for name, section in sections.items()
    )
    providers.write_text("\n".join(blocks), encoding="utf-8")


def _pairs(table: dict[str, Any]) -> list[str]:
    return [f"{_toml(key)} = {_toml(value)}" for key, value in table.items()]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return f"{{{', '.join(_pairs(value))}}}"
    return json.dumps(value, ensure_ascii=False, default=str)
