"""Finds, before a template is saved or previewed, whatever could never render as it was meant."""

import inspect
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from jinja2 import nodes

from notifier import channels
from notifier.channels.spec import Format
from notifier.templating.engine import budget, filters, local_formats, outline, sandbox
from notifier.templating.engine.faults import BadValue, Broken, Runaway, TemplateFault
from notifier.templating.engine.outline import Outline
from notifier.templating.rendering import MAX_LAYOUTS, RESERVED_VARIABLES, CompiledTemplate, sources

MAX_STRINGS = 500
MAX_CHARACTERS = 800_000

_ASKS_IF_GIVEN = {"default", "d", "defined", "undefined", "none"}
_COMMENT_CURE = "`{#` starts a comment. If it is meant as text, as in CSS, write `{ #`"
_RULE_OF_CSS = re.compile(r"[\w-][^{}]*\{(?![{%])")
_EXAMPLES = {"money": 'value | money("INR")', "plural": 'n | plural(one="day", other="days")'}
# Letters of other tools' date patterns, which CLDR reads as something else.
_DATE_SLIPS = {
    r"D": "`D` is the day of the year. Write `d` or `dd` for the day of the month",
    r"^[^w]*Y[^w]*$": "`Y` is the year that the week belongs to. Write `yyyy` for the year",
    r"A": "`A` is the milliseconds of the day. Write `a` for AM or PM",
    r"[Hh]:M": "`M` is the month. Write `mm` for the minutes",
    r"[dy]\W*m|^\W*m+\W*[dy]|E\W*m": "`m` is the minute. Write `MM` or `MMM` for the month",
}

# A line, and what is wrong there.
Finding = tuple[int, str]


class Variables(NamedTuple):
    """The variables that an app gives the templates of a type that it sends."""

    names: frozenset[str]
    # Callers may add keys of their own, or may not.
    with_data: bool
    # What to do about a name that is not among them, if `with_data`.
    cure: str = 'A key of its data needs a default: {} | default("…")'


def check_length(parts: Mapping[str, Any]) -> None:
    """Refuse parts that are too long together, which bounds the time to read a template."""
    strings = [source for part, given in parts.items() for _, source in sources(part, given)]
    if len(strings) > MAX_STRINGS or sum(map(len, strings)) > MAX_CHARACTERS:
        raise Broken(f"May hold {MAX_STRINGS} strings, with {MAX_CHARACTERS:,} characters in all.")


def check(
    template: CompiledTemplate, known: Variables | None = None, *, is_mandatory: bool = False
) -> None:
    """Check a template, and raise a `TemplateFault` that names the part and the line."""
    own, borrowed = template.outlines()
    everything = borrowed | own
    _start_trial(template)
    _check_body_layout(template.body_layout, own, borrowed)
    for name, source in everything.items():
        if fault := _first_fault(source, name, everything):
            raise _located(fault, name, own)
    absent = _absent_variables(everything, known, is_mandatory)
    for name, source in everything.items():
        for variable in sorted(absent.keys() & source.variables.keys()):
            raise _located(f"Line {source.variables[variable]}: {absent[variable]}.", name, own)
    _check_parts(template)
    _try_out(template, own, is_message=True)


def _start_trial(template: CompiledTemplate) -> None:
    budget.start()
    local_formats.READER.set(local_formats.Reader(template.locale, "UTC"))


def _check_body_layout(
    key: str, own: Mapping[str, Outline], layouts: Mapping[str, Outline]
) -> None:
    """Check the layout that a mail's `layout` part names, or that its Markdown gets."""
    if not key:
        return
    if key not in layouts:
        raise Broken(f"There is no layout `{key}`.", part="layout")
    if not layouts[key].fault and "content" not in _blocks([key], layouts):
        raise Broken(f"The layout {key} has no block `content`.", part="layout")
    for name, source in own.items():
        if source.tree and (extends := source.tree.find(nodes.Extends)) and name != "text":
            cure = "Name the layout in the part `layout`, and leave out `extends`"
            raise Broken(f"Line {extends.lineno}: {cure}.", part=name)


