"""What email providers ask of the site, beyond one event in a POST."""

import json

import pytest
from django.test import Client

from notifier.models import Suppression
from tests.harness.esps import ANN, account, posted
from tests.harness.providers import use_providers

PATH = "/webhooks/esp"


@pytest.fixture
def use(sandbox):
    return lambda esp: use_providers(sandbox, {"esp": account(esp, sandbox.url)})


def post(webhook):
    headers = dict(webhook.headers)
    return Client().post(PATH, webhook.body, headers.pop("Content-Type"), headers=headers)


def test_a_batch_of_3_mb_is_taken_to_its_last_event(use):
    use("sparkpost")
    webhook = posted("sparkpost", {"type": "bounce", "bounce_class": "10"})
    opened = {"msys": {"track_event": {"type": "open", "user_agent": "x" * 1000}}}
    body = json.dumps([opened] * 3000 + json.loads(webhook.body)).encode()

    assert len(body) > 3_000_000
    assert post(webhook._replace(body=body)).status_code == 200
    assert Suppression.objects.count() == 1


def test_a_large_batch_in_a_form_is_taken_too(use):
    use("mandrill")
    event = {"event": "hard_bounce", "msg": {"email": ANN, "subject": "x" * 3_000_000}}

    assert post(posted("mandrill", event)).status_code == 200
    assert Suppression.objects.count() == 1


def test_a_body_past_the_limit_is_refused_by_its_size(use):
    use("sparkpost")
    response = post(posted("sparkpost", {})._replace(body=b" " * (17 << 20)))

    assert (response.status_code, response.json()["code"]) == (413, "too_large")


def test_only_unisender_gos_trial_get_is_answered(use):
    use("unisender_go")
    assert Client().get(PATH).status_code == 200
    use("postmark")
    assert Client().get(PATH).status_code == 401
