"""Renders what is being typed into the template editor. It reads and stores nothing."""

import contextlib
import json
from typing import Any

from django import forms
from django.conf import settings
from django.http import HttpRequest, JsonResponse
from django.views.decorators.http import require_POST

from notifier.admin import previews
from notifier.admin.template_editor import read_pairs, read_parts, typed_parts
from notifier.codes import Channel
from notifier.wording.rendering import CompiledTemplate, TemplateFault


@require_POST
def view(request: HttpRequest) -> JsonResponse:
    """One locale's previews, by channel."""
    typed = typed_parts(request.POST, request.POST.get("block", ""), Channel)
    examples = request.POST.get("examples", "")
    return JsonResponse(
        {code: _preview(Channel.parse(code), parts, examples) for code, parts in typed.items()}
    )


def _preview(channel: Channel, typed: dict[str, str], examples: str) -> str:
    try:
        template = CompiledTemplate(channel, read_parts(typed))
        return previews.of_content(channel, template.render(_variables(examples)))
    except forms.ValidationError as error:
        return previews.of_fault(error.messages[0])
    except TemplateFault as fault:
        hint = " A send without it fails. Give it a default(), or an example value below."
        return previews.of_fault(f"{fault}{hint if fault.variable else ''}")


def _variables(examples: str) -> dict[str, Any]:
    user: dict[str, Any] = {}
    variables: dict[str, Any] = {
        "is_resend": False,
        "unsubscribe_url": f"{settings.NOTIFIER_PUBLIC_URL}/unsubscribe/example",
    }
    for name, text in read_pairs(examples).items():
        value: Any = text
        with contextlib.suppress(ValueError, RecursionError):
            value = json.loads(text)
        (user if name.startswith("user.") else variables)[name.removeprefix("user.")] = value
    return variables | {"user": user}
