"""When a queued message goes in the wording that it was accepted with."""

import pytest


def reword(api, body):
    templates = {"en": {"email": {"subject": "s", "text": body}}}
    type = {"priority": "transactional", "channels": ["email"], "templates": templates}
    api.call("PUT", "/types/t", type)


@pytest.mark.parametrize(
    ("newer", "sent"), [("{{ added }}", ["Old"]), ("{{ [[1] * (n | int)] * (n | int) }}", [])]
)
def test_it_serves_for_missing_data_and_not_for_a_runaway(api, workers, sandbox, newer, sent):
    reword(api, "Old")
    queued = api.notify(api.user(), "t", {"n": 10**5})
    reword(api, newer)
    workers.finish(api, queued)

    assert [mail["body"] for mail in sandbox.messages()] == sent
