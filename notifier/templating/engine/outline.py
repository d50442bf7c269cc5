"""Parses a source, in bounded time, and tells what it uses."""

from dataclasses import dataclass, field
from itertools import islice

import jinja2
from jinja2 import nodes

from notifier.templating.engine import filters, local_formats

MAX_TOKENS = 20_000
MAX_DEPTH = 150
# Jinja2 compiles a list of all variables into each block, include and import.
_MAX_PASSED_VARIABLES = 20_000
TOO_DEEP = "It nests too deeply. Shorten its longest chain of operators, filters or `elif`"
LOADS = (nodes.Extends, nodes.Include, nodes.Import, nodes.FromImport)

_GIVEN_BY_THE_ENGINE = {"caller", "kwargs", "loop", "self", "super", "varargs"}
# Jinja2 would drop the \r of a line break. It keeps this character, and takes it for a space too.
_RETURN = "\x1e"
_JINJA = jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])


@dataclass(frozen=True)
class Outline:
    # None for a source that cannot be read. `fault` then says why.
    tree: nodes.Template | None
    fault: str = ""
    # Every name that it could look up.
    names: frozenset[str] = frozenset()
    # The names that it takes from outside, each with its first line.
    variables: dict[str, int] = field(default_factory=dict)
    # The variables and macros that it sets outside any statement.
    exports: tuple[str, ...] = ()
    # The fields that it may read of `user`, and perhaps other words.
    user_fields: frozenset[str] = frozenset()
    has_local_formats: bool = False
    # The layouts that it extends, includes or imports, each with its first line.
    layouts: dict[str, int] = field(default_factory=dict)
    # The text of each comment, with its line.
    comments: tuple[tuple[int, str], ...] = ()


def parse(source: str) -> Outline:
    source = source.replace("\r", _RETURN).removesuffix(f"{_RETURN}\n")
    try:
        tokens = list(islice((t for t in _JINJA.lex(source) if t[1] != "whitespace"), MAX_TOKENS))
        if len(tokens) == MAX_TOKENS:
            limit = f"Its tags may hold {MAX_TOKENS:,} words and signs"
            raise jinja2.TemplateSyntaxError(limit, tokens[-1][0])
        tree = _JINJA.parse(source)
        _check_depth(tree, MAX_DEPTH)
    except jinja2.TemplateSyntaxError as error:
        return Outline(None, f"Line {error.lineno}: {str(error.message).rstrip('.')}.")
    except (RecursionError, ValueError, SyntaxError) as error:
        lengths = list(map(len, source.split("\n")))
        cause = TOO_DEEP if isinstance(error, RecursionError) else "A number cannot be read"
        return Outline(None, f"Line {1 + lengths.index(max(lengths))}: {cause}.")
    for data in tree.find_all(nodes.TemplateData):
        data.data = data.data.replace(_RETURN, "\r")
    names = frozenset(name.name for name in tree.find_all(nodes.Name))
    if len(names) * len(list(tree.find_all((nodes.Block, *LOADS)))) > _MAX_PASSED_VARIABLES:
        return Outline(None, "Line 1: It has too many variables for so many blocks and layouts.")
    return Outline(
        tree,
        names=names,
        variables=_variables(tree),
        exports=tuple(filter(None, map(_exported_name, tree.body))),
        user_fields=_user_fields(tree),
        has_local_formats=any(
            # `map` takes the name of a filter, which could be any.
            call.name in local_formats.FILTERS or call.name == "map"
            for call in tree.find_all(nodes.Filter)
        ),
        layouts={k: load.lineno for load in [*tree.find_all(LOADS)][::-1] for k in keys_of(load)},
        comments=tuple((line, text) for line, kind, text in tokens if kind == "comment"),
    )


def keys_of(load: nodes.Node) -> list[str]:
    """Return the layouts that an `extends`, `include` or `import` names in quotes."""
    named = next(load.iter_child_nodes())
    choices = named.items if isinstance(named, nodes.List) else [named]
    return [c.value for c in choices if isinstance(c, nodes.Const) and isinstance(c.value, str)]


def _check_depth(node: nodes.Node, left: int) -> None:
    # Python nests each `elif` in the one before.
    left -= 1 + len(getattr(node, "elif_", ()))
    if left < 0:
        raise jinja2.TemplateSyntaxError(TOO_DEEP, node.lineno or 1)
    for child in node.iter_child_nodes():
        _check_depth(child, left)


def _variables(tree: nodes.Template) -> dict[str, int]:
    names = list(tree.find_all(nodes.Name))
    own = {name.name for name in names if name.ctx != "load"} | _GIVEN_BY_THE_ENGINE
    own |= {macro.name for macro in tree.find_all(nodes.Macro)}
    own |= {load.target for load in tree.find_all(nodes.Import)}
    for load in tree.find_all(nodes.FromImport):
        own |= {name if isinstance(name, str) else name[1] for name in load.names}
    called = {getattr(call.node, "name", "") for call in tree.find_all(nodes.Call)}
    own |= called & filters.FUNCTIONS.keys()
    return {name.name: name.lineno for name in reversed(names) if name.name not in own}


def _exported_name(statement: nodes.Node) -> str:
    if isinstance(statement, nodes.Assign | nodes.AssignBlock):
        return statement.target.name if isinstance(statement.target, nodes.Name) else ""
    return statement.name if isinstance(statement, nodes.Macro) else ""


def _user_fields(tree: nodes.Template) -> frozenset[str]:
    fields = list(tree.find_all(nodes.Getattr))
    read = [n.attr for n in fields if getattr(n.node, "name", "") == "user"]
    if "get" not in read and len(read) == sum(n.name == "user" for n in tree.find_all(nodes.Name)):
        return frozenset(read)
    # `user` is passed on or indexed, so any word could name a field of it.
    return frozenset([*(n.attr for n in fields), *(n.value for n in tree.find_all(nodes.Const))])
