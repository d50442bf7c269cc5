"""The `notifier` command: the local stack's commands, and all of Django's."""

import argparse
import os
import re
import sys
from importlib.metadata import version
from pathlib import Path

from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line
from django.db import OperationalError

from config.stack import binaries, status
from config.stack.errors import StackError
from config.stack.folder import DataFolder

_OTHER_COMMANDS = """\
with the settings of the environment, or else those of the stack in --data-dir:
  import-users FILE   create or update users from CSV or JSON Lines
  import-suppressions FILE
                      suppress addresses that bounced, complained or said STOP
  import-entries MATCH FILE
                      load the teams of a match
  types export DIR, types apply DIR [--check]
                      keep types and layouts as files
  export-deliveries DAY
                      write a day's deliveries as JSON Lines or CSV
  doctor              check settings, services, accounts and workers
  vapid-key           print the public key that browsers subscribe with
  migrate             create or upgrade the tables
  restored            make a restored database safe, if that went unnoticed
  web, beat, worker   run the parts of a deployment, as in `worker all --beat`
  tidy                remove what is too old to keep, now
  help [COMMAND]      list every command, Django's included, or describe one
"""


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
    common = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    common.add_argument("--data-dir", type=Path, metavar="DIR", help="default: .notifier")
    known, rest = common.parse_known_args()
    named = known.data_dir or os.environ.get("NOTIFIER_DATA_DIR")
    folder = DataFolder(Path(named or ".notifier"))
    parser, own_commands = _parser(common)
    if len(rest) == 2 and rest[0] == "help" and rest[1] in own_commands:
        rest = [rest[1], "--help"]
    try:
        if rest and not rest[0].startswith("-") and rest[0] not in own_commands:
            _take_settings(folder, named=bool(named))
            _run_django(rest)
        else:
            arguments = parser.parse_args(rest or ["--help"])
            arguments.run(folder, arguments)
    except (StackError, ImproperlyConfigured) as error:
        sys.exit(f"notifier: {error}")
    except OperationalError as error:
        hint = "A local stack's database runs only under `notifier up`, which also migrates it."
        sys.exit(f"notifier: The database cannot be reached: {str(error).splitlines()[0]}\n{hint}")
    except KeyboardInterrupt:
        sys.exit(130)


def _parser(common: argparse.ArgumentParser) -> tuple[argparse.ArgumentParser, list[str]]:
    parser = argparse.ArgumentParser(
        "notifier", epilog=_OTHER_COMMANDS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--version", action="version", version=version("notifier"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    up = commands.add_parser("up", parents=[common], help="run the whole stack on this machine")
    up.add_argument("--port", type=int, default=8000, help="default: 8000; 0 picks a free one")
    accounts = up.add_mutually_exclusive_group()
    accounts.add_argument(
        "--providers", type=Path, metavar="FILE", help="use these, not the sandbox"
    )
    accounts.add_argument(
        "--sandbox-accounts", type=Path, metavar="FILE", help="add these to the sandbox's own"
    )
    up.add_argument("--demo", action="store_true", help="play the demo once it is ready")
    up.set_defaults(run=_up)

    state = commands.add_parser("status", parents=[common], help="exit 0 if the stack is ready")
    state.add_argument(
        "--wait", type=float, default=0, metavar="SECONDS", help="for it to be ready"
    )
    form = state.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print addresses, secrets and pids")
    form.add_argument("--shell", action="store_true", help="export URL, KEY and SANDBOX, for eval")
    state.set_defaults(
        run=lambda folder, a: status.show(folder, a.wait, as_json=a.json, as_shell=a.shell)
    )

    install = commands.add_parser("install-services", help="fetch PostgreSQL and Redis if missing")
    install.set_defaults(run=lambda *_: binaries.install_missing())
    return parser, list(commands.choices)


def _up(folder: DataFolder, arguments: argparse.Namespace) -> None:
    from config.stack.up import LocalStack

    stack = LocalStack(folder, arguments.port, arguments.providers, arguments.sandbox_accounts)
    stack.run(demo=arguments.demo)


def _take_settings(folder: DataFolder, *, named: bool) -> None:
    """Load the stack's last settings, unless the environment means another deployment."""
    settings = folder.read("environment")
    if named and not settings:
        raise StackError(f"No stack has run in {folder.path}. Start one with `notifier up`.")
    other_database = os.environ.get("DATABASE_URL") not in (None, "", settings.get("DATABASE_URL"))
    if named or not (other_database or "NOTIFIER_SECRET_KEY" in os.environ):
        os.environ.update(settings)


def _run_django(arguments: list[str]) -> None:
    from django.conf import settings

    # Django would report missing settings as an unknown command.
    if arguments[0] not in ("help", "version"):
        settings.INSTALLED_APPS  # noqa: B018
    names = 2 if arguments[0] == "help" else 1
    modules = [re.sub(r"\b-", "_", name) for name in arguments[:names]]
    execute_from_command_line(["notifier", *modules, *arguments[names:]])
