"""Gives the form's live preview a `row` with the columns of the chosen list."""

import re
from typing import Any

from django.http import HttpRequest

from campaigns.lists import rows
from campaigns.models import RecipientList, Source
from notifier.admin import live_preview

# The form's fields that the preview sends along.
FIELDS = ["source", "recipient_list"]


def _variables(request: HttpRequest) -> dict[str, Any]:
    source, pk = (request.POST.get(name, "") for name in FIELDS)
    if source != Source.LIST or not re.fullmatch(r"[0-9]{1,9}", pk):
        return {}
    chosen = RecipientList.objects.filter(pk=pk).first()
    return {rows.VARIABLE: rows.stand_in(chosen)} if chosen and chosen.columns else {}


live_preview.APP_VARIABLES.append(_variables)
