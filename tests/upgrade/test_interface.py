"""What a release's user manual shows is all still there."""

import copy
import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness.release import RELEASES, ROOT
from tests.harness.stack import bare_environment
from tests.upgrade import openapi_changes


def describe(folder, earlier):
    result = subprocess.run(
        [sys.executable, Path(__file__).with_name("describe.py")],
        input=json.dumps(earlier),
        cwd=folder,
        env=bare_environment(),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.fixture(scope="module", params=RELEASES)
def old(request, released_code):
    return describe(released_code(request.param), {})


@pytest.fixture(scope="module")
def new(old):
    return describe(ROOT, old)


def takes_the_same_calls(before, after):
    if before is None or after is None:
        return before is None

    def positional(parameters):
        return [name for name, kind, _ in parameters if kind.startswith("POSITIONAL")]

    def needed(parameters):
        return {name for name, kind, default in parameters if not default and "VAR" not in kind}

    return (
        positional(after)[: len(positional(before))] == positional(before)
        and {name for name, *_ in before} <= {name for name, *_ in after}
        and needed(after) <= needed(before)
    )


def test_no_setting_is_lost(old, new):
    assert "NOTIFIER_PROVIDERS" in old["settings"]
    assert set(old["settings"]) - set(new["settings"]) == set()


def test_extensions_find_their_names_and_can_call_them_as_before(old, new):
    before, after = old["python"], new["python"]

    assert "notifier.providers.base:BaseProvider.send" in before
    assert before.keys() - after.keys() == set()
    assert [n for n in before if not takes_the_same_calls(before[n], after[n])] == []


def test_commands_keep_their_flags_and_need_no_new_one(old, new):
    assert {"up", "worker", "import_users"} <= old["commands"].keys()
    for command, before in old["commands"].items():
        after = new["commands"][command]
        for flag, (_, choices) in before.items():
            assert set(choices) <= set(after[flag][1]), (command, flag)
        assert {f for f in after if after[f][0]} <= {f for f in before if before[f][0]}, command


def test_the_openapi_only_grows(old, new):
    # A lineup is served as it was published, so this is null only if a caller has sent null.
    # An import's `warnings` were optional, and nothing is left to warn of.
    allowed = ("lineup 200.sides[].playing has changed whether it may be null", ".warnings is gone")
    found = openapi_changes.breaking(old["openapi"], new["openapi"])

    assert [change for change in found if not change.endswith(allowed)] == []


@pytest.mark.parametrize(
    ("component", "change", "complaint"),
    [
        ("Delivery", lambda schema: schema["properties"].pop("attempts"), "attempts is gone"),
        ("Delivery", lambda schema: schema["required"].remove("status"), "whether it is required"),
        ("NewNotificationRequest", lambda s: s["required"].append("data"), "is required"),
        ("DeviceRequest", lambda s: s["properties"]["platform"]["enum"].pop(), "lost a value"),
        ("SmsTemplateRequest", lambda s: s["properties"]["body"].update(maxLength=9), "tighter"),
    ],
)
def test_the_comparison_notices_a_break(old, component, change, complaint):
    changed = copy.deepcopy(old["openapi"])
    change(changed["components"]["schemas"][component])

    assert complaint in openapi_changes.breaking(old["openapi"], changed)[0]
