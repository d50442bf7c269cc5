"""Compiles and runs templates, so that every operation in them goes through `values.py`."""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from functools import lru_cache, partial
from traceback import walk_tb
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.environment import TemplateModule
from jinja2.runtime import Context, LoopContext, TemplateReference
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Cycler, Namespace
from jinja2.visitor import NodeTransformer
from markupsafe import escape

from notifier.channels.spec import Format
from notifier.templating.engine import filters, markdown, outline, values
from notifier.templating.engine.budget import STEP, check_size, spend
from notifier.templating.engine.faults import BadValue, Broken, Runaway, TemplateFault
from notifier.templating.engine.values import Missing, checked, given, text

# All that templates may read of Jinja2's own objects, besides what they have defined themselves.
_ATTRIBUTES = {
    Cycler: {"current", "next", "reset"},
    LoopContext: {
        *("changed", "cycle", "depth", "depth0", "first", "index", "index0", "last", "length"),
        *("nextitem", "previtem", "revindex", "revindex0"),
    },
}
# Each layout's key, with each name that it sets.
Exports = tuple[tuple[str, str], ...]
# What the running template may extend, include or import.
_LOADABLE: ContextVar[Mapping[str, jinja2.Template]] = ContextVar("loadable")


def _field(value: Any, key: Any, name: str = "") -> Any:
    if type(value) is values.Object and key in value:
        return value[key]
    if key in _ATTRIBUTES.get(type(value), ()):
        return getattr(value, key)
    if isinstance(value, Namespace | TemplateModule) and not key.startswith("_"):
        return getattr(value, key, Missing(name=name))
    return value[key] if isinstance(value, TemplateReference) else filters.field(value, key, name)


def _method(value: Any, key: str, name: str) -> Any:
    for kind, methods in filters.METHODS.items():
        if isinstance(value, kind):
            if key not in methods:
                raise BadValue(f"there is no method `{key}`")
            return partial(methods[key], value)
    return _field(value, key, name)


def _slice(value: Any, *limits: Any) -> Any:
    whole: Any = str(value) if isinstance(value, str) else given(value)
    start, stop, step = (at if at is None else values.number(at) for at in limits)
    return checked(whole[start:stop:step])


def _concat(pieces: Iterable[str]) -> str:
    pieces = list(pieces)
    if (length := sum(map(len, pieces))) > STEP:
        check_size(length)
        spend(STEP, length)
    return "".join(pieces)


@jinja2.pass_eval_context
def _print(context: nodes.EvalContext, value: Any) -> str:
    printed = value if type(value) is str else text(value)
    if context.autoescape:
        printed = escape(printed)
    # The body that prints a short text has paid for it already.
    if len(printed) > STEP:
        spend(STEP, len(printed))
    return printed


class _Loader(jinja2.BaseLoader):
    def load(self, environment: Any, name: str, globals: Any = None) -> jinja2.Template:
        if name not in _LOADABLE.get({}):
            raise jinja2.TemplateNotFound(name)
        # Each run of a layout pays for the length of its code.
        spend(STEP + len((template := _LOADABLE.get()[name]).root_render_func.__code__.co_code))
        return template


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(ImmutableSandboxedEnvironment.default_binop_table)
    intercepted_unops = frozenset(ImmutableSandboxedEnvironment.default_unop_table)

    def __init__(self, format: Format) -> None:
        is_markdown = format == Format.MARKDOWN
        # The optimizer would run filters while it compiles, outside any budget.
        super().__init__(
            autoescape=format == Format.HTML,
            finalize=markdown.hold_back if is_markdown else _print,
            undefined=Missing,
            loader=_Loader(),
            cache_size=0,
            optimized=False,
        )
        self.concat = (lambda p: markdown.Source(_concat(p))) if is_markdown else _concat  # type: ignore[method-assign]
        self.globals = {}
        self.tests = {**filters.TESTS}
        usable = filters.FILTERS
        if is_markdown:
            usable = {name: markdown.on_plain_text(filter) for name, filter in usable.items()}
        # No source can name these, since a filter's name has no colon.
        self.filters = usable | {
            ":field": _field,
            ":method": _method,
            ":slice": _slice,
            ":items": values.items,
            ":checked": checked,
            ":compare": values.compare,
            ":repeat": values.repeat,
            ":print": self.finalize,
            ":spend": lambda _, work: spend(work),
            ":object": filters.FUNCTIONS["dict"],
        }

    def getitem(self, obj: Any, argument: Any) -> Any:
        spend()
        return filters.field(obj, argument)

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def call(self, context: Any, callee: Any, /, *args: Any, **kwargs: Any) -> Any:
        spend(STEP + sum(map(values.size, args)))
        return context.call(callee, *args, **kwargs)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        return values.calculate(operator, left, right)

    def call_unop(self, context: Any, operator: str, arg: Any) -> Any:
        return self.unop_table[operator](values.number(arg))


