"""A template prints what its author meant, or fails by name."""

import pytest

from notifier.codes import Channel
from notifier.templating import checking, locales, merge_tags
from notifier.templating.rendering import CompiledTemplate, TemplateFault
from notifier.validation import values

DATA = {
    "code": "123456",
    "blank": "",
    "zero": 0,
    "price": 12.0,
    "no": False,
    "o": {"id": 1},
    "cart": {"items": ["a"]},
    "rows": [{"n": ""}, {"n": "x"}],
    "players": ("Ann", "Bo"),
    "user": {"first_name": ""},
    "at": "2027-03-14T20:30:00Z",
}


def sms(source, locale="en"):
    return CompiledTemplate(Channel.SMS, {"body": source}, locale=locale)


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Code {{ code[:3] }}-{{ code[3:] }}", "Code 123-456"),
        ('Hi {{ user.first_name | default("there") }},', "Hi there,"),
        ("{{ zero | default(5) }} {{ no | d(5) }} {{ price | default(5) }}", "0 false 12.0"),
        ("{{ '  ' | trim | default('a') }}{{ gone | default(blank) | default('b') }}", "ab"),
        ("{{ 'x' ~ rows[0]['n'] | default('y') }}{{ (blank ~ blank) | d('z') | upper }}", "xyZ"),
        ("{% for r in rows if r.n | default('q') == 'q' %}{{ loop.index }}{% endfor %}", "1"),
        ("{{ -zero | default(1) }} {{ zero is defined | default(1) }}", "0 true"),
        ("{% filter upper | default('a') %}b{% endfilter %}", "B"),
        ("a\r\n {{- blank | default('b') -}} \r\n{{ blank | default('c') }}", "abc"),
        ("{% if o.items %}has{% else %}none{% endif %}", "none"),
        ("{{ o.items | default('-') }} {{ cart.items }} {{ o.keys() | join }}", '- ["a"] id'),
        ("{% if not o.items %}{% for k, v in o.items() %}{{ k }}{% endfor %}{% endif %}", "id"),
        ("{{ items | default('no') }} {{ values is defined }} {{ code }}", "no false 123456"),
        ("team{{ 's' if zero }}, player{{ 's' if code }}", "team, players"),
        ("{{ players | join(', ') }} {{ players }}", 'Ann, Bo ["Ann", "Bo"]'),
        ("{% set code = code[:2] %}{{ code }}", "12"),
        ("{% macro m() %}{{ code[1:2] }}{% endmacro %}{{ m() }}", "2"),
        ("{{ o | urlencode }} {{ blank | urlencode | default('-') }}", "id=1 -"),
        ("{% set c = cycler(['ab', 'cd']) %}{{ c.next()[:1] }}{{ c.next()[:1] }}", "ac"),
        ("8:30\u202fPM,\xa0today", "8:30 PM, today"),
        ("सुबह\xa08", "सुबह\xa08"),
    ],
)
def test_the_text_is_the_one_that_was_meant(source, text):
    template = sms(source)
    checking.check(template)

    assert template.render(DATA).body == text


@pytest.mark.parametrize(
    ("source", "variable"),
    [
        ("{{ code }}{% for item in items %}{{ item }}{% endfor %}", "items"),
        ("{{ code }}{% if items %}some{% endif %}", "items"),
        ("{{ gone[:3] }}", "gone"),
        ("{{ user.last_name[:1] }}", "user.last_name"),
        ("{{ total * 2 }}", "total"),
        ("?t={{ token | urlencode }}", "token"),
        ("{{ user.points | number }}", "user.points"),
        ("{{ o.items }}", "o.items"),
    ],
)
def test_what_is_missing_is_named(source, variable):
    with pytest.raises(TemplateFault) as fault:
        sms(source).render(DATA)

    assert fault.value.variable == variable


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (
            "{{ points > 100 }} {{ 100 > points }} {{ points == 12 }} {{ points in [12] }}",
            "false true true true",
        ),
        (
            "team{{ teams | pluralize }} {{ points * 2 }} {{ points + 1 }} {{ -points }}",
            "teams 24 13 -12",
        ),
        (
            "{{ points > teams }} {{ [points, teams] | max }} {{ [points, teams] | sum }}",
            "true 12 14",
        ),
        (
            "{{ points + teams }} {{ points ~ 1 }} {{ '-' * teams }} {{ word == 0 }}",
            "122 121 -- false",
        ),
        ("{{ word > 100 }}", None),
        ("{{ word * 2 }}", None),
        ("{{ word | int }}", None),
        ("{{ word | pluralize }}a", None),
    ],
)
def test_text_that_is_a_number_counts_as_one_beside_a_number(source, text):
    data = {"points": "12", "teams": "2", "word": "N/A"}
    if text:
        assert sms(source).render(data).body == text
    else:
        with pytest.raises(TemplateFault, match="line 1 of the body: the value is not a number"):
            sms(source).render(data)


