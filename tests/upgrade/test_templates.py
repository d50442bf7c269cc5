"""Templates render as they did in the release, except for the faults that are corrected."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from notifier.codes import Channel
from notifier.templating.rendering import CompiledTemplate, TemplateFault
from tests.harness.release import ROOT
from tests.unit.test_template_properties import Author

HERE = Path(__file__).parent
DATA = {
    "s": "hello wOrld",
    "n": 12,
    "f": 1.5,
    "t": True,
    "l": ["a", "b", "c"],
    "nums": [3, 1, 2],
    "o": {"b": 2, "a": 1},
    "ml": "a\n\nb\r\nc\n",
    "x": "<b> a\nc",
    "nul": None,
    "long": "The quick brown fox-trot jumps over the extraordinarily lazy dog",
    "withnull": {"a": None, "b": [None]},
    "people": [
        {"name": "Z", "team": "x", "age": 30, "nick": "x"},
        {"name": "A", "team": "Y", "age": 20},
        {"name": "M", "team": "X", "age": 25},
    ],
}
LAYOUTS = {
    "sets": "{% set leaked = 'yes' %}{% macro mac() %}{{ x }}{% endmacro %}",
    "looped": "{{ i }}{{ loop.index }}\r\n",
    "frame": "{% set inner = 'I' %}<{{ title|d('-') }}>\r\n{% block content %}S{% endblock %}\n",
}
# What each gives now. None is an error.
CORRECTED = {
    # These printed Python's spelling, such as `True` and `dict_keys(['b', 'a'])`.
    '"%s"|format(l)': '["a", "b", "c"]',
    '"%s"|format(t)': "true",
    "t|string": "true",
    "l|string": '["a", "b", "c"]',
    "o|string": '{"b": 2, "a": 1}',
    '"x"~t~l~o~f': 'xtrue["a", "b", "c"]{"b": 2, "a": 1}1.5',
    '{"a b":"c d/e","x":t}|urlencode': "a%20b=c%20d/e&x=true",
    "t|urlencode": "true",
    "l|urlencode": "%5B%22a%22%2C%20%22b%22%2C%20%22c%22%5D",
    '[t,f,l]|join("|")': 'true|1.5|["a", "b", "c"]',
    "o.items()": '[["b", 2], ["a", 1]]',
    "o.keys()": '["b", "a"]',
    "o.values()": "[2, 1]",
    "l|upper": '["A", "B", "C"]',
    "{{ [x]|safe }}": '["<b> a\\nc"]',
    "(1,2)==[1,2]": "true",
    # These compared text with a number.
    '"1"==1': "true",
    '"10"<"9"': "false",
    '"1" in nums': "true",
    '"3" is odd': "true",
    '"a"<1': None,
    'people|selectattr("nick","gt",1)|length': None,
    '{{ o.get("z") > 1 }}': None,
    '"false"|bool': "false",
    # These hid a missing value.
    "{{ o.gone|pprint }}a": None,
    "{{ [1,2]|join(o.gone) }}": None,
}


@pytest.fixture
def render_both(released_code):
    """Renders cases, and gives each one's text in the release and now."""

    def render(cases):
        folder = released_code("format-2")
        answer = subprocess.run(
            [sys.executable, HERE / "render.py"],
            input=json.dumps(cases),
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(folder)},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
        released = json.loads(answer.stdout)
        return [
            (plain(old), plain(today(*case))) for old, case in zip(released, cases, strict=True)
        ]

    return render


def today(channel, parts, data, layouts):
    try:
        content = CompiledTemplate(Channel.parse(channel), parts, layouts=layouts.get).render(data)
    except TemplateFault:
        return None
    return [content.title, content.body, content.subject, content.text, content.html]


def plain(texts):
    """Join a message's texts. The two engines spell the same three entities differently."""
    spellings = {"&#x2f;": "/", "&#x27;": "&#39;", "&quot;": "&#34;"}
    return texts and re.sub(
        "|".join(spellings), lambda m: spellings[m[0].lower()], "".join(texts), flags=re.I
    )


def as_mail(line):
    if "{{" in line or "{%" in line:
        return ["email", {"subject": "", "text": "{# own #}", "html": line}, DATA, LAYOUTS]
    return ["push", {"title": "", "body": f"{{{{ {line} }}}}"}, DATA, LAYOUTS]


def test_every_filter_test_and_statement_gives_what_it_gave(render_both):
    lines = (HERE / "expressions.txt").read_text().splitlines()
    results = dict(zip(lines, render_both(list(map(as_mail, lines))), strict=True))

    assert {k: new for k, (old, new) in results.items() if old not in (None, new)} == CORRECTED
    assert sum(old is not None for old, _ in results.values()) > 300


def test_generated_templates_give_what_they_gave(render_both):
    author, cases = Author(7), []
    for _ in range(500):
        parts = {"subject": f"[{author.body(3)}]", "text": "t", "html": f"[{author.body(4)}]"}
        cases.append(["email", parts, author.data(whole=True) | {"o": author.data()}, {}])
    results = render_both(cases)

    assert [c for c, (old, new) in zip(cases, results, strict=True) if old not in (None, new)] == []
    assert sum(old is not None for old, _ in results) > 350


def test_the_built_in_types_give_what_they_gave(render_both):
    cases = []
    for path in sorted((ROOT / "templates" / "types").glob("*.toml")):
        for channel, parts in (
            tomllib.loads(path.read_text()).get("templates", {}).get("en", {}).items()
        ):
            names = CompiledTemplate(Channel.parse(channel), parts).variables
            for n in (0, 1, 2):
                data = {name: ["A", "B"][:n] if name.endswith("players") else n for name in names}
                own_text = {"text": parts.get("text") or "t"} if channel == "email" else {}
                cases.append([channel, parts | own_text, data | {"user": {}}, {}])
    results = render_both(cases)

    assert [(old, new) for old, new in results if old not in (None, new)] == []
    assert sum(old is not None for old, _ in results) > len(cases) / 2
