"""The search box, a person's page, and what support can do there."""

import re
from typing import Any

from django import forms
from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase, HttpResponseRedirect, JsonResponse

from notifier import channels
from notifier.admin import action_log, front_page, groups, sidebar, theme
from notifier.admin.base import LargeTableAdmin
from notifier.admin.buttons import Caveat, button
from notifier.admin.support import destinations, person_page, search, sentences, suppressed
from notifier.codes import AddressState
from notifier.errors import Conflict, Invalid
from notifier.models import Recipient
from notifier.models.consent import any_channel_choices
from notifier.notifications import person_export
from notifier.people import preferences, recipients, suppressions
from notifier.people.choices import Choice

_NEWEST_SHOWN = 10


class PreferenceForm(theme.Form):
    type = forms.CharField(max_length=100, widget=forms.HiddenInput)
    channel = forms.TypedChoiceField(
        choices=any_channel_choices, coerce=int, widget=forms.HiddenInput
    )
    enabled = forms.BooleanField(required=False, widget=forms.HiddenInput)
    why = forms.CharField(max_length=200, required=False, help_text=suppressed.FOR_THE_RECORD)

    def clean(self) -> None:
        given = self.cleaned_data
        if not self.errors and given["enabled"] and not given["why"]:
            what = sentences.chosen(given["type"], given["channel"])
            raise forms.ValidationError(f"Turning on {what} needs their consent. How was it given?")


class LiftForm(suppressed.LiftForm):
    suppression = forms.IntegerField(widget=forms.HiddenInput)


class AddressForm(theme.Form):
    address = forms.CharField(label="New email address or phone number", max_length=320)
    why = forms.CharField(max_length=200, help_text=suppressed.FOR_THE_RECORD)


def _address_question(recipient: Recipient) -> str:
    own = recipient.addresses.filter(state=AddressState.ACTIVE, kind__in=channels.ONE_PER_PERSON)
    now = " and ".join(address.value for address in own.order_by("kind")) or "none"
    return (
        f"They have {now}. Login codes will go to the new address, so whoever holds it can sign "
        "in as them: make sure that it is theirs. It starts unverified. Change it in the service "
        "that keeps your users too, or its next update will put the old one back."
    )


@admin.register(Recipient)
class RecipientAdmin(LargeTableAdmin):
    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponseBase:
        if not self.has_view_or_change_permission(request):
            raise PermissionDenied
        typed = request.GET.get("q", "").strip()
        hits = search.find(typed)
        if len(hits) == 1:
            return HttpResponseRedirect(self._page_of(hits[0]))
        if not typed:
            newest = Recipient.objects.order_by("-pk")[:_NEWEST_SHOWN]
            hits = [search.Hit(recipient, "", None) for recipient in newest]
        return self.page(
            request,
            "admin/support/search.html",
            title="Find a person",
            typed=typed,
            hits=[(hit, self._page_of(hit)) for hit in hits],
            there_are_more=len(hits) == search.LIMIT,
        )

    def change_view(
        self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any
    ) -> HttpResponseBase:
        try:
            recipient = self.subject(request, object_id)
        except Http404:
            return self._nobody(request, object_id)
        return self.page(
            request,
            "admin/support/person.html",
            title=recipient.user_id,
            original=recipient,
            buttons=self.render_buttons(request, recipient),
            address_button=self.render_buttons(request, recipient, "change_address"),
            **person_page.context(request, recipient),
        )

    @button("Export", permission="notifier.view_recipient")
    def export(self, request: HttpRequest, recipient: Recipient) -> HttpResponseBase:
        return JsonResponse(
            person_export.export(recipient) | {"staffActions": action_log.export(recipient)},
            json_dumps_params={"indent": 2, "ensure_ascii": False},
            headers={"Content-Disposition": f'attachment; filename="person-{recipient.pk}.json"'},
        )

    @button(
        "Erase",
        permission="notifier.delete_recipient",
        confirm="This removes their addresses, devices, preferences and history for good, and "
        "drops whatever is still waiting for them. Opt-outs, blocks and suppressions stay, as "
        "hashes.",
        tone="danger",
    )
    def erase(self, request: HttpRequest, recipient: Recipient) -> str:
        recipients.erase(recipient)
        return "The person has been erased."

    @button(
        "Change a preference",
        permission="notifier.change_preference",
        form=PreferenceForm,
        on_page=False,
    )
    def prefer(
        self,
        request: HttpRequest,
        recipient: Recipient,
        type: str,
        channel: int,
        enabled: bool,
        why: str,
    ) -> str:
        source = f"staff: {action_log.actor(request)}"
        evidence = {"reason": why} if why else None
        preferences.choose(
            recipient, Choice(type, channel, enabled), source=source, evidence=evidence
        )
        done = f"Turned {'on' if enabled else 'off'} {sentences.chosen(type, channel)}."
        return f"{done} Reason: {why}" if why else done

    @button(
        "Change an address",
        permission=person_page.CHANGE_ADDRESS,
        confirm=_address_question,
        form=AddressForm,
        on_page=False,
    )
    def change_address(
        self, request: HttpRequest, recipient: Recipient, address: str, why: str
    ) -> str:
        channel, address = destinations.read_address(address, "address")
        spec = channels.spec_for(channel)
        old = recipient.addresses.filter(
            kind=spec.address_kind or 0, state=AddressState.ACTIVE
        ).first()
        if old and old.value.lower() == address.lower():
            raise Invalid("address", f"That is their {spec.address_noun} already.")
        [field] = (n for n, kind in channels.ADDRESS_FIELDS.items() if kind == spec.address_kind)
        recipients.save(recipient.user_id, {field: address})
        changed = f"Their {spec.address_noun} was {old or 'missing'}, and is now {address}."
        if suppressions.covering([address]).exists():
            return Caveat(f"{changed} It is suppressed. Reason: {why}")
        return f"{changed} Reason: {why}"

    @button("Lift", permission="notifier.delete_suppression", form=LiftForm, on_page=False)
    def lift(self, request: HttpRequest, recipient: Recipient, suppression: int, why: str) -> str:
        addresses = list(recipient.addresses.values_list("value", flat=True))
        if found := suppressions.covering(addresses).filter(pk=suppression).first():
            return suppressed.lift(found, why, addresses)
        raise Conflict("not_suppressed", "That suppression has been lifted already.")

    def lock(self, subject: Any) -> Any:
        # An erasure needs the strongest lock, and raising a weaker one could deadlock.
        Recipient.objects.select_for_update().filter(pk=subject.pk).exists()
        return super().lock(subject)

    def _nobody(self, request: HttpRequest, object_id: str) -> HttpResponseBase:
        pk = int(object_id) if re.fullmatch(r"[0-9]{1,18}", object_id) else 0
        page = self.page(
            request,
            "admin/support/erased.html",
            title="This person is not here",
            actions=action_log.about_person(pk)[: person_page.LATEST_SHOWN],
        )
        page.status_code = 404
        return page

    def _page_of(self, hit: search.Hit) -> str:
        only = f"?notification={hit.notification}" if hit.notification else ""
        return self.url("change", hit.recipient.pk) + only


@front_page.panel(
    "Did they get it?",
    "admin/support/search_box.html",
    permission="notifier.view_recipient",
    order=0,
    wide=True,
    live=False,
)
def _search_box(request: HttpRequest) -> dict[str, Any]:
    return {}


groups.grant(
    groups.SUPPORT,
    "notifier.view_recipient",
    "notifier.delete_recipient",
    "notifier.change_preference",
)
sidebar.add(sidebar.SUPPORT, Recipient, icon="person_search", title="Find a person", order=10)
