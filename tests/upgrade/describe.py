"""Prints, as JSON, what the user manual lets programs rely on in the current folder."""

import argparse
import inspect
import json
import os
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import django

PACKAGES = ("config", "notifier", "matches", "campaigns")
# These pages are for contributors, and promise nothing.
INTERNAL_PAGES = ("architecture.md", "development.md")
# The modules that docs/extending.md tells people to build on.
EXTENSION_MODULES = [
    "notifier.codes",
    "notifier.errors",
    *(f"notifier.providers.{name}" for name in ("base", "file", "http", "options", "extra_fields")),
    *(
        f"notifier.admin.{name}"
        for name in (
            *("action_log", "base", "buttons", "display", "front_page", "groups", "origins"),
            *("previews", "sidebar", "stalls", "template_editor", "versions"),
        )
    ),
]


def manual():
    pages = [Path("README.md"), *Path("docs").rglob("*.md")]
    return "".join(page.read_text() for page in pages if page.name not in INTERNAL_PAGES)


def shown_in_code():
    """The words that docs/extending.md sets as code."""
    code = re.findall(r"```.*?```|`.*?`", Path("docs/extending.md").read_text(), re.S)
    return {"__init__", *re.findall(r"\w+", " ".join(code))}


def python_names(shown):
    """Each shown name of the extension modules, with its signature or None if it is not called."""
    found = {}
    for path in filter(find_spec, EXTENSION_MODULES):
        module = import_module(path)
        source = Path(module.__file__).read_text()
        for name in (
            shown & set(re.findall(r"^(?:def |class )?(\w+)", source, re.M)) & {*vars(module)}
        ):
            value = getattr(module, name)
            found[f"{path}:{name}"] = signature(value) if inspect.isfunction(value) else None
            for owner in value.__mro__ if inspect.isclass(value) else ():
                if owner.__module__.startswith(PACKAGES):
                    found |= dict(members(f"{path}:{name}", value, owner, shown))
    return found


def members(prefix, cls, owner, shown):
    for name in shown & {*vars(owner), *vars(owner).get("__annotations__", ())}:
        member = inspect.getattr_static(cls, name, None)
        yield f"{prefix}.{name}", signature(member) if inspect.isfunction(member) else None


def signature(function):
    """Each parameter as [name, kind, has a default]."""
    parameters = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, p.default is not p.empty] for p in parameters]


def flags(parser):
    """Each flag or positional argument, as [required, its choices]."""
    return {
        name: [action.required, sorted(action.choices or ())]
        for action in parser._actions
        for name in action.option_strings or [action.dest]
    }


def commands():
    from django.core.management import get_commands, load_command_class

    from config import cli

    found = {
        name: flags(load_command_class(app, name).create_parser("notifier", name))
        for name, app in get_commands().items()
        if app in PACKAGES
    }
    parser, _ = cli._parser(argparse.ArgumentParser(add_help=False))
    return found | {n: flags(p) for n, p in parser._subparsers._group_actions[0].choices.items()}


def main(release):
    """`release` is a release's description, whose manual then says which names count."""
    sys.path[0] = str(Path.cwd())
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from drf_spectacular.generators import SchemaGenerator

    shown = set(release.get("shown") or shown_in_code())
    source = "".join(path.read_text() for path in Path("config").glob("*.py"))
    return {
        "shown": list(shown),
        "python": python_names(shown),
        "commands": commands(),
        "settings": sorted(
            set(re.findall(r'"([A-Z]+_[A-Z_]+)"', source)) & set(re.findall(r"\w+", manual()))
        ),
        "openapi": SchemaGenerator().get_schema(public=True),
    }


if __name__ == "__main__":
    json.dump(main(json.load(sys.stdin)), sys.stdout, default=str)
