"""No template, with any data, can hang or bloat the process that renders it."""

import random
import time
import tracemalloc
from contextlib import suppress

import pytest

from notifier.codes import Channel
from notifier.templating import checking
from notifier.templating.engine import filters
from notifier.templating.engine.faults import Runaway
from notifier.templating.rendering import CompiledTemplate, TemplateFault

REFUSED_WHEN_SAVED = {
    "repeated list": "{{ [[1] * 10**5] * 10**5 }}",
    "in a branch": "{% if x == 'rare' %}{{ [[1] * 100000] * 100000 }}{% endif %}a",
    "sum": "{{ 1" + "+1" * 4900 + " }}",
    "filters": "{{ x" + "|e" * 4900 + " }}",
    "elifs": "{% if x == 0 %}" + "{%elif x==1%}" * 5000 + "{% endif %}",
    "brackets": "{{ " + "[" * 4000 + "]" * 4000 + " }}",
    "doubling": "{% set a = [x] %}" + "{% set a = [a, a] %}" * 60 + "{{ a == a|list }}{{ a }}",
    "long number": "{{ 9" + "9" * 5000 + " }}",
    "power": "{{ 9 ** (9 ** 9) }}",
    "nested loops": "{% for a in x %}" * 30 + "{% endfor %}" * 30,
    "includes": "".join(f"{{% set v{n} = 1 %}}{{% include 'l0' %}}" for n in range(1000)),
}
BIG = "{% set big = 'a ' * 450000 %}"
LOOP = "{% for i in range(99999) %}"
RUNAWAYS = [
    "{{ [[1, 2] * n] * n }}",
    "{{ [1] | tojson(indent=n * n) }}",
    "{{ [1] | slice(n * n) | length }}",
    "{{ [1] | batch(n * n, 0) | length }}",
    "{{ range(n * n) | length }}",
    "{{ text | join(text) | length }}",
    "{{ text.join(text) }}",
    "{{ text | replace('', text) }}",
    "{{ text | replace('a', '\n') | indent(n, blank=true) }}",
    "{{ text | wordwrap(width=1, wrapstring=text) }}",
    "{{ ('%(t)s' * n) | format(t=text) }}",
    "{{ ('{0}' * n).format(text) }}",
    "{{ list | map('replace', 1, text) | list }}",
    "{{ list | map(attribute='z', default=text) | list }}",
    "{{ list | groupby('z', default=text) }}",
    "{{ list | sort(attribute='0,' * n) }}",
    "{% for a in list %}{{ list | sort | length }}{% endfor %}",
    "{% for a in list %}{% for b in list if false %}{% endfor %}{% endfor %}",
    "{% for a in list %}{{ text }}{% endfor %}",
    "{% for a in list %}" + "x" * 400_000 + "{% endfor %}",
    "{% for a in list recursive %}{{ loop(list) }}{% endfor %}",
    "{% macro m(d) %}{% if d %}{{ m(d - 1) }}{{ m(d - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
    "{% macro m(d) %}{% if d %}{{ m(d + 1) }}{% endif %}{% endmacro %}{{ m(1) }}",
    "{% include 'l0' %}",
    "{% set s = namespace(t='ab') %}" + LOOP + "{% set s.t = s.t ~ s.t %}{% endfor %}",
    BIG + "{{ big" + " ~ big" * 4000 + " }}",
    BIG + "{{ big.strip(big) }}",
    BIG + "{{ big | wordwrap(width=1) }}",
    BIG + "".join(f"{{% set v{n} = big[1:] %}}" for n in range(500)),
    BIG + LOOP + "{{ 'b' in big }}{{ big == big[::1] }}{% endfor %}",
    BIG + LOOP + "{{ big | title | length }}{% endfor %}",
]
DATA = {"n": 10**5, "text": "a" * 30_000, "list": list(range(10_000)), "x": "rare"}
# Each includes the next one fifty times.
LAYOUTS = {f"l{n}": f"{{% include 'l{n + 1}' %}}" * 50 for n in range(9)} | {"l9": ""}
LAYOUTS["default"] = "{% block content %}{% endblock %}"


def mail(source, part="html"):
    return CompiledTemplate(Channel.EMAIL, {"subject": "s", part: source}, layouts=LAYOUTS.get)


