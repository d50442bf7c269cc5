"""A person's own preferences. They see and set what the preference page offers, and no more."""

from typing import Any

from django.utils import translation
from django.utils.text import capfirst
from django.utils.translation import gettext
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import consent
from notifier.api.me.endpoint import MeEndpoint
from notifier.codes import Channel
from notifier.errors import Refusal
from notifier.models.consent import EVERY_TYPE
from notifier.unsubscribing import languages, switches
from notifier.validation import fields


class ChannelSwitch(fields.Document):
    channel = fields.Coded(Channel)
    label = fields.Text()  # type: ignore[assignment]
    enabled = fields.Flag()


class TypeSwitches(fields.Document):
    type = fields.Text()
    label = fields.Text()  # type: ignore[assignment]
    channels = ChannelSwitch(many=True)


class PreferenceGroup(fields.Document):
    category = fields.Text(allow_null=True, help_text="`null` for the types that have none.")
    label = fields.Text()  # type: ignore[assignment]
    channels = ChannelSwitch(many=True, help_text="The switches of the whole category.")
    types = TypeSwitches(many=True)


class PreferencesView(MeEndpoint, consent.PreferencesView):
    choice_shape = consent.OwnChoice

    @extend_schema(responses=PreferenceGroup(many=True))
    def get(self, request: Request, **_: str) -> Response:
        """What they can switch, by category, labelled in their locale or by `Accept-Language`."""
        wanted = languages.wanted_locales(request._request, self.recipient.locale)
        with translation.override(languages.page_locale(wanted)):
            groups = switches.groups(self.recipient, next(iter(wanted), ""))
            shown = [PreferenceGroup.serialize(_group(group)) for group in groups]
        return Response(shown, headers={"Cache-Control": "no-store"})

    @extend_schema(request=consent.one_or_many(choice_shape), responses=PreferenceGroup(many=True))
    def put(self, request: Request, **_: str) -> Response:
        """Make one choice, or a list of up to 100 in order. All are in force on return, or none."""
        self._offered = {EVERY_TYPE, *(each.name for each in switches.of_person(self.recipient))}
        return super().put(request)

    def check_name(self, name: str) -> None:
        # One answer for all, so that nobody can learn the names of hidden types.
        if name not in self._offered:
            detail = "No type or category that they can switch has this name."
            raise Refusal("unknown_type", detail, field="type")


def _group(group: switches.Group) -> dict[str, Any]:
    others: dict[str, Any] = {"type": None, "label": gettext("Other messages"), "channels": []}
    whole = _row(group.whole) if group.whole else others
    return whole | {"category": whole["type"], "types": list(map(_row, group.rows))}


def _row(row: switches.Row) -> dict[str, Any]:
    channels = [each._asdict() | {"label": capfirst(each.channel_name)} for each in row.switches]
    return {"type": row.name, "label": row.label, "channels": channels}
