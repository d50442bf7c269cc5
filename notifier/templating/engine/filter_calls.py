"""Finds the filters and tests that do not exist, or that could never take their arguments."""

import inspect
from collections.abc import Iterator
from functools import lru_cache

import minijinja
from jinja2 import nodes

from notifier.templating.engine import date_patterns, local_formats, running
from notifier.templating.engine.local_formats import Unformattable


def faults(tree: nodes.Template) -> Iterator[tuple[int, str]]:
    """Yield each wrong call of a filter or test, with its line."""
    calls: list[nodes.Filter | nodes.Test] = [
        *tree.find_all(nodes.Filter),
        *tree.find_all(nodes.Test),
    ]
    for call in calls:
        is_test = isinstance(call, nodes.Test)
        if not is_test and call.name in local_formats.FILTERS:
            fault = _fault_of_format(call)
        else:
            counted = None if call.dyn_args or call.dyn_kwargs else len(call.args)
            keywords = tuple(keyword.key for keyword in call.kwargs)
            fault = _fault_of_builtin(call.name, is_test, counted, keywords)
        if not fault and (named := _named_by_argument(call)):
            fault = _fault_of_builtin(*named, None, ())
        if fault:
            yield call.lineno, fault


def _named_by_argument(call: nodes.Filter | nodes.Test) -> tuple[str, bool] | None:
    """Return the name in `map("upper")` or `select("odd")`, and whether it is a test."""
    place = {"map": 0, "select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}.get(call.name)
    if place is not None and isinstance(named := next(iter(call.args[place:]), None), nodes.Const):
        return str(named.value), call.name != "map"
    return None


@lru_cache(maxsize=1024)
def _fault_of_builtin(
    name: str, is_test: bool, arguments: int | None, keywords: tuple[str, ...]
) -> str:
    """Return what is wrong with a built-in's call, by trying it in MiniJinja with small values."""
    environment, kind = running.new_environment("strict"), "test" if is_test else "filter"
    if not environment.eval_expr(f"name is {kind}", name=name):
        return f"There is no {kind} `{name}`"
    if arguments is None or name == "format":
        return ""
    cure = ". Name them, as in truncate(length=10)" * (name == "truncate")
    refusal = f"The {kind} `{name}` does not take these arguments{cure}"
    given = ", ".join(["1"] * arguments + [f"{keyword}=1" for keyword in keywords])
    try:
        environment.eval_expr(f"'1' {'is' if is_test else '|'} {name}({given})")
    except minijinja.TemplateError as error:
        if error.kind in ("TooManyArguments", "MissingArgument"):
            return refusal
    except TypeError:
        return refusal
    return ""


def _fault_of_format(call: nodes.Filter | nodes.Test) -> str:
    function = local_formats.FILTERS[call.name]
    keywords = {str(keyword.key): keyword.value for keyword in call.kwargs}
    if call.dyn_args or call.dyn_kwargs:
        return ""
    try:
        _, *given = inspect.signature(function).bind(0, *call.args, **keywords).arguments.values()
    except TypeError:
        example = '("INR")' if call.name == "money" else ""
        return f"Write this filter as in `value | {call.name}{example}`"
    try:
        if all(isinstance(argument, nodes.Const) for argument in given):
            local_formats.READER.set(local_formats.ANYONE)
            function(0, *(argument.value for argument in given))
    except Unformattable as error:
        return str(error)
    if call.name in ("date", "time", "datetime") and given and isinstance(given[0], nodes.Const):
        return date_patterns.slip(given[0].value)
    return ""
