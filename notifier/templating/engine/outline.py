"""Reads a source without running it, in bounded time, and tells what it uses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

import jinja2
from jinja2 import nodes

from notifier.templating.engine import amendments, cost
from notifier.templating.engine.amendments import FUNCTIONS, Token
from notifier.templating.engine.local_formats import FILTERS

MAX_TOKENS = 20_000
MAX_DEPTH = 150

_GIVEN_BY_THE_ENGINE = {"caller", "kwargs", "loop", "self", "super", "varargs"}
_LOADS = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)
_TOO_DEEP = "It nests too deeply. Shorten its longest chain of operators, filters or `elif`"

_JINJA = jinja2.Environment(
    extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"], keep_trailing_newline=True
)


@dataclass(frozen=True)
class Outline:
    # What MiniJinja is given.
    amended: str
    # Every name that it could look up. This is never too few, so rendering can rely on it.
    names: frozenset[str] = frozenset()
    # The names that it takes from outside, each with its first line. A guess, for messages.
    variables: dict[str, int] = field(default_factory=dict)
    # The fields of `user` that it reads. None if that could be any of the words in its tags.
    user_fields: frozenset[str] | None = frozenset()
    words: frozenset[str] = frozenset()
    has_local_formats: bool = False
    # The layouts that it extends, includes or imports, each with its first line.
    layouts: dict[str, int] = field(default_factory=dict)
    # See `cost.safe_data_size`.
    safe_data_size: int = 0
    # None for plain text, and for a source that cannot be read. `fault` then says why.
    tree: nodes.Template | None = None
    tokens: tuple[Token, ...] = ()
    fault: str = ""


def parse(source: str) -> Outline:
    if "{" not in source:
        return Outline(source, safe_data_size=1 << 30)
    try:
        tokens = tuple(islice(_tokens(source), MAX_TOKENS + 1))
        if len(tokens) > MAX_TOKENS:
            limit = f"Its tags may hold {MAX_TOKENS:,} words and signs"
            raise jinja2.TemplateSyntaxError(limit, tokens[-1].line)
        tree = _JINJA.parse(source)
        _check_depth(tree, MAX_DEPTH)
    except jinja2.TemplateSyntaxError as error:
        return _unread(source, f"Line {error.lineno}: {str(error.message).rstrip('.')}.")
    except RecursionError:
        return _unread(source, f"Line {_longest_line(source)}: {_TOO_DEEP}.")
    except (ValueError, SyntaxError):
        return _unread(source, f"Line {_longest_line(source)}: A number cannot be read.")
    names = frozenset(name.name for name in tree.find_all(nodes.Name))
    all_tags = list(tags(tokens))
    return Outline(
        amended=amendments.amended(source, all_tags, names),
        names=names,
        variables=_variables(tree),
        words=_words(" ".join(token.text for tag in all_tags for token in tag)),
        user_fields=_user_fields(tree),
        has_local_formats=any(
            # `map` takes the name of a filter, which could be any.
            call.name in FILTERS or call.name == "map"
            for call in tree.find_all(nodes.Filter)
        ),
        layouts={key: load.lineno for load in reversed(loads(tree)) for key in keys_of(load)},
        # The two parsers can differ on where raw text ends, and so on what is code.
        safe_data_size=0 if "endraw" in source else cost.safe_data_size(tree),
        tree=tree,
        tokens=tokens,
    )


def tags(tokens: tuple[Token, ...]) -> Iterator[tuple[Token, ...]]:
    """Yield the tokens of each `{{ }}` and `{% %}`, with its braces."""
    first = 0
    for index, token in enumerate(tokens):
        if token.kind in ("variable_begin", "block_begin"):
            first = index
        elif token.kind in ("variable_end", "block_end"):
            yield tokens[first : index + 1]


def loads(tree: nodes.Template) -> list[nodes.Node]:
    """Return a template's `extends`, `include` and `import` statements."""
    return list(tree.find_all(_LOADS))


def keys_of(load: nodes.Node) -> list[str]:
    """Return the layouts that such a statement names, as far as they are written out."""
    named = next(load.iter_child_nodes())
    choices = named.items if isinstance(named, nodes.List) else [named]
    return [c.value for c in choices if isinstance(c, nodes.Const) and isinstance(c.value, str)]


def _unread(source: str, fault: str) -> Outline:
    """Return the outline of a source that Jinja2 cannot parse. MiniJinja may still render it."""
    words = _words(source)
    return Outline(
        amendments.amended(source, (), words),
        names=words,
        user_fields=None,
        words=words,
        has_local_formats=True,
        fault=fault,
    )


def _tokens(source: str) -> Iterator[Token]:
    # Jinja2 would shorten \r\n, and it drops the spaces beside a `-`.
    source, position = source.replace("\r", " "), 0
    for line, kind, text in _JINJA.lex(source):
        start = source.index(text, position)
        position = start + len(text)
        if kind != "whitespace":
            yield Token(line, kind, text, start)


def _check_depth(node: nodes.Node, left: int) -> None:
    # MiniJinja nests each `elif` in the one before.
    left -= 1 + len(getattr(node, "elif_", ()))
    if left < 0:
        raise jinja2.TemplateSyntaxError(_TOO_DEEP, node.lineno or 1)
    for child in node.iter_child_nodes():
        _check_depth(child, left)


def _variables(tree: nodes.Template) -> dict[str, int]:
    names = list(tree.find_all(nodes.Name))
    own = {name.name for name in names if name.ctx != "load"} | _GIVEN_BY_THE_ENGINE
    own |= {macro.name for macro in tree.find_all(nodes.Macro)}
    own |= {load.target for load in tree.find_all(nodes.Import)}
    for load in tree.find_all(nodes.FromImport):
        own |= {name if isinstance(name, str) else name[1] for name in load.names}
    own |= FUNCTIONS & {getattr(call.node, "name", "") for call in tree.find_all(nodes.Call)}
    return {name.name: name.lineno for name in reversed(names) if name.name not in own}


def _user_fields(tree: nodes.Template) -> frozenset[str] | None:
    read = [n.attr for n in tree.find_all(nodes.Getattr) if getattr(n.node, "name", "") == "user"]
    uses = sum(name.name == "user" for name in tree.find_all(nodes.Name))
    return frozenset(read) if len(read) == uses and "get" not in read else None


def _words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"[^\W\d]\w*", text))


def _longest_line(source: str) -> int:
    lengths = list(map(len, source.split("\n")))
    return 1 + lengths.index(max(lengths))
