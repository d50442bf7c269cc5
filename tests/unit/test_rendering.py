import pytest

from notifier.codes import Channel
from notifier.templating.rendering import CompiledTemplate, TemplateFault

DATA = {"null": None, "yes": True, "tags": ["a", "b"], "order": {"id": 1}, "user": {"name": None}}


def render(source):
    return CompiledTemplate(Channel.SMS, {"body": source}).render(DATA).body


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ yes }} {{ tags }} {{ order }}", 'true ["a", "b"] {"id": 1}'),
        ("{{ null | default('x') | upper }}{{ user.name | default('y') }}", "Xy"),
        ("{% if null %}a{% elif user.nickname %}b{% else %}c{% endif %}", "c"),
        ("{{ null is none }} {{ yes is none }}", "true false"),
        ("{% for key, value in order.items() %}{{ key }}={{ value }}{% endfor %}", "id=1"),
        ("{{ (tags + ['c']) | join }}", "abc"),
    ],
)
def test_data_reads_as_the_json_that_it_was(source, text):
    assert render(source) == text


@pytest.mark.parametrize(
    ("source", "variable"),
    [
        ("{{ null }}", "null"),
        ("{{ 'Hi ' ~ null }}", "null"),
        ("{{ user.name | title }}", "user.name"),
        ("{% if mistyped %}a{% endif %}b", "mistyped"),
    ],
)
def test_a_missing_value_is_named_and_never_printed(source, variable):
    with pytest.raises(TemplateFault) as fault:
        render(source)

    assert fault.value.variable == variable


@pytest.mark.parametrize(
    "source",
    [
        "{{ order.__class__ }}",
        "{{ order.get.__self__ }}",
        "{{ order.items }}",
        "{{ order.pop('id') }}",
        "{% set _ = tags.extend(tags) %}x",
        "{{ '{0.__class__}'.format(order) }}",
        "{{ debug() | length }}",
        "{% set n = namespace() %}{% set n.n = n %}{{ n ~ '' }}",
        "{% include 'body' %}",
        "{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}",
        "{{ ('a' * 3000000000) | length }}",
        "{{ '%3000000000s' | format('a') | length }}",
    ],
)
def test_a_template_can_neither_reach_python_nor_change_its_data_nor_grow_a_huge_text(source):
    with pytest.raises(TemplateFault):
        render(source)

    assert (DATA["order"], DATA["tags"]) == ({"id": 1}, ["a", "b"])