def _check_parts(template: CompiledTemplate) -> None:
    for part in channels.spec_for(template.channel).parts:
        try:
            if part.name in template.parts:
                part.check(template.parts[part.name])
        except ValueError as error:
            raise Broken(f"The {part.name} {error}.", part=part.name) from None


def check_layout(key: str, template: CompiledTemplate) -> None:
    """Check a layout, given a `template` that only includes it."""
    _, borrowed = template.outlines()
    _start_trial(template)
    for name, layout in borrowed.items():
        if fault := _first_fault(layout, name, borrowed):
            raise _located(fault, name, {key: layout})
    try:
        _try_out(template, {key: borrowed[key]}, is_message=False)
    except TemplateFault as fault:
        raise Broken(re.sub(rf" of the (layout )?{re.escape(key)}\b", "", str(fault))) from None


def needed_variables(outlines: Mapping[str, Outline]) -> set[str]:
    """Return the variables that templates use without a default, and without testing for them."""
    optional = _names_set(outlines)
    for tree in filter(None, (source.tree for source in outlines.values())):
        for node in tree.find_all((nodes.Filter, nodes.Test)):
            if node.name in _ASKS_IF_GIVEN and isinstance(node.node, nodes.Name):
                optional.add(node.node.name)
    return {name for source in outlines.values() for name in source.variables} - optional


def needed_user_fields(outlines: Mapping[str, Outline]) -> set[str]:
    """Return the fields of `user` that templates use with no default and no test for them."""
    used, optional = set(), set()
    for tree in filter(None, (source.tree for source in outlines.values())):
        used |= {_user_field(node) for node in tree.find_all((nodes.Getattr, nodes.Getitem))}
        optional |= {_user_field(node) for node in _asked_about(tree)}
    return used - optional - {""}


def _asked_about(tree: nodes.Template) -> Iterator[nodes.Node | None]:
    for node in tree.find_all(nodes.Node):
        if isinstance(node, nodes.Filter | nodes.Test) and node.name in _ASKS_IF_GIVEN:
            yield node.node
        elif isinstance(node, nodes.If | nodes.CondExpr):
            yield node.test
        elif isinstance(node, nodes.And | nodes.Or | nodes.Not):
            yield from node.iter_child_nodes()
        elif isinstance(node, nodes.Call):
            # A method, as in `user.get("name")`.
            yield node.node


def _user_field(node: nodes.Node | None) -> str:
    match node:
        case nodes.Getattr(node=nodes.Name(name="user"), attr=field):
            return field
        case nodes.Getitem(node=nodes.Name(name="user"), arg=nodes.Const(value=field)):
            return str(field)
    return ""


def _names_set(outlines: Mapping[str, Outline]) -> set[str]:
    """Return the names that templates set themselves, as one may do for its layout."""
    if not any(source.layouts for source in outlines.values()):
        return set()
    return {name for source in outlines.values() for name in source.names - source.variables.keys()}


def _absent_variables(
    outlines: Mapping[str, Outline], known: Variables | None, is_mandatory: bool
) -> dict[str, str]:
    """Return the variables that templates use and the type does not give, each with its message."""
    needed, absent = needed_variables(outlines), {}
    if known:
        used = {name for source in outlines.values() for name in source.variables}
        suspects = needed if known.with_data else used - _names_set(outlines)
        absent = {n: _unknown(n, known) for n in suspects - known.names - RESERVED_VARIABLES}
    if is_mandatory and "unsubscribe_url" in needed:
        absent["unsubscribe_url"] = (
            "A mandatory type has no `unsubscribe_url`. Put it under "
            "{% if unsubscribe_url is defined %}"
        )
    return absent


def _unknown(variable: str, known: Variables) -> str:
    names = ", ".join(sorted(known.names | RESERVED_VARIABLES))
    cure = f". {known.cure.format(variable)}" * known.with_data
    return f"This type has no variable `{variable}`. It has {names}{cure}"


