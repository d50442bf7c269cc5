"""Rendering, beside the released engine. Each is timed in a process of its own."""

import json
import os
import subprocess
import sys
from functools import partial
from statistics import median

from tests.benchmarks.figures import Figure, interleaved, ratio
from tests.harness import newsletter, release

_TIMING = """
import itertools, json, sys, timeit, django
django.setup()
from notifier.codes import Channel
from notifier.PACKAGE.rendering import CompiledTemplate
channel, parts, data, layouts = json.load(sys.stdin)
template = CompiledTemplate(Channel.parse(channel), parts, layouts=layouts.get)
people = ({**data, "user": {"first_name": f"Ann {n}"}} for n in itertools.count())
timer = timeit.Timer(lambda: template.render(next(people)))
number, _ = timer.autorange()
print(sorted(timer.repeat(5, number))[2] / number * 1e6)
"""
_PUSH = {
    "title": "Hi {{ user.first_name | default('there') }}",
    "body": "{{ match }} starts in {{ n }} minutes.{% if out %} Out: {{ out | join }}.{% endif %}",
}
# Each case, and the share of the release's time that it may take.
_CASES = {
    "a code": (["sms", {"body": "Your code is {{ code }}."}, {"code": "123456"}, {}], 1),
    "a personal push": (["push", _PUSH, {"match": "A v B", "n": 30, "out": ["x", "y"]}, {}], 1),
    "a newsletter with its layout and text": (
        ["email", newsletter.PARTS, {"unsubscribe_url": "https://a.example/"}, newsletter.LAYOUTS],
        1 / 20,
    ),
}


def rendering(world):
    released = world.folder / "released-engine"
    assert release.unpack(release.RELEASES["format-2"], released), "Fetch the history"
    for name, (case, share) in _CASES.items():
        times = interleaved(
            ours=partial(microseconds, case, release.ROOT, "templating"),
            released=partial(microseconds, case, released, "wording"),
        )
        yield Figure(f"Rendering {name}", median(times["ours"]), "µs", under=400)
        yield Figure(
            f"Rendering {name}: share of the release's time", ratio(*times.values()), under=share
        )


def microseconds(case, folder, package):
    environment = os.environ | {
        "PYTHONPATH": str(folder),
        "DJANGO_SETTINGS_MODULE": "tests.settings",
    }
    command = [sys.executable, "-c", _TIMING.replace("PACKAGE", package)]
    return float(
        subprocess.check_output(
            command, input=json.dumps(case), cwd=folder, env=environment, text=True
        )
    )
