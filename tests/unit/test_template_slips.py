"""Common slips are refused or fail by name, and what only looks like them is left alone."""

import re

import pytest

from notifier.codes import Channel
from notifier.templating import checking
from notifier.templating.engine import plain_text
from notifier.templating.rendering import CompiledTemplate, TemplateFault

DATA = {"items": [{"name": "a"}, {"name": "b"}], "tags": ["a", None], "user": {"first": "Ana"}}


def push(body="b", **parts):
    return CompiledTemplate(Channel.PUSH, {"title": "t", "body": body, **parts})


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"body": '{{ at | date("DD/MM/yyyy") }}'}, "Write `d` or `dd`"),
        ({"body": '{{ at | date(format="d MMM YYYY") }}'}, "Write `yyyy`"),
        ({"body": '{{ at | date("yyyy-mm-dd") }}'}, "Write `MM`"),
        ({"body": '{{ at | date("mm/dd") }}'}, "Write `MM`"),
        ({"body": '{{ at | time("h:mm A") }}'}, "Write `a`"),
        ({"body": '{{ at | time("HH:MM") }}'}, "Write `mm`"),
        ({"body": "{{ x | truncate(10) }}"}, "truncate(length=10)"),
        ({"body": "{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}"}, "calls itself"),
        ({"image": "http://shop.example/{{ id }}.png"}, "https://"),
        ({"fcm": {"message": {}}}, "outer key"),
        ({"fcm": {"data": {"n": 1}}}, "strings"),
        ({"apns": {"headers": {"apns-priority": "5"}}}, "payload itself"),
        ({"apns": {"payload": {"aps": {}}}}, "payload itself"),
    ],
)
def test_a_slip_is_refused_with_its_cure(parts, words):
    with pytest.raises(TemplateFault, match=re.escape(words)):
        checking.check(push(**parts))


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("dd.MM.yyyy HH:mm", "14.03.2027 20:30"),
        ("h:mm a, d MMM", "8:30 PM, 14 Mar"),
        ("HH:mm dd/MM", "20:30 14/03"),
        ("'Day' d", "Day 14"),
        ("medium", "Mar 14, 2027"),
    ],
)
def test_a_sound_pattern_is_saved(pattern, text):
    template = push(f'{{{{ at | date("{pattern}") }}}}', image="{{ at }}")
    checking.check(template)
    assert template.render({"at": "2027-03-14T20:30:00"}).body == text


@pytest.mark.parametrize(
    ("source", "named"),
    [
        ('{{ items | map(attribute="nme") | join(", ") }}', "nme"),
        ('{{ [user.first, user.last] | join(" ") }}', "user.last"),
        ("{{ tags | join }}", "`tags`"),
        ("a{{ gone | join }}", "`gone`"),
        ("a{{ user.gone | join }}", "`user.gone`"),
        ("{{ range }}", "`range` is missing"),
    ],
)
def test_a_missing_value_is_named(source, named):
    with pytest.raises(TemplateFault, match=named):
        push(source).render(DATA)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ('{{ items | map(attribute="name") | join(", ") }}', "a, b"),
        ('{{ [user.first, user.last] | select | join(" ") }}', "Ana"),
        ('{{ [0, 1.0, "", "b" if false] | join("-") }} {{ [0, 1.0] | join }}', "0-1.0-- 01.0"),
        ('{{ range | default("far") }}', "far"),
        ('{{ "12" > 100 }} {{ "15" * 2 }} {{ "12" | int > 100 }}', "true 1515 false"),
    ],
)
def test_what_is_there_is_printed(source, text):
    assert push(source).render(DATA).body == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<s>$20</s> $10<sup>99</sup> on the 1<sup>st</sup>", "~~$20~~ $10^99 on the 1st"),
        ('<a href="/pay"><img alt="Pay now"></a> <img alt="Logo">', "[Pay now](/pay) [Logo]"),
    ],
)
def test_derived_text_keeps_the_meaning(html, text):
    assert plain_text.of_html(html) == text
