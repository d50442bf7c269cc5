"""Prints, as JSON, what programs can rely on in the code of the current folder."""

import argparse
import inspect
import json
import os
import re
import sys
from importlib import import_module
from pathlib import Path

import django

PACKAGES = ("config", "notifier", "matches", "campaigns")
# The modules that docs/extending.md tells people to build on.
MANUAL = [
    "notifier.codes",
    "notifier.content",
    "notifier.errors",
    *(f"notifier.providers.{name}" for name in ("base", "file", "http", "options")),
    *(
        f"notifier.admin.{name}"
        for name in (
            *("action_log", "base", "buttons", "display", "front_page", "groups", "origins"),
            *("previews", "sidebar", "template_editor"),
        )
    ),
]


def modules():
    files = (path for package in PACKAGES for path in Path(package).rglob("*.py"))
    return sorted(".".join(f.with_suffix("").parts).removesuffix(".__init__") for f in files)


def signature(function):
    """Each parameter as [name, kind, has a default]."""
    parameters = inspect.signature(function).parameters.values()
    return [[p.name, p.kind.name, p.default is not p.empty] for p in parameters]


def own_names(module):
    """What a module defines in public, and not what it imports."""
    source = Path(module.__file__).read_text()
    found = re.findall(r"^(?:(?:def|class) ([A-Za-z]\w*)|([A-Z][A-Z_]+)\b.* = )", source, re.M)
    return [function or constant for function, constant in found]


def manual_python(names=None):
    """Each name's signature, or None for one that is not called."""
    found = {}
    for path in MANUAL:
        module = import_module(path)
        for name in names.get(path, []) if names else own_names(module):
            if not hasattr(module, name):
                continue
            value = getattr(module, name)
            found[f"{path}:{name}"] = signature(value) if inspect.isfunction(value) else None
            for owner in value.__mro__ if inspect.isclass(value) else ():
                if owner.__module__.startswith(PACKAGES):
                    found |= dict(members(f"{path}:{name}", value, owner))
    return found


def members(prefix, cls, owner):
    for name in {*vars(owner), *vars(owner).get("__annotations__", ())}:
        if name[0] != "_" or name == "__init__":
            member = inspect.getattr_static(cls, name, None)
            yield f"{prefix}.{name}", signature(member) if inspect.isfunction(member) else None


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


def routes(patterns, prefix=""):
    for pattern in patterns:
        route = prefix + str(pattern.pattern)
        yield from (
            routes(pattern.url_patterns, route) if hasattr(pattern, "url_patterns") else [route]
        )


def main(wanted):
    """`wanted` is an earlier version's description, whose names are to be looked up."""
    sys.path[0] = str(Path.cwd())
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.urls import get_resolver
    from drf_spectacular.generators import SchemaGenerator

    from config.celery import app

    app.loader.import_default_modules()
    names = {}
    for path, _, name in (key.partition(":") for key in wanted.get("python", ())):
        names.setdefault(path, []).append(name)
    return {
        "modules": [import_module(name) and name for name in wanted.get("modules") or modules()],
        "python": manual_python(names),
        "commands": commands(),
        "tasks": {n: signature(t.run) for n, t in app.tasks.items() if n.startswith(PACKAGES)},
        "queues": list(import_module("notifier.pools").POOLS),
        "settings": re.findall(r'"([A-Z]+_[A-Z_]+)"', Path("config/settings.py").read_text()),
        "routes": list(routes(get_resolver().url_patterns)),
        "openapi": SchemaGenerator().get_schema(public=True),
    }


if __name__ == "__main__":
    json.dump(main(json.load(sys.stdin)), sys.stdout, default=str)
