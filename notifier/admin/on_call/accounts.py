"""Provider accounts: their state, and the two things that can change without a restart."""

from typing import Any, NamedTuple

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from redis import RedisError

from notifier import accounts
from notifier.accounts import LiveAccount, allowance
from notifier.admin import display, front_page, groups, sidebar
from notifier.admin.base import Admin
from notifier.admin.buttons import button
from notifier.codes import Channel
from notifier.models import Account


class Standing(NamedTuple):
    state: str
    use: str


def standing(row: Account) -> Standing:
    """It follows the row, which workers take up to half a second to read."""
    live = accounts.named(row.name)
    if live is None:
        return Standing(display.badge("Not in the providers file"), "")
    try:
        health = allowance.health(live)
    except RedisError:
        return Standing(display.badge("Waiting for Redis", "bad"), "")
    rate = row.rate or live.settings.rate
    use = display.gauge(health.usage, rate, f"{health.usage:,g} of {rate:,g} a second")
    return Standing(display.badge(*_state(row, health)), use)


def _state(row: Account, health: allowance.Health) -> tuple[str, display.Mood]:
    if row.disabled:
        return "Disabled", "warn"
    if row.fault:
        return "Refused", "bad"
    if health.breaker_open:
        return "Failing", "bad"
    return ("Throttled", "warn") if health.throttled else ("Working", "good")


def _kind(live: LiveAccount | None) -> str:
    return f"{Channel(live.settings.provider.channel).label}, {live.settings.kind}" if live else ""


@admin.register(Account)
class AccountAdmin(Admin):
    list_display = ["name", "kind", "state", "use", "fault"]
    readonly_fields = ["name", "kind", "state", "use", "rate_in_file", "fault", "fault_since"]
    fields = ["name", "kind", "state", "use", "rate", *readonly_fields[4:]]
    ordering = ["name"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Account]:
        # An account gets its row when it is first read.
        accounts.current()
        return super().get_queryset(request)

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def save_model(self, request: HttpRequest, obj: Account, form: Any, change: bool) -> None:
        obj.save(update_fields=form.changed_data)

    def construct_change_message(self, request: HttpRequest, form: Any, *_: Any) -> str:
        changes = [f"{name} to {form.cleaned_data[name]}" for name in form.changed_data]
        return f"Set {' and '.join(changes)}." if changes else "Changed nothing."

    def kind(self, row: Account) -> str:
        return _kind(accounts.named(row.name))

    def state(self, row: Account) -> str:
        return standing(row).state

    @admin.display(description="Use of its allowance")
    def use(self, row: Account) -> str:
        return standing(row).use

    @admin.display(description="Rate in the providers file")
    def rate_in_file(self, row: Account) -> str:
        live = accounts.named(row.name)
        return f"{live.settings.rate:,g}" if live else ""

    @button(
        "Disable",
        permission="notifier.change_account",
        when=lambda row: not row.disabled,
        confirm="Its messages go to the next account that can carry them. If there is none, they "
        "wait until you enable it, or until they expire.",
        tone="danger",
        in_rows=True,
    )
    def disable(self, request: HttpRequest, row: Account) -> str:
        Account.objects.filter(pk=row.pk).update(disabled=True)
        return f"{row} is disabled."

    @button(
        "Enable", permission="notifier.change_account", when=lambda row: row.disabled, in_rows=True
    )
    def enable(self, request: HttpRequest, row: Account) -> str:
        Account.objects.filter(pk=row.pk).update(disabled=False)
        return f"{row} is enabled."


@front_page.panel(
    "Provider accounts", "admin/on_call/accounts.html", permission="notifier.view_account", order=30
)
def _accounts(request: HttpRequest) -> dict[str, Any]:
    live = accounts.current()
    rows = Account.objects.in_bulk([account.id for account in live])
    shown = [(rows[account.id], _kind(account)) for account in live if account.id in rows]
    return {"accounts": [(row, kind, standing(row)) for row, kind in shown]}


groups.grant(groups.ON_CALL, "notifier.view_account", "notifier.change_account")
sidebar.add(sidebar.ON_CALL, Account, icon="cell_tower", order=10)
