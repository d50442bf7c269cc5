"""Finds the data with which a template is sure to be cheap, from its syntax tree.

Whatever is not listed here has no known bound, and is rendered in the helper process.
"""

import math
import re

from jinja2 import nodes

# Bytes that a render may handle at the very worst. A real one handles a few thousand.
_BUDGET = 2_000_000
_DATA_SIZES = (131_072, 32_768, 8192, 2048, 1024, 512, 256, 128)

# Their result is no larger than their children together.
_PLAIN_NODES = (
    *(nodes.Template, nodes.Output, nodes.If, nodes.Name, nodes.Getattr, nodes.Getitem),
    *(nodes.Slice, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not, nodes.CondExpr),
    *(nodes.Concat, nodes.Add, nodes.Sub, nodes.Neg, nodes.Div, nodes.FloorDiv, nodes.Mod),
    *(nodes.List, nodes.Tuple, nodes.Dict, nodes.Pair, nodes.Keyword, nodes.Test),
)
# How many times larger than its input the result of a filter or a method can be.
_GROWTH = {
    **dict.fromkeys(("abs", "bool", "count", "d", "default", "first", "float", "get", "int"), 1),
    **dict.fromkeys(("items", "keys", "last", "length", "max", "min", "pluralize", "reverse"), 1),
    **dict.fromkeys(("round", "safe", "strip", "trim", "truncate", "values"), 1),
    **dict.fromkeys(("endswith", "startswith"), 1),
    **dict.fromkeys(("capitalize", "lower", "string", "title", "upper", "urlencode"), 3),
    **dict.fromkeys(("e", "escape", "list", "sort", "split", "tojson"), 6),
    **dict.fromkeys(("date", "datetime", "money", "number", "time"), 6),
}
# Any other has no known bound once it is given an argument, as with `tojson(indent=n)`.
_HARMLESS_ARGUMENTS = {
    *("d", "default", "endswith", "get", "pluralize", "round", "sort", "split", "startswith"),
    *("strip", "trim", "truncate", "date", "datetime", "money", "number", "time"),
}


def safe_data_size(tree: nodes.Template) -> int:
    """Return the most bytes of data with which a template stays cheap, which may be 0."""
    # A variable that was set can be as large as its expression, which can use the one before.
    scale = math.prod(_weight(assign.node, 0) for assign in tree.find_all(nodes.Assign))
    for size in _DATA_SIZES:
        if _weight(tree, size * scale) * size * scale <= _BUDGET:
            return size
    return 0


def _weight(node: nodes.Node, size: float) -> float:
    """Return how many times a node may handle a value of `size` bytes."""
    if isinstance(node, nodes.TemplateData):
        return 1 + len(node.data) / size
    if isinstance(node, nodes.Const):
        return 1 + len(str(node.value)) / _DATA_SIZES[-1]
    if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
        growth = _growth(node.node.attr, node)
    elif isinstance(node, nodes.Filter):
        growth = _growth(node.name, node)
    elif isinstance(node, nodes.Mul):
        # The other side may be a list, which this repeats.
        factors = [side.value for side in (node.left, node.right) if isinstance(side, nodes.Const)]
        numbers = [factor for factor in factors if type(factor) in (int, float)]
        growth = 1 + min(max(numbers), _BUDGET) if numbers else math.inf
    elif isinstance(node, nodes.For) and not node.recursive and not node.find(nodes.Assign):
        # Both the number of turns and the size of each item grow with what it loops over.
        over = _weight(node.iter, size)
        growth = over * over * size
    elif isinstance(node, nodes.Assign) and isinstance(node.target, nodes.Name):
        growth = 1
    else:
        growth = 1 if isinstance(node, _PLAIN_NODES) else math.inf
    return growth * max(1, sum(_weight(child, size) for child in node.iter_child_nodes()))


def _growth(name: str, call: nodes.Filter | nodes.Call) -> float:
    texts = [str(argument.value) for argument in call.args if isinstance(argument, nodes.Const)]
    arguments = len(list(call.iter_child_nodes())) - 1
    if name in ("join", "replace") and len(texts) == arguments:
        return 3 + sum(map(len, texts))
    if name == "format" and isinstance(call.node, nodes.Const):
        pattern = str(call.node.value)
        has_narrow_fields = not re.search(r"\d{3}|\*|%\(", pattern)
        return 6 * (1 + pattern.count("%")) if has_narrow_fields else math.inf
    if arguments and name not in _HARMLESS_ARGUMENTS:
        return math.inf
    return _GROWTH.get(name, math.inf)
