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
        ({"body": "{{ x | truncate(size=10) }}"}, "`truncate` does not take"),
        ({"body": "{{ n | plural(one='a') }}"}, 'plural(one="…", other="…")'),
        ({"fcm": {"android": {"notification": {"chanel_id": "a"}}}}, "notification.chanel_id`"),
        ({"fcm": {"andriod": {}}}, "`andriod`"),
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
        ("{{ tags | join }}", "a null among its items"),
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
        ('{{ "12" > 100 }} {{ "15" * 2 }} {{ "12" | int > 100 }}', "false 30 false"),
    ],
)
def test_what_is_there_is_printed(source, text):
    assert push(source).render(DATA).body == text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<s>$20</s> $10<sup>99</sup> on the 1<sup>st</sup>", "~~$20~~ $10^99 on the 1st"),
        ('<a href="/pay"><img alt="Pay now"></a> <img alt="Logo">', "Pay now (/pay) [Logo]"),
        (
            '<a href="/a?id=1&amp;region=eu&amp;timestamp=5">Go</a>',
            "Go (/a?id=1&region=eu&timestamp=5)",
        ),
        ('<a href="https://a.example">https://a.example</a>', "https://a.example"),
        (
            "<table><td>Boots<br>Waterproof<br>$20</td><td>Gloves<br>$90</td></table>",
            "Boots\nWaterproof\n$20\n\nGloves\n$90",
        ),
        ("<table><tr><td>Tea<td>$2<tr><td>Milk<td>$1</table>", "Tea | $2\n\nMilk | $1"),
        ("<ul><li><p>a</p></li><li><p>b</p></li></ul>", "* a\n* b"),
        ('<p style="display: none !important">Teaser</p><i hidden>a</i>Hi', "Hi"),
        ('<p style="color:red; Display : NONE">Teaser</p><b style="border:none">Hi</b>', "Hi"),
    ],
)
def test_derived_text_keeps_the_meaning(html, text):
    assert plain_text.of_html(html) == text