def _located(fault: str, name: str, own: Mapping[str, Outline]) -> Broken:
    if name in own:
        return Broken(fault, part=name)
    part = next((part for part, source in own.items() if source.layouts), "layout")
    return Broken(fault.replace(":", f" of the layout {name}:", 1), part=part)


def _first_fault(source: Outline, name: str, others: Mapping[str, Outline]) -> str:
    if "end of comment" in source.fault:
        return f"{source.fault} {_COMMENT_CURE}."
    if source.tree is None:
        return source.fault
    findings = [
        *_swallowed_text(source),
        *_wrong_calls(source.tree),
        *_unknown_functions(source, others),
        *_endless_macros(source.tree),
        *_bad_loads(source.tree, name, others),
        *_unshown_text(source.tree, others),
    ]
    return "Line {}: {}.".format(*min(findings)) if findings else ""


def _swallowed_text(source: Outline) -> Iterator[Finding]:
    for line, text in source.comments:
        if "{#" in text or _RULE_OF_CSS.match(text):
            yield line, _COMMENT_CURE


def _wrong_calls(tree: nodes.Template) -> Iterator[Finding]:
    """Find the filters and tests that do not exist, or that could never take their arguments."""
    calls: Iterator[nodes.Filter | nodes.Test] = tree.find_all((nodes.Filter, nodes.Test))
    for call in calls:
        kind = "test" if isinstance(call, nodes.Test) else "filter"
        named = [(kind, call.name)]
        # As in `map("upper")` and `select("odd")`.
        at = {"map": 0, "select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}.get(call.name)
        if at is not None and isinstance(inner := next(iter(call.args[at:]), None), nodes.Const):
            named.append(("filter" if call.name == "map" else "test", inner.value))
        known = {"filter": filters.FILTERS, "test": filters.TESTS}
        if unknown := [f"There is no {k} `{name}`" for k, name in named if name not in known[k]]:
            yield call.lineno, unknown[0]
        elif fault := _wrong_arguments(call, kind, known[kind][call.name]):
            yield call.lineno, fault


def _wrong_arguments(call: nodes.Filter | nodes.Test, kind: str, function: Any) -> str:
    if call.dyn_args or call.dyn_kwargs:
        return ""
    keywords: dict[str, Any] = {str(keyword.key): keyword.value for keyword in call.kwargs}
    before = [0] * (1 + hasattr(function, "jinja_pass_arg"))
    try:
        inspect.signature(function).bind(*before, *call.args, **keywords)
    except TypeError:
        example = f". Write it as in `{_EXAMPLES[call.name]}`" if call.name in _EXAMPLES else ""
        return f"The {kind} `{call.name}` does not take these arguments{example}"
    given: list[Any] = [*call.args, *keywords.values()]
    if call.name not in local_formats.FILTERS or not all(type(a) is nodes.Const for a in given):
        return ""
    constants = [argument.value for argument in given]
    try:
        by_name = {name: argument.value for name, argument in keywords.items()}
        sample = "" if call.name == "to_sentence" else 0
        local_formats.FILTERS[call.name](sample, *constants[: len(call.args)], **by_name)
    except BadValue as error:
        return str(error)
    if call.name in ("date", "time", "datetime") and not {*constants} <= {*local_formats.STYLES}:
        letters = re.sub("'.*?'", "", constants[0])
        return ". ".join(advice for sign, advice in _DATE_SLIPS.items() if re.search(sign, letters))
    return ""


def _unknown_functions(source: Outline, others: Mapping[str, Outline]) -> Iterator[Finding]:
    # Data holds no functions, so only a macro of a layout could be meant.
    unknown = source.variables.keys() - _names_set(others) - _macros(others)
    for call in source.tree.find_all(nodes.Call) if source.tree else ():
        if isinstance(call.node, nodes.Name) and call.node.name in unknown:
            yield call.lineno, f"There is no function `{call.node.name}`"


def _macros(outlines: Mapping[str, Outline]) -> set[str]:
    trees = filter(None, (source.tree for source in outlines.values()))
    return {macro.name for tree in trees for macro in tree.find_all(nodes.Macro)}


def _endless_macros(tree: nodes.Template) -> Iterator[Finding]:
    for macro in tree.find_all(nodes.Macro):
        outputs = (node for node in macro.body if isinstance(node, nodes.Output))
        for piece in (piece for output in outputs for piece in output.nodes):
            if isinstance(piece, nodes.Call) and piece.node == nodes.Name(macro.name, "load"):
                yield piece.lineno, f"The macro `{macro.name}` calls itself without end"


def _bad_loads(tree: nodes.Template, name: str, others: Mapping[str, Outline]) -> Iterator[Finding]:
    for load in tree.find_all(outline.LOADS):
        keys = outline.keys_of(load)
        if not keys:
            yield load.lineno, 'Name the layout in quotes, as in {% extends "brand" %}'
        elif name in _reached_from(keys, others):
            yield load.lineno, f"`{name}` ends up using itself"
        elif others.keys().isdisjoint(keys) and not getattr(load, "ignore_missing", False):
            limit = f", or over {MAX_LAYOUTS} are in use" * (len(others) >= MAX_LAYOUTS)
            yield load.lineno, f"There is no layout `{keys[0]}`{limit}"


def _reached_from(keys: list[str], others: Mapping[str, Outline]) -> list[str]:
    reached = list(keys)
    for key in reached:
        reached += others[key].layouts.keys() - set(reached) if key in others else ()
    return reached


def _blocks(keys: list[str], others: Mapping[str, Outline]) -> set[str]:
    trees = filter(None, (others[key].tree for key in _reached_from(keys, others) if key in others))
    return {block.name for tree in trees for block in tree.find_all(nodes.Block)}


def _unshown_text(tree: nodes.Template, others: Mapping[str, Outline]) -> Iterator[Finding]:
    """Find text that is never shown, as a template that extends a layout shows only blocks."""
    extends = next((node for node in tree.body if isinstance(node, nodes.Extends)), None)
    parents = _reached_from(outline.keys_of(extends), others) if extends else []
    if not extends or not parents or parents[0] not in others:
        return
    blocks = _blocks(parents, others)
    for node in tree.body[tree.body.index(extends) :]:
        if isinstance(node, nodes.Block) and node.name not in blocks:
            yield node.lineno, f"The layout {parents[0]} has no block `{node.name}`"
        for piece in node.nodes if isinstance(node, nodes.Output) else ():
            if not isinstance(piece, nodes.TemplateData) or piece.data.strip():
                yield piece.lineno, "After `extends`, text outside a block is never shown"


def _try_out(template: CompiledTemplate, own: Mapping[str, Outline], *, is_message: bool) -> None:
    """Render a template with made-up data, and then each tag that needs none, in any branch."""
    anything: dict[str, Any] = dict.fromkeys(template.variables, "1") | {"user": {}}
    try:
        template.render(anything, derive_text=False)
    except (Broken, Runaway):
        raise
    except TemplateFault as fault:
        # The data may be at fault, unless none is used there.
        at_fault = [own[fault.part]] if fault.part in own else own.values()
        uses_data = any(source.names or source.layouts for source in at_fault)
        if is_message and not uses_data and fault.part != "layout":
            raise
    _start_trial(template)
    for name, source in own.items():
        if tags := _tags_without_data(source):
            trial = sandbox.compile_tree(nodes.Template(tags), f"the {name}", Format.TEXT)
            sandbox.run(trial, dict(filters.FUNCTIONS), name, {})


def _tags_without_data(source: Outline) -> list[nodes.Output]:
    """Return the `{{ }}` tags that need no data."""
    names = source.names - (filters.FUNCTIONS.keys() - source.variables.keys())
    return [
        nodes.Output([tag], lineno=tag.lineno)
        for output in (source.tree.find_all(nodes.Output) if source.tree else ())
        for tag in output.nodes
        if not isinstance(tag, nodes.TemplateData | nodes.Name)
        and names.isdisjoint(name.name for name in tag.find_all(nodes.Name))
    ]
