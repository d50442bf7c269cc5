"""Renders what is being typed into the template editor. It stores nothing."""

import contextlib
from collections.abc import Callable
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_POST

from notifier.admin import part_text, previews
from notifier.admin.template_editor import read_parts, typed_parts, validated
from notifier.codes import Channel
from notifier.notifications import compose
from notifier.people import unsubscribe_links
from notifier.templating import checking, template_versions
from notifier.templating.locales import DEFAULT_LOCALE
from notifier.templating.rendering import EXAMPLE_USER, TemplateFault
from notifier.validation import values

# Only those who may edit wording, and so have one of these, may have their own text rendered.
EDITORS = {
    f"{app}.{verb}_{model}"
    for app, model in [
        ("notifier", "notificationtype"),
        ("notifier", "automation"),
        ("campaigns", "campaign"),
    ]
    for verb in ("add", "change")
}
# Each gives the example variables that follow from the form's other fields, such as a list's row.
APP_VARIABLES: list[Callable[[HttpRequest], dict[str, Any]]] = []


@require_POST
def view(request: HttpRequest) -> JsonResponse:
    """Return one locale's previews, by channel."""
    if not any(map(request.user.has_perm, EDITORS)):
        raise PermissionDenied
    block = request.POST.get("block", "")
    locale = DEFAULT_LOCALE
    with contextlib.suppress(ValueError):
        locale = values.locale(request.POST.get(f"{block}-locale", ""))
    examples = request.POST.get("examples", "")
    given = {name: value for read in APP_VARIABLES for name, value in read(request).items()}
    return JsonResponse(
        {
            code: _preview(Channel.parse(code), locale, parts, examples, given)
            for code, parts in typed_parts(request.POST, block, Channel).items()
        }
    )


def _preview(
    channel: Channel, locale: str, typed: dict[str, str], examples: str, given: dict[str, Any]
) -> str:
    try:
        parts = read_parts(typed)
        # A part that is still to be written should not hide the others.
        unwritten = {name: " " for name, part in parts.items() if part == ""}
        validated({locale: {channel.code: parts | unwritten}})
        template = template_versions.unsaved(channel, parts, locale)
        checking.check(template)
        variables = given | example_variables(examples)
        _, content = compose.render([template], variables, locale)
        return previews.of_content(channel, content)
    except forms.ValidationError as error:
        return previews.of_fault(error.messages[0])
    except TemplateFault as fault:
        hint = " A send without it fails. Give it a default(), or an example value below."
        return previews.of_fault(f"{fault}{hint if fault.variable else ''}")


def example_variables(examples: str) -> dict[str, Any]:
    """Parse lines of `name = value`. A value is JSON if it can be read so, and otherwise text."""
    user: dict[str, Any] = {}
    variables = compose.context({}, {}, unsubscribe_links.example())
    for name, text in part_text.read_pairs(examples).items():
        value: Any = text
        with contextlib.suppress(forms.ValidationError):
            value = part_text.read_json(text, name)
        (user if name.startswith("user.") else variables)[name.removeprefix("user.")] = value
    return variables | {"user": EXAMPLE_USER | user}
