"""Renders cases with the released code, in whose folder it is run, and prints the results."""

import json
import sys

import django

django.setup()

from notifier.wording.rendering import CompiledTemplate, TemplateFault  # noqa: E402

from notifier.codes import Channel  # noqa: E402


def render(channel, parts, data, layouts):
    try:
        content = CompiledTemplate(Channel.parse(channel), parts, layouts=layouts.get).render(data)
    except TemplateFault:
        return None
    return [content.title, content.body, content.subject, content.text, content.html]


print(json.dumps([render(*case) for case in json.load(sys.stdin)]))
