"""Lists, which marketing uploads as files."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import Q
from django.http import HttpRequest
from django.utils.html import escape, format_html
from django.utils.http import urlencode

from campaigns.lists import membership
from campaigns.lists.models import RecipientList
from notifier.admin import base, display, groups, sidebar
from notifier.admin.buttons import button
from notifier.admin.uploads import UploadForm, upload_page
from notifier.errors import Conflict, Forbidden
from notifier.models.uploads import Upload
from notifier.validation import values
from notifier.validation.storable import is_storable

_MOST_NAMED = 20


def _effect_of_replacing(key: str) -> str:
    saved = RecipientList.objects.filter(key=key).first() if is_storable(key) else None
    if not (saved and (sentences := _describe_uses(saved))):
        return ""
    return f"Replacing the list changes whom campaigns go to. {' '.join(sentences)}"


def _is_in_use(key: str) -> bool:
    """Return whether a campaign that is under way sends to the list, or leaves it out."""
    if not (saved := RecipientList.objects.filter(key=key).first()):
        return False
    started = saved.campaigns.model.objects.filter(ended_at=None).exclude(state="draft")
    return started.filter(Q(recipient_list=saved) | Q(exclusions__recipient_list=saved)).exists()


def _delete_question(saved: RecipientList) -> str:
    if sentences := _describe_uses(saved, with_ended=True):
        until = "A campaign keeps its lists until it has ended and its deliveries have been dropped"
        until += f", {settings.NOTIFIER_RETENTION_DAYS} days later."
        raise Conflict("list_in_use", f"It cannot be deleted yet. {' '.join(sentences)} {until}")
    return f"The list of {saved.size:,} goes for good. The users on it stay."


class ListForm(UploadForm):
    target = forms.CharField(label="Name", help_text="Such as spring-winners.")
    replace = forms.BooleanField(label="Replace the list of this name", required=False)

    # What the page has said about the campaigns that use the list.
    told = forms.CharField(required=False, widget=forms.HiddenInput, label="")

    field_order = ["target", "replace"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.is_bound and (effect := _effect_of_replacing(self.initial.get("target", ""))):
            self.initial["told"] = effect
            self.fields["replace"].help_text = escape(effect)

    def clean_target(self) -> str:
        try:
            return values.identifier(self.cleaned_data["target"])
        except ValueError as error:
            raise forms.ValidationError(str(error)) from None

    def clean(self) -> None:
        taken = RecipientList.objects.filter(key=self.cleaned_data.get("target")).exists()
        if taken and not self.cleaned_data["replace"]:
            self.add_error("target", "A list has this name. Choose another, or replace that one.")
        elif taken:
            self._tell(_effect_of_replacing(self.cleaned_data["target"]))

    def accept(self, request: HttpRequest, kind: str, target: str = "") -> Upload:
        if not request.user.has_perm("campaigns.run_campaign") and _is_in_use(target):
            detail = (
                "A started campaign uses this list, so only those who run campaigns replace it."
            )
            raise Forbidden("list_in_use", detail)
        return super().accept(request, kind, target)

    def _tell(self, effect: str) -> None:
        if effect and effect != self.cleaned_data.get("told"):
            self.data = {**self.data.dict(), "told": effect}  # type: ignore[attr-defined]
            self.add_error(None, f"Nothing is replaced yet. {effect} To go on, add the file again.")


@admin.register(RecipientList)
class ListAdmin(base.ReadOnlyAdmin):
    list_display = ["name", "people", "updated_at"]
    fields = readonly_fields = [
        "name",
        "people",
        "variables",
        "updated_at",
        "last_upload",
        "used_by",
        "new_members",
    ]
    search_fields = ["key"]
    ordering = ["-updated_at"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("campaigns.add_recipientlist")

    def add_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Any:
        explanation = (
            "A list holds users whom Notifier knows already, named in a userId or email column. "
            "Any other column, such as Amount, can go into a campaign as {{ row.amount }}. "
            "The list appears, or changes, all at once when the whole file has been read."
        )
        return upload_page(
            self,
            request,
            ListForm,
            kind=membership.UPLOAD_KIND,
            title="Upload a list",
            explanation=explanation,
        )

    @button(
        "Delete",
        permission="campaigns.delete_recipientlist",
        confirm=_delete_question,
        tone="danger",
    )
    def remove(self, request: HttpRequest, saved: RecipientList) -> str:
        membership.delete(saved.key)
        return "Deleted."

    @admin.display(ordering="key")
    def name(self, saved: RecipientList) -> str:
        return saved.key

    @admin.display(ordering="size")
    def people(self, saved: RecipientList) -> str:
        return f"{saved.size:,}"

    @admin.display(description="For a campaign's wording")
    def variables(self, saved: RecipientList) -> str:
        return ", ".join(f"row.{name}" for name in saved.columns) or "It has no other columns"

    def used_by(self, saved: RecipientList) -> str:
        return " ".join(_describe_uses(saved, with_ended=True)) or "No campaign"

    def last_upload(self, saved: RecipientList) -> str:
        upload = Upload.objects.filter(kind=membership.UPLOAD_KIND, target=saved.key).last()
        return display.link(upload) if upload else "None"

    @admin.display(description="Members")
    def new_members(self, saved: RecipientList) -> str:
        url = f"{self.url('add')}?{urlencode({'target': saved.key, 'replace': 'on'})}"
        return format_html('<a class="n-link" href="{}">Replace them from a file</a>', url)


groups.grant(
    groups.MARKETING,
    *(f"campaigns.{action}_recipientlist" for action in ("view", "add", "delete")),
)
sidebar.add(sidebar.MARKETING, RecipientList, icon="list", order=30)


def _describe_uses(saved: RecipientList, *, with_ended: bool = False) -> list[str]:
    """Return a sentence for each campaign that sends to the list, or leaves it out."""
    campaigns = saved.campaigns.model.objects.order_by("-pk")
    if not with_ended:
        campaigns = campaigns.filter(ended_at=None)
    sentences = []
    for present, past, users in [
        ("sends to it", "used it", campaigns.filter(recipient_list=saved)),
        ("leaves it out", "left it out", campaigns.filter(exclusions__recipient_list=saved)),
    ]:
        sentences += [
            f"“{each}” ({each.state}) {past if each.ended_at else present}."
            for each in users[:_MOST_NAMED]
        ]
        if (more := users.count() - _MOST_NAMED) > 0:
            sentences.append(f"There are {more:,} more.")
    return sentences