def render_within_bounds(template, data):
    """Render, and return the fault if there is one.

    Tracing memory slows the work but not the clock that stops it, so time is a run of its own.
    """
    started, fault = time.thread_time(), None
    try:
        template.render(data)
    except TemplateFault as error:
        fault = error
    assert time.thread_time() - started < 2
    tracemalloc.start()
    with suppress(TemplateFault):
        template.render(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 128 << 20
    return fault


@pytest.mark.parametrize("name", REFUSED_WHEN_SAVED)
def test_a_runaway_is_refused_and_a_stored_one_fails(name):
    with pytest.raises(TemplateFault):
        checking.check(mail(REFUSED_WHEN_SAVED[name]))
    with pytest.raises(TemplateFault):
        mail(REFUSED_WHEN_SAVED[name]).render(DATA)

    assert mail("{{ range(3) | sum }}").render({}).html == "3"


@pytest.mark.parametrize("source", RUNAWAYS, ids=lambda source: source[-50:])
def test_data_cannot_make_a_template_run_away(source):
    assert isinstance(render_within_bounds(mail(source), DATA), Runaway)


@pytest.mark.parametrize("text", ["[", "*a **b ", "> ", "![a](", "|a", "- a\n  "])
def test_markdown_that_is_hard_to_parse_ends_in_time(text):
    fault = render_within_bounds(
        mail(f"{{% for i in range(25000) %}}{text}{{% endfor %}}", "markdown"), {}
    )

    assert fault is None or isinstance(fault, Runaway)


@pytest.mark.parametrize("html", ["<div>", "<ul><li>a", "<table><tr><td>", "<a href=x><object>a"])
def test_text_is_derived_from_any_html_in_time(html):
    assert render_within_bounds(mail("{{ h | safe }}"), {"h": html * 30_000}) is None


@pytest.mark.parametrize("seed", range(3))
def test_no_chain_of_filters_and_operators_passes_the_bounds(seed):
    pick = random.Random(seed).choice
    values = ["text", "list", "n", "n * n", "-n", "2", "'a'", "''", "'%s'", "[text]", "{'a': list}"]
    methods = [name for table in filters.METHODS.values() for name in table]
    steps = [f"| {name}" for name in filters.FILTERS] + [f".{name}" for name in methods]
    steps += ["*", "+", "~", "**", "%", "in", "<"] * 4
    sound, data = ["text", "list", "n"], DATA | {"list": list(range(1000))}
    for _ in range(150):
        step, count = pick(steps), pick([0, 1, 1, 2])
        arguments = ", ".join(pick(values) for _ in range(count if step[0] in "|." else 1))
        expression = f"({pick(sound)}) {step}({arguments})"
        template = mail(f"{{% set v = {expression} %}}a")
        if render_within_bounds(template, data) is None:
            sound.append(expression)

    assert len(sound) > 20


def test_a_hundred_orders_of_45_lines_are_no_runaway():
    lines = "{% for l in o.lines %}<p>{{ l.name | title }} {{ l.n * 2 }}{% endfor %}"
    source = "{% for o in items %}{{ items | length }}" + lines + "{% endfor %}"
    items = [{"lines": [{"name": "tea", "n": n} for n in range(45)]}] * 100

    assert mail(source).render({"items": items}).html.count("<p>Tea") == 4500


def test_the_deepest_chain_that_may_be_saved_renders():
    template = mail(
        "{{ x" + "|trim" * 95 + " }}{% if x == 0 %}" + "{%elif x==1%}" * 140 + "{% endif %}"
    )
    checking.check(template)

    assert template.render(DATA).html == "rare"


@pytest.mark.parametrize(
    "value",
    [
        "text",
        "list",
        "n",
        "{'a': 1}",
        "loop",
        "m",
        "namespace()",
        "cycler(1, 2)",
        "joiner()",
        "self",
    ],
)
def test_no_attribute_of_pythons_is_reachable(value):
    names = ["__class__", "__init__", "_func", "_iterator", "_Namespace__attrs", "real", "append"]
    for name in [*names, "size", "encode", "name", "items", "sep", "format_map"]:
        for way in (
            "v.NAME",
            "v['NAME']",
            "v | attr('NAME')",
            "[v] | map(attribute='NAME') | first",
        ):
            read = f"{{% set v = {value} %}}{{{{ ({way.replace('NAME', name)}) is defined }}}}"
            source = "{% macro m() %}{% endmacro %}{% for i in [1] %}" + read + "{% endfor %}"
            with suppress(TemplateFault):
                assert mail(source).render(DATA).html == "false", source
