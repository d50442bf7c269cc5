"""The order of the tests, and which of them share a process under `--dist loadgroup`.

Tests of a whole stack are long and mostly wait. So they start first, in two lanes, while the short
tests keep the processor busy beside them and fill in the end. The shared stack starts only once.
"""

_LANES = {
    "acceptance": "own-stacks",
    "upgrade": "packaging",
    "browser": "browser",
    "packaging": "packaging",
}
_FIRST = ["shared-stack", "own-stacks", "packaging", "browser", "test_openapi.py"]


def of(item):
    if "shared_stack" in item.fixturenames:
        return "shared-stack"
    return _LANES.get(item.path.parent.name, item.path.name)


def rank(item):
    return _FIRST.index(of(item)) if of(item) in _FIRST else len(_FIRST)
