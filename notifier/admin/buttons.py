"""Declares the actions that staff can take on one object. `base.Admin` shows and runs them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from django import forms
from django.utils.html import strip_tags

from notifier.admin.versions import Facts
from notifier.errors import Refusal

Method = TypeVar("Method", bound=Callable[..., Any])
Tone = Literal["plain", "primary", "danger"]


class Question(NamedTuple):
    """A button's confirmation.

    It is asked again if its facts change before the answer; its text may vary.
    """

    text: str
    facts: Facts


class Caveat(str):
    """A button's result that is shown as a warning, because something is still in the way."""


Confirm = str | Callable[[Any], str | Question]


@dataclass(frozen=True)
class Button:
    name: str
    label: str
    permission: str
    when: Callable[[Any], object] | None
    confirm: Confirm
    warn: Callable[[Any], Question | None] | None
    form: Callable[..., forms.BaseForm] | None
    initial: Callable[[Any], dict[str, Any]] | None
    tone: Tone
    on_page: bool
    in_rows: bool
    in_bulk: bool

    @property
    def asks_first(self) -> bool:
        return bool(self.confirm or self.form)

    def suits(self, subject: Any) -> bool:
        return self.when is None or bool(self.when(subject))

    def question(self, subject: Any) -> Question:
        if not callable(self.confirm):
            return Question(self.confirm, {})
        asked = self.confirm(subject)
        if isinstance(asked, Question):
            return asked
        return Question(asked, {"The question": " ".join(strip_tags(asked).split())})


def unless_refused(check: Callable[[Any], object]) -> Callable[[Any], bool]:
    """Make a button's `when` from its action's own check, so that the two cannot disagree."""

    def passes(subject: Any) -> bool:
        try:
            check(subject)
        except Refusal:
            return False
        return True

    return passes


def button(
    label: str,
    *,
    permission: str,
    when: Callable[[Any], object] | None = None,
    confirm: Confirm = "",
    warn: Callable[[Any], Question | None] | None = None,
    form: Callable[..., forms.BaseForm] | None = None,
    initial: Callable[[Any], dict[str, Any]] | None = None,
    tone: Tone = "plain",
    on_page: bool = True,
    in_rows: bool = False,
    in_bulk: bool = False,
) -> Callable[[Method], Method]:
    """Make a button of a method `(request, subject, **cleaned_data)` of an `Admin`.

    The method runs only on a POST by someone who has `permission`. It returns a sentence, which
    is shown and recorded, or a response of its own, and may raise a `Refusal`. `when` only hides
    the button: the page may be stale, so the method must refuse for itself. `confirm` and `form`
    put a page before it. The method then runs with the subject locked, and only if the question
    and the form's `initial` are still as they were shown, and nobody has pressed it since. `warn`
    puts a page before it only when it returns a question. `in_rows` repeats the button in each row
    of the list, and `in_bulk` adds it to the list's actions.
    """

    def declare(method: Method) -> Method:
        declared = Button(
            name=method.__name__,
            label=label,
            permission=permission,
            when=when,
            confirm=confirm,
            warn=warn,
            form=form,
            initial=initial,
            tone=tone,
            on_page=on_page,
            in_rows=in_rows,
            in_bulk=in_bulk,
        )
        vars(method)["button"] = declared
        return method

    return declare