_SANDBOXES = {format: _Sandbox(format) for format in (Format.TEXT, Format.HTML, Format.MARKDOWN)}
_MARKDOWN_SANDBOX = _SANDBOXES[Format.MARKDOWN]


def _filter(name: str, value: Any, *args: Any) -> nodes.Filter:
    value, *rest = (a if isinstance(a, nodes.Node) else nodes.Const(a) for a in (value, *args))
    return nodes.Filter(value, name, rest, [], None, None)


def _written(node: nodes.Node) -> str:
    """Return a path such as `items[0].name`, by which a missing value is named."""
    match node:
        case nodes.Getattr():
            return f"{_written(node.node)}.{node.attr}"
        case nodes.Getitem(arg=nodes.Const(value=key)):
            return f"{_written(node.node)}[{key!r}]"
        case nodes.Getitem():
            return f"{_written(node.node)}[...]"
    return node.name if isinstance(node, nodes.Name) else "(...)"


class _Guards(NodeTransformer):
    """Turns the syntax that Jinja2's sandbox does not intercept into calls of our filters."""

    def visit(self, node: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(node, nodes.Call) and isinstance(method := node.node, nodes.Getattr):
            node.node = _filter(":method", method.node, method.attr, _written(method))
        name = _written(node)
        guarded = self._guarded(self.generic_visit(node), name)
        return guarded.set_lineno(node.lineno or 1) if guarded is not node else node

    def _guarded(self, node: Any, name: str) -> Any:
        match node:
            case nodes.Getitem(arg=nodes.Slice() as part):
                return _filter(":slice", node.node, part.start, part.stop, part.step)
            case nodes.Getattr(attr=key) | nodes.Getitem(arg=key):
                return _filter(":field", node.node, key, name)
            case nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
                return _filter(":checked", node)
            case nodes.Concat():
                node.nodes = [_filter("string", piece) for piece in node.nodes]
                return _filter(":checked", node)
            case nodes.Compare(ops=[first, *others]):
                compared = _filter(":compare", node.expr, first.op, first.expr)
                rest = others and self._guarded(nodes.Compare(first.expr, others), name)
                return nodes.And(compared, rest) if rest else compared
            case (
                nodes.Mul(left=nodes.Const(value=str(piece)), right=times)
                | nodes.Mul(left=times, right=nodes.Const(value=str(piece)))
            ) if values.as_number(piece) is None:
                return _filter(":repeat", piece, times)
            case nodes.Keyword(key="autoescape", value=nodes.Const(value="none")):
                node.value = nodes.Const(False)
            case nodes.CondExpr(expr2=None):
                node.expr2 = nodes.Const("")
            case nodes.Call() | nodes.Filter() | nodes.Test():
                node.dyn_args = node.dyn_args and _filter("list", node.dyn_args)
                node.dyn_kwargs = node.dyn_kwargs and _filter(":object", node.dyn_kwargs)
            case nodes.FilterBlock() | nodes.AssignBlock(filter=nodes.Filter()):
                # Jinja2 would take whatever the filter returns for safe HTML.
                node.filter = _filter(":print", node.filter)
            case nodes.With(targets=[first, _, *_]):
                # Each value may use those before it.
                rest = nodes.With(node.targets[1:], node.values[1:], node.body)
                return nodes.With([first], node.values[:1], [self._guarded(rest, name)])
            case nodes.Import() | nodes.FromImport() | nodes.Include():
                node.with_context = True
            case nodes.For() | nodes.Macro() | nodes.CallBlock() | nodes.Block():
                self._charge_each_run(node)
        return node

    def _charge_each_run(self, node: Any) -> None:
        """Make a body that can run many times pay for its length whenever it does."""
        # An included layout sees `loop` only if the loop's own body names it.
        names_loop = isinstance(node, nodes.For) and node.find(nodes.Include)
        work = STEP + 10 * sum(1 for _ in node.find_all(nodes.Node))
        charge = _filter(":spend", nodes.Name("loop", "load") if names_loop else None, work)
        node.body.insert(0, nodes.ExprStmt(charge, lineno=node.lineno or 1))
        if isinstance(node, nodes.For):
            node.iter = _filter(":items", node.iter)
            node.test = node.test and nodes.And(_filter(":spend", None, work), node.test)
        elif isinstance(node, nodes.Block):
            node.scoped = True


def compile_tree(tree: nodes.Template, name: str, format: Format) -> jinja2.Template:
    """Compile a tree, which this changes, or raise `Broken`."""
    sandbox = _SANDBOXES[format]
    try:
        code = sandbox.compile(_Guards().visit(tree).set_environment(sandbox), name)
    except jinja2.TemplateSyntaxError as error:
        raise Broken(f"Line {error.lineno}: {str(error.message).rstrip('.')}.") from None
    except (SyntaxError, RecursionError, MemoryError) as error:
        cause = "`break` and `continue` need a loop" if "loop" in str(error) else outline.TOO_DEEP
        raise Broken(f"Line 1: {cause}.") from None
    return sandbox.template_class.from_code(sandbox, code, {})


@lru_cache(maxsize=256)
def compile_source(source: str, name: str, format: Format, exports: Exports) -> jinja2.Template:
    """Compile a source. `name` is what a fault calls it, such as "the body"."""
    parsed = outline.parse(
        markdown.without_statement_lines(source) if format == Format.MARKDOWN else source
    )
    if parsed.tree is None:
        raise Broken(parsed.fault)
    # What an included layout has set stays set, which Jinja2 offers only as an import.
    for holder in [parsed.tree, *parsed.tree.find_all(nodes.Stmt)]:
        body: list[Any] = getattr(holder, "body", [])
        for at, node in reversed(list(enumerate(body))):
            keys = outline.keys_of(node) if isinstance(node, nodes.Include) else []
            if names := [n for key, n in exports if key in keys and n in parsed.names]:
                body.insert(
                    at + 1, nodes.FromImport(nodes.Const(keys[0]), names, True, lineno=node.lineno)
                )
    return compile_tree(parsed.tree, name, format)


def run(
    template: jinja2.Template,
    variables: dict[str, Any],
    part: str,
    loadable: Mapping[str, jinja2.Template],
) -> str:
    """Render one part under the current budget, or raise a `TemplateFault`."""
    if loadable or _LOADABLE.get({}):
        _LOADABLE.set(loadable)
    context = Context(template.environment, variables, template.name, template.blocks)
    try:
        rendered = _concat(template.root_render_func(context))
        if template.environment is _MARKDOWN_SANDBOX:
            rendered = markdown.to_html(rendered)
    except Exception as error:
        raise _describe(error, str(template.name), part) from None
    return rendered.replace("\0", "")


def _describe(error: Exception, where: str, part: str) -> TemplateFault:
    for frame, line in walk_tb(error.__traceback__):
        if template := frame.f_globals.get("__jinja_template__"):
            where = f"line {template.get_corresponding_lineno(line)} of {template.name}"
    if isinstance(error, jinja2.UndefinedError):
        name = str(error.message)
        if " " in name and "[" not in name:
            return TemplateFault(f"{name} is missing ({where}).", part=part)
        return TemplateFault(f"`{name}` is missing ({where}).", part=part, variable=name)
    if isinstance(error, RecursionError):
        error = Runaway("it nests or calls itself too deeply")
    elif isinstance(error, jinja2.TemplateNotFound):
        error = BadValue("a layout that it uses does not exist")
    elif isinstance(error, ArithmeticError):
        error = BadValue("it divides by zero, or a number is too large")
    elif not isinstance(error, Runaway | BadValue):
        # Python's own message could quote someone's data.
        error = BadValue("a value there is of the wrong kind")
    kind = Runaway if isinstance(error, Runaway) else TemplateFault
    return kind(f"Cannot render {where}: {error}.", part=part, value=getattr(error, "value", None))