@pytest.mark.parametrize(
    ("source", "fields"),
    [
        ("{{ user.first_name }} {{ order.id }} {{ time }}", set()),
        ("{{ user.email }} {{ order.id }}", {"email"}),
        ("{{ user['phone'] }} {{ user.get('id') }}", {"phone", "id"}),
        ("{% set me = user %}{{ me.email }}", {"email"}),
    ],
)
def test_only_what_a_template_may_read_has_to_be_loaded(source, fields):
    assert (sms(source).user_fields, sms(source).has_local_formats) == (fields, False)


def test_a_part_can_still_include_another():
    parts = {"subject": "<{{ code }}>", "text": "{% include 'subject' %}!"}
    template = CompiledTemplate(Channel.EMAIL, parts)

    assert [template.render({"code": n}).text for n in (1, 2)] == ["<1>!", "<2>!"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("ok\n{% if never %}{{ x | uper }}{% endif %}", "Line 2: There is no filter `uper`"),
        ("{% if x is blue %}{% endif %}a", "no test `blue`"),
        ("{{ x | map('uper') | join }}", "no filter `uper`"),
        ("{{ x | replace('a') }}", "`replace` does not take"),
        ("{{ now() }}", "no function `now`"),
        ('\n\n{% extends "missing" %}', "Line 3: There is no layout `missing`"),
        ("{% include name %}", "in quotes"),
        ("{% include 'body' %}", "using itself"),
        ("{{ x | money }}", 'money("INR")'),
        ("{{ x | money('RUPEES') }}", "code of a currency"),
        ("{{ x | date('%d %b') }}", "a format is one of"),
        ("{{ x | to_sentence(0) }}", "with 1 to 100 items"),
        ("{{ x | time('shrt') }}", "a format is one of"),
        ("{% if x == 'a' %}\n{{ 1 / 0 }}{% endif %}a", "line 2"),
        ("<style>@media (max-width:600px){#hero{width:100%}}</style>Hi{# note #}", "`{ #`"),
        ("<style>@media print{#hero{width:100%}}</style>Hi", "`{ #`"),
        (
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            "takes over",
        ),
        ("x" * 1601, "1,601 characters"),
    ],
)
def test_what_could_never_render_is_refused_with_its_line(source, words):
    with pytest.raises(TemplateFault) as fault:
        checking.check(sms(source))

    assert words in str(fault.value)


@pytest.mark.parametrize(
    ("with_data", "source", "is_refused"),
    [
        (False, "{{ match }}{% for p in match %}{{ p }}{{ loop.index }}{% endfor %}", False),
        (False, "{{ match }} {{ minutes | default(1) }}", True),
        (True, "{{ match }} {{ minutes }}", True),
        (True, "{{ match }} {{ sport | default('') }}", False),
        (True, "{{ match }}{% if sport is defined %}{{ sport }}{% endif %}", False),
    ],
)
def test_a_type_with_fixed_variables_refuses_others(with_data, source, is_refused):
    try:
        checking.check(sms(source), checking.Variables(frozenset({"match"}), with_data))
        fault = ""
    except TemplateFault as error:
        fault = str(error)

    assert (
        fault.startswith("Line 1: This type has no variable `minutes`") if is_refused else not fault
    )


