"""Provider accounts: their state, and the two things that can change without a restart."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import Truncator, get_text_list

from notifier import accounts
from notifier.accounts import LiveAccount, outages
from notifier.admin import front_page, groups, sidebar
from notifier.admin.base import Admin
from notifier.admin.buttons import Question, button
from notifier.admin.on_call.account_health import account_state, last_errors
from notifier.codes import Channel, Priority
from notifier.models import Account


def _kind(live: LiveAccount | None) -> str:
    return f"{Channel(live.settings.provider.channel).label}, {live.settings.kind}" if live else ""


def _what_disabling_does(row: Account) -> Question:
    live = accounts.named(row.name)
    priorities = live.settings.priorities if live else ()
    alone = [
        Priority(p).code for p in sorted(priorities) if live and not outages.alternatives(live, p)
    ]
    text = "Its messages go to the next account that can carry them."
    if alone:
        text = (
            f"No other working account can carry its {get_text_list(alone, 'and')} messages. "
            "They wait until you enable it, or until they expire."
        )
    return Question(text, {"Left with no account": alone})


@admin.register(Account)
class AccountAdmin(Admin):
    list_display = ["name", "kind", "state", "calls", "use", "error_in_short"]
    fields = [
        *["name", "kind", "state", "calls", "last_error", "use", "rate", "rate_in_file"],
        *["fault", "fault_since"],
    ]
    readonly_fields = [name for name in fields if name != "rate"]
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
        given = {name: form.cleaned_data[name] for name in form.changed_data}
        changes = [f"{name} to {'its default' if to is None else to}" for name, to in given.items()]
        return f"Set {' and '.join(changes)}." if changes else "Changed nothing."

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        page, errors = super().get_changelist_instance(request), last_errors()
        for row in page.result_list:
            row.error = errors.get(row.name)
        return page

    def kind(self, row: Account) -> str:
        return _kind(accounts.named(row.name))

    def state(self, row: Account) -> str:
        return account_state(row).state

    def calls(self, row: Account) -> str:
        return account_state(row).calls

    @admin.display(description="Last error")
    def error_in_short(self, row: Any) -> str:
        return Truncator(row.fault or row.error or "-").chars(120)

    def last_error(self, row: Account) -> str:
        return last_errors().get(row.name, "None lately")

    @admin.display(description="Use of its allowance")
    def use(self, row: Account) -> str:
        return account_state(row).use

    @admin.display(description="Rate in the providers file")
    def rate_in_file(self, row: Account) -> str:
        live = accounts.named(row.name)
        return f"{live.settings.rate:,g}" if live else ""

    @button(
        "Disable",
        permission="notifier.change_account",
        when=lambda row: not row.disabled,
        confirm=_what_disabling_does,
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
    errors = last_errors()
    return {
        "accounts": [(row, kind, account_state(row), errors.get(row.name)) for row, kind in shown]
    }


groups.grant(groups.ON_CALL, "notifier.view_account", "notifier.change_account")
sidebar.add(sidebar.ON_CALL, Account, icon="cell_tower", order=10)
