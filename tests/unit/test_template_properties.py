"""Generated templates and data give the text that Jinja2 gives, or a fault that names its cause."""

import json
import random

import jinja2
import pytest

from notifier.codes import Channel
from notifier.templating import checking
from notifier.templating.rendering import CompiledTemplate, TemplateFault

# Several are also methods of Python's dict, which must not show through.
TEXTS, NUMBERS, LISTS = ("code", "name", "copy"), ("n", "pop"), ("tags", "items")
WORDS = ("", "", "a", "Ann Lee", "123456", " é ", "x<y", "{{ n }}")


class Oracle(jinja2.Environment):
    """Jinja2, with the manual's rules: JSON is printed as JSON, and `default` replaces a blank."""

    def __init__(self):
        super().__init__(undefined=Missing, finalize=self._printed)
        self.filters["default"] = lambda v, other: other if isinstance(v, Missing) or v == "" else v

    def getattr(self, obj, attribute):
        if not isinstance(obj, dict):
            return super().getattr(obj, attribute)
        return obj.get(attribute, self.undefined(name=attribute))

    @staticmethod
    def _printed(value):
        return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | list) else value


class Missing(jinja2.StrictUndefined):
    def __bool__(self):
        return False


class Author:
    """Writes templates whose values have the types that their operators take."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def one_of(self, depth, leaves, *forms):
        form = self.random.choice(forms if depth and self.random.random() < 0.8 else leaves)
        kinds = {"T": self.text, "N": self.number, "L": self.list, "B": self.test, "S": self.body}
        pieces = form.split("@")
        return pieces[0] + "".join(kinds[p[0]](depth - 1) + p[1:] for p in pieces[1:])

    def text(self, depth):
        return self.one_of(
            depth,
            [*TEXTS, *(f"o.{name}" for name in TEXTS), "o['name']", "'lit'", "''"],
            *("(@T)[:@N]", "(@T)[@N:]", "(@T)[-2:]", "(@T)[::-1]", "code[1:4]", "(@T ~ @T)"),
            *("@T | upper", "@T|trim", "@T | default(@T)", "@T|default('d')", "(@T ~ @N)"),
            *("@T | replace('a', 'bb')", "@L | join(', ')", "(@T if @B else @T)", "(@T or @T)"),
            *("(@T).lower()", "{'k': @T}['k']", "(@L | first | default('-'))"),
        )

    def number(self, depth):
        return self.one_of(
            depth,
            [*NUMBERS, "o.n", "0", "2"],
            *("(@N + @N)", "(@N * 2)", "(@N % 3)", "@N | default(7)", "(@T ~ '') | length"),
        )

    def list(self, depth):
        return self.one_of(
            depth,
            [*LISTS, "o.items", "['p', 'q']"],
            *("(@L)[:@N]", "(@L)[1:]", "@L | default([])", "@L | reverse | list", "[@T ~ '']"),
        )

    def test(self, depth):
        return self.one_of(
            depth,
            ["name is defined", "items is defined", "o.items is defined", "o.keys is defined"],
            *("(@T == @T)", "(@N > @N)", "(not @B)", "(@B and @B)", "(@T ~ '' in @L)", "(not @L)"),
        )

    def body(self, depth):
        return self.one_of(
            depth,
            ["words ", "line\n.", "{# note #}", " {{- name -}} "],
            *("{{ @T }}", "{{ @T }}@S", "@S{{ @N }}", "{{ @L }}", "{{ @B }}", "{{ @T if @B }}"),
            "{% if @B %}@S{% elif @L %}@S{% else %}@S{% endif %}",
            "{% for name in @L %}{{ loop.index }}{{ name }}@S{% else %}@S{% endfor %}",
            "{% with code = @T ~ '' %}@S{% endwith %}",
            "{% set v = @T %}{{ v[:2] }}",
            "{% filter upper %}@S{% endfilter %}",
        )

    def data(self, whole=False):
        pick = self.random.choice
        values = {name: pick(WORDS) for name in TEXTS} | {n: pick([0, 1, 3]) for n in NUMBERS}
        values |= {name: self.random.sample(WORDS, pick([0, 1, 3])) for name in LISTS}
        return {
            name: value for name, value in values.items() if whole or self.random.random() < 0.9
        }


@pytest.mark.parametrize("seed", range(4))
def test_the_text_is_jinja2s_or_a_missing_value_is_named(seed):
    author, oracle, agreed = Author(seed), Oracle(), 0
    for _ in range(150):
        source = f"[{author.body(4)}]"
        ours = CompiledTemplate(Channel.EMAIL, {"subject": "s", "text": source})
        checking.check(ours)
        theirs = oracle.from_string(source)
        for _ in range(4):
            data = author.data() | {"o": author.data()}
            try:
                text = ours.render(data).text
            except TemplateFault as fault:
                text, variable = None, fault.variable
            if text is None:
                holder = data["o"] if variable.startswith("o") else data
                name = variable.removeprefix("o.").removeprefix("o['").removesuffix("']")
                assert name in {*TEXTS, *NUMBERS, *LISTS} - holder.keys(), (source, data, variable)
            else:
                assert text == theirs.render(data), (source, data)
                agreed += 1

    assert agreed > 400
