"""The views behind admin buttons, for one object or for those chosen in a list."""

from collections import Counter
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponseBase, HttpResponseNotAllowed, HttpResponseRedirect
from django.utils.http import url_has_allowed_host_and_scheme

from notifier.admin import action_log, display, versions
from notifier.admin.buttons import Button, Caveat
from notifier.errors import Conflict, Refusal

if TYPE_CHECKING:
    from notifier.admin.base import Admin

# How many rows one list action takes, so that its request ends within seconds.
BULK_LIMIT = 1000
_NAMED_IN_BULK = 20


def press_one(pages: "Admin", request: HttpRequest, pk: int, button: Button) -> HttpResponseBase:
    if not request.user.has_perm(button.permission):
        raise PermissionDenied
    posted = request.method == "POST"
    if not posted and not button.asks_first:
        return HttpResponseNotAllowed(["POST"])
    subject = pages.get_object(request, str(pk))
    if subject is None:
        messages.warning(request, _why_gone(pages, pk))
        return HttpResponseRedirect(pages.url("changelist"))
    try:
        if not button.asks_first and not button.warn:
            result = _run(pages, request, subject, button, {})
        else:
            with transaction.atomic() if posted else nullcontext():
                result = _ask(pages, request, pages.lock(subject) if posted else subject, button)
    except Refusal as refusal:
        messages.error(request, refusal.detail)
    else:
        if not isinstance(result, str):
            return result
        messages.add_message(request, _level(result), str(result))
    return HttpResponseRedirect(_way_back(pages, request, pk))


def press_each(
    pages: "Admin", request: HttpRequest, chosen: QuerySet[Model], button: Button
) -> HttpResponseBase | None:
    if not request.user.has_perm(button.permission):
        raise PermissionDenied
    if confirmed := request.POST.get("confirmed"):
        # Rows that have joined the list since the question were not asked about.
        chosen = chosen.filter(pk__in=[pk for pk in confirmed.split() if pk.isdecimal()])
    subjects = list(chosen[: BULK_LIMIT + 1])
    if len(subjects) > BULK_LIMIT:
        messages.warning(request, f"Only the first {BULK_LIMIT:,} are taken. Repeat for more.")
        del subjects[BULK_LIMIT:]
    if not subjects:
        messages.warning(request, "Nothing was done: those rows are no longer there.")
    elif button.asks_first and "index" in request.POST:
        # As with Django's own actions, only the list's form sends that.
        return _ask_about_each(pages, request, subjects, button)
    said: Counter[tuple[int, str]] = Counter()
    for subject in subjects:
        try:
            if button.warn and button.warn(subject):
                name = pages.name_of(subject)
                raise Conflict("warned", f"“{name}” has a warning. Use its own button to read it.")
            result = _run(pages, request, subject, button, {})
            said[_level(result), str(result)] += 1
        except Refusal as refusal:
            said[messages.ERROR, refusal.detail] += 1
    for (level, sentence), times in said.items():
        messages.add_message(request, level, f"{times} × {sentence}" if times > 1 else sentence)
    return None


def _ask(
    pages: "Admin", request: HttpRequest, subject: Model, button: Button
) -> str | HttpResponseBase:
    """Run the button if this request confirms its current question. Otherwise show the question."""
    warning = button.warn(subject) if button.warn else None
    question = warning or button.question(subject)
    is_answer = versions.INPUT in request.POST if warning else request.method == "POST"
    data, files = (request.POST, request.FILES) if is_answer else (None, None)
    initial = button.initial(subject) if button.initial else None
    form = (button.form or forms.Form)(data, files, initial=initial)
    # The count moves with each press, so a page's second click or its reload does nothing.
    presses = action_log.about(subject).filter(change_message__startswith=button.label).count()
    versions.guard(form, {**question.facts, f"Times that “{button.label}” was done": presses})
    if form.is_valid():
        try:
            with transaction.atomic():
                return _run(pages, request, subject, button, form.cleaned_data)
        except Refusal as refusal:
            if button.form is None:
                raise
            shown = {field.name for field in form.visible_fields()}
            form.add_error(refusal.field if refusal.field in shown else None, refusal.detail)
    return pages.page(
        request,
        "admin/ask_first.html",
        title=f"{button.label}: {pages.name_of(subject)}",
        original=subject,
        button=button,
        question=question.text,
        form=form,
        way_back=_way_back(pages, request, subject.pk),
    )


def _ask_about_each(
    pages: "Admin", request: HttpRequest, subjects: list[Model], button: Button
) -> HttpResponseBase:
    noun = pages.opts.verbose_name if len(subjects) == 1 else pages.opts.verbose_name_plural
    return pages.page(
        request,
        "admin/ask_about_each.html",
        title=f"{button.label}: {len(subjects):,} {noun}",
        button=button,
        question=button.confirm if isinstance(button.confirm, str) else "",
        named=[pages.name_of(subject) for subject in subjects[:_NAMED_IN_BULK]],
        unnamed=max(0, len(subjects) - _NAMED_IN_BULK),
        keys=[str(subject.pk) for subject in subjects],
        way_back=request.get_full_path(),
    )


def _run(
    pages: "Admin", request: HttpRequest, subject: Model, button: Button, answers: dict[str, Any]
) -> str | HttpResponseBase:
    pk = subject.pk
    result = getattr(pages, button.name)(request, subject, **answers)
    # Deleting a model clears its key.
    subject.pk = pk
    said = f"{button.label}: {result}" if isinstance(result, str) else button.label
    pages.record(request, subject, said)
    return result


def _why_gone(pages: "Admin", pk: int) -> str:
    gone = f"Nothing was done: that {pages.opts.verbose_name} is no longer there."
    if last := action_log.about(pages.model(pk=pk)).first():
        gone += f" {last.user}, on {display.when(last.action_time)}: {last.get_change_message()}"
    return gone


def _level(result: object) -> int:
    return messages.WARNING if isinstance(result, Caveat) else messages.SUCCESS


def _way_back(pages: "Admin", request: HttpRequest, pk: int) -> str:
    wanted = request.POST.get("next") or request.GET.get("next", "")
    own_page = pages.url("change", pk)
    if not url_has_allowed_host_and_scheme(wanted, allowed_hosts=None):
        wanted = own_page
    gone = wanted.startswith(own_page) and pages.get_object(request, str(pk)) is None
    return pages.url("changelist") if gone else wanted
