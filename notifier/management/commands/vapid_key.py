from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from notifier.accounts import web_push


class Command(BaseCommand):
    help = "Print the public key with which browsers subscribe to Web Push."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--app", default="", help="for the account that has this `app`")

    def handle(self, *, app: str, **_: Any) -> None:
        if not (key := web_push.public_key(app)):
            raise CommandError(web_push.NO_ACCOUNT)
        self.stdout.write(key)
