"""Turns a template's Markdown into a mail's HTML.

The template runs first, with a placeholder for each value that it prints. So loops can make lists
and tables, no value is ever read as Markdown, and most people share one conversion.
"""

import re
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache, wraps
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markupsafe import Markup, escape

from notifier.templating.engine.budget import STEP, check_size, spend
from notifier.templating.engine.values import checked, text

MAX_CHARACTERS = 200_000

# Unicode reserves these characters for a program's own use. The last one marks running text.
_PLACEHOLDER = re.compile("\ufdd0([0-9]{1,7})([\ufdd1\ufdd2])")
_STATEMENT_LINE = re.compile(r"^[ \t]*(\{%(?:(?!%\}).)*)(?<![-+])%\}[ \t]*\r?\n", re.MULTILINE)
# The values that the running template has printed.
PRINTED: ContextVar[list[str]] = ContextVar("printed")

# Inline, so that they hold in any layout. A layout restyles them with `!important`.
_BUTTON_STYLE = (
    "display:inline-block;padding:12px 24px;border-radius:6px;"
    "background:#1d4ed8;color:#ffffff;font-weight:600;text-decoration:none"
)
_IMAGE_STYLE = "max-width:100%;height:auto;border:0"


def without_statement_lines(source: str) -> str:
    """Make a line that has only a `{% %}` print nothing, or it would end a table or a list."""
    # The line break moves into the tag, so that faults keep their line numbers.
    return _STATEMENT_LINE.sub(r"\1\n%}", source)


class Source(str):
    """Markdown that a macro or a block of the template has made."""


@jinja2.pass_eval_context
def hold_back(context: object, value: Any) -> str:
    """Keep a printed value for later, and return its placeholder."""
    if isinstance(value, Source):
        return value
    (printed := PRINTED.get()).append(_filled_in(checked(text(value))))
    return f"\ufdd0{len(printed) - 1}\ufdd1"


def on_plain_text(filter: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a filter so that it sees a macro's or a block's text, and not its placeholders."""

    @wraps(filter)
    def call(*args: Any, **kwargs: Any) -> Any:
        return filter(*(_filled_in(str(a)) if type(a) is Source else a for a in args), **kwargs)

    return call


def _filled_in(value: str) -> str:
    return type(value)(_PLACEHOLDER.sub(lambda found: checked(_value(found)), value))


def to_html(source: str) -> str:
    def fill(found: re.Match[str]) -> str:
        value = _value(found)
        keeps_lines = found[2] == "\ufdd2" and not isinstance(value, Markup)
        return checked(str(escape(value)).replace("\n", "<br>\n" if keeps_lines else "\n"))

    return checked(_PLACEHOLDER.sub(fill, _converted(source)))


def _value(found: re.Match[str]) -> str:
    return next(iter(PRINTED.get()[int(found[1]) : int(found[1]) + 1]), found[0])


@lru_cache(maxsize=64)
def _converted(source: str) -> str:
    check_size(len(source), MAX_CHARACTERS)
    return _MARKDOWN.render(source)


def _style_for_mail(state: StateCore) -> None:
    """Style images, and make a button of each link that is alone in its paragraph."""
    for opening, inline in zip(state.tokens, state.tokens[1:], strict=False):
        pieces = [piece for piece in inline.children or () if piece.type != "text" or piece.content]
        kinds = [piece.type for piece in pieces]
        is_paragraph = opening.type == "paragraph_open" and opening.level == 0
        if is_paragraph and kinds == ["link_open", "text", "link_close"] and not pieces[0].markup:
            pieces[0].attrs |= {"class": "button", "style": _BUTTON_STYLE}
        for piece in pieces:
            if piece.type == "image":
                piece.attrs["style"] = _IMAGE_STYLE
            elif piece.type == "text":
                piece.content = piece.content.replace("\ufdd1", "\ufdd2")


def _pay(*_: Any) -> bool:
    """A rule that matches nothing. It runs at each step of the parser, and charges the budget."""
    return not spend(STEP)


_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable("code")
# Encoding a link would garble the placeholders in it.
_MARKDOWN.normalizeLink = _MARKDOWN.normalizeLinkText = lambda url: url  # type: ignore[assignment, method-assign]
_MARKDOWN.block.ruler.before("table", "pay", _pay)
_MARKDOWN.inline.ruler.before("text", "pay", _pay)
_MARKDOWN.core.ruler.push("mail", _style_for_mail)
# The parser indexes its rules at first use, and two threads must not do that at once.
for _parser in (_MARKDOWN.core, _MARKDOWN.block, _MARKDOWN.inline):
    _parser.ruler.getRules()
_MARKDOWN.inline.ruler2.getRules()