@pytest.mark.parametrize(
    ("source", "written_in", "locale", "zone", "text"),
    [
        ("{{ 1499.5 | money('INR') }}", "en", "", "", "₹1,499.50"),
        ("{{ '1234567.005' | money('inr') }}", "en", "en-IN", "", "₹12,34,567.01"),
        ("{{ 1499.5 | money('EUR') }}", "de", "de-DE", "", "1.499,50\xa0€"),
        ("{{ 1499.5 | money('EUR') }}", "en", "de-DE", "", "€1,499.50"),
        ("{{ 1500 | money('JPY') }}", "en", "en-ZZ-x1", "", "¥1,500"),
        ("{{ 1234567 | number(1) }} {{ 2.5 | number(0) }}", "en", "en-IN", "", "12,34,567.0 3"),
        ("{{ (0.1 + 0.2) | number }} {{ 1234.56789 | number }}", "pt", "", "", "0,3 1.234,56789"),
        ("{{ at | date }}", "en", "en-GB", "Asia/Kolkata", "15 Mar 2027"),
        ("{{ at | time }}", "en", "en-US", "America/New_York", "4:30\u202fPM"),
        ("{{ at | datetime }}", "de", "de", "Europe/Berlin", "14.03.2027, 21:30"),
        ("{{ '2027-03-14' | date('long') }}", "es", "", "America/Lima", "14 de marzo de 2027"),
        ("{{ 7199 | duration }}; {{ 0 | duration }}", "en", "", "", "119 minutes; 0 minutes"),
        ("{{ 9000 | duration }}", "de", "", "", "2 Stunden und 30 Minuten"),
        (
            "{{ 7200 | duration }}; {{ 259199 | duration }}",
            "en",
            "",
            "",
            "2 hours; 2 days and 23 hours",
        ),
        ("{{ ['a', 'b', 3] | to_sentence }}", "en", "en-GB", "", "a, b and 3"),
        ("{{ ['a', 'b', 'c'] | to_sentence(1, 'mais {}') }}", "pt", "", "", "a e mais 2"),
        ("{{ 0 | date('EEE d MMM y') }}", "en", "", "", "Thu 1 Jan 1970"),
        ("{{ 1250000 | money('CHF') }}", "de", "de-CH", "", "CHF\xa01'250'000.00"),
        (
            "{{ 1250000 | number }} {{ 1250000 | number(1) }}",
            "de",
            "de-CH",
            "",
            "1'250'000 1'250'000.0",
        ),
        (
            "{% for n in [1, 2, '5', 21] %}"
            "{{ n | plural(one='письмо', few='письма', many='писем') }} {% endfor %}",
            *("ru", "ru-RU", "", "письмо письма писем письмо "),
        ),
        (
            "{{ 0 | plural(one='a', other='b') }}{{ [7] | plural(one='a', other='b') }}",
            "en",
            "fr",
            "",
            "ba",
        ),
        ("{{ 'Bye' | translate(de='Tschüss', pt='Tchau') }}", "pt-BR", "", "", "Tchau"),
        ("{{ 1234.5 | number }}", "id", "in-ID", "", "1.234,5"),
    ],
)
def test_formats_follow_the_reader_within_the_templates_language(
    source, written_in, locale, zone, text
):
    template = CompiledTemplate(Channel.PUSH, {"title": "", "body": source}, locale=written_in)

    assert template.render(DATA, locale, zone).body == text


@pytest.mark.parametrize("value", ["a secret", "1e999999999", "NaN", True, [1], 1e300])
@pytest.mark.parametrize("filter", ["money('USD')", "number", "datetime", "duration"])
def test_a_value_that_cannot_be_formatted_fails_without_being_quoted(value, filter):
    with pytest.raises(TemplateFault, match=r"line 1 of the body: .*(number|date)") as fault:
        sms(f"{{{{ x | {filter} }}}}").render({"x": value})

    assert "secret" not in str(fault.value)


@pytest.mark.parametrize(
    ("wanted", "offered", "chosen"),
    [
        ("zh-Hant-TW", "en zh-CN zh-TW", "zh-TW"),
        ("zh-HK", "en zh zh-Hant", "zh-Hant"),
        ("zh-TW", "en zh", "zh"),
        ("zh-TW", "en zh-CN", None),
        ("in-ID", "en id", "id"),
        ("pt", "en pt-BR", "pt-BR"),
        ("pt-PT", "en pt pt-BR", "pt"),
        ("en-AU", "en en-GB", "en"),
        ("th-TH-TH", "en th", "th"),
        ("xx-123-ab-cd", "en de", None),
        ("sw", "en de", None),
        ("", "de en", None),
    ],
)
def test_the_nearest_locale_goes_by_script_and_region(wanted, offered, chosen):
    assert (locales.nearest(wanted, tuple(offered.split())) or "en") == (chosen or "en")


@pytest.mark.parametrize(
    ("reported", "tag"),
    [
        ("en-US-u-mu-celsius", "en-US"),
        ("en_US_#u-fw-mon-mu-celsius", "en-US"),
        ("zh_CN_#Hans", "zh-Hans-CN"),
        ("zh__#Hant", "zh-Hant"),
        ("sr_RS_#Latn_u-nu-latn", "sr-Latn-RS"),
        ("en_US.UTF-8", "en-US"),
        ("de_DE.ISO-8859-15@euro", "de-DE"),
        ("en_GB@rg=uszzzz;calendar=gregorian", "en-GB"),
        ("es-419", "es-419"),
    ],
)
def test_the_tags_that_phones_report_are_accepted(reported, tag):
    assert values.locale(reported) == tag


@pytest.mark.parametrize(
    "tag", ["*|FNAME|*", "%%name%%", "%FIRSTNAME%", "%recipient.name%", "[[name]]", "${name}"]
)
def test_another_tools_merge_tag_gets_a_warning(tag):
    [warning] = merge_tags.warnings({"en": {"email": {"subject": "x", "text": f"Hi {tag},"}}})

    assert f"The en text has {tag}," in warning


def test_our_own_tags_and_ordinary_mail_get_no_warning():
    html = "<style>p{color:red}</style>{{name}} 50% OFF 20%, <a href='/a%C3%A9%AB%CD'>{%if a%}"

    assert merge_tags.warnings({"en": {"email": {"html": html}}}) == []
