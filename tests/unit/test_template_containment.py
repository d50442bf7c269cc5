"""No template, with any data, can hang, bloat or kill the process that renders it."""

import os
import signal
from contextlib import suppress

import pytest

from notifier.codes import Channel
from notifier.templating import checking
from notifier.templating.engine import containment
from notifier.templating.engine.faults import Runaway
from notifier.templating.rendering import CompiledTemplate, TemplateFault

RUNAWAYS = {
    "repeated list": "{{ [[1] * 10**5] * 10**5 }}",
    "in a branch": "{% if x == 'rare' %}{{ [[1] * 100000] * 100000 }}{% endif %}a",
    "sum": "{{ 1" + "+1" * 4900 + " }}",
    "filters": "{{ x" + "|e" * 4900 + " }}",
    "elifs": "{% if x == 0 %}" + "{%elif x==1%}" * 5000 + "{% endif %}",
    "brackets": "{{ " + "[" * 4000 + "]" * 4000 + " }}",
    "doubling": "{% set a = [x] %}" + "{% set a = [a, a] %}" * 60 + "{{ a == a|list }}{{ a }}",
    "cycle": "{% set n = namespace() %}{% set n.n = n %}{{ n ~ '' }}",
    "long power": "{{ 9" + "9" * 5000 + " }}",
}


def sms(source):
    return CompiledTemplate(Channel.SMS, {"body": source})


@pytest.fixture
def contained(monkeypatch):
    """The jobs that went to the helper process."""
    jobs, run = [], containment.run
    monkeypatch.setattr(containment, "run", lambda *a, **k: jobs.append(a) or run(*a, **k))
    return jobs


@pytest.mark.parametrize("name", RUNAWAYS)
def test_a_runaway_is_refused_and_a_stored_one_runs_outside_this_process(name, contained):
    with pytest.raises(TemplateFault):
        checking.check(sms(RUNAWAYS[name]))
    contained.clear()
    with suppress(TemplateFault):
        sms(RUNAWAYS[name]).render({"x": "rare"})

    assert len(contained) == 1
    assert sms("{{ range(3) | sum }}").render({}).body == "3"


@pytest.mark.parametrize(
    ("source", "data"),
    [
        ("{{ [x * n] * n }}", {"x": [1, 2], "n": 10**4}),
        ("{{ x | tojson(indent=n) }}", {"x": [1], "n": 2 * 10**9}),
        ("{{ x | slice(n) | length }}", {"x": [1], "n": 10**10}),
        ("{{ x | join(x) | join(x) | length }}", {"x": "a" * 30_000}),
        ("{% for a in x %}{{ x | sort | length }}{% endfor %}", {"x": list(range(10_000))}),
    ],
)
def test_data_cannot_make_a_template_run_away(source, data, contained):
    with pytest.raises(TemplateFault):
        sms(source).render(data)

    assert len(contained) == 1


def test_text_is_derived_from_html_outside_this_process_and_once(contained):
    mail = CompiledTemplate(Channel.EMAIL, {"subject": "{{ n }}", "html": "<p>a</p><p>b</p>"})

    assert [mail.render({"n": n}).text for n in (1, 2)] == ["a\n\nb"] * 2
    assert len(contained) == 1


@pytest.mark.parametrize(
    "source",
    [
        "Hi {{ user.first_name | default('there') | title }}, {{ n }} of {{ n * 100 }}",
        "{% set name = user.first_name | trim %}{{ name }} {{ '%.2f' | format(n) }}",
        "{{ players | join(', ') | replace('a', 'b') }} {{ n | money('INR') }}",
        "{% for p in players %}{{ p }}{% if not loop.last %}, {% endif %}{% endfor %}",
    ],
)
def test_everyday_templates_need_no_helper_process(source, contained):
    sms(source).render({"user": {"first_name": "Ann"}, "n": 2, "players": ("Ann Lee", "Bo")})

    assert contained == []


def test_a_template_that_keeps_running_away_is_rested(contained):
    template = sms("{{ [[1] * n] * n }}")
    for _ in range(50):
        with pytest.raises(Runaway):
            template.render({"n": 10**5})

    assert len(contained) == 3
    assert template.render({"n": 1}).body == "[[1]]"


def test_a_helper_that_was_killed_is_replaced():
    first = containment.run(os.getpid)
    os.kill(first, signal.SIGKILL)
    os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)

    assert containment.run(os.getpid) not in (first, os.getpid())


def test_runaway_data_does_not_fail_a_message_with_other_data():
    template = sms("{{ name }} {{ [[1] * n] * n }}")
    for _ in range(4):
        with pytest.raises(Runaway):
            template.render({"name": "A", "n": 10**5})

    assert template.render({"name": "A longer name", "n": 1}).body == "A longer name [[1]]"
