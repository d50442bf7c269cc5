"""Schemathesis against the OpenAPI document. No worker runs, so nothing is sent."""

import pytest
import schemathesis
from django.core.wsgi import get_wsgi_application
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode, checks

from tests.harness.broadcasts import Broadcast
from tests.harness.inbox import as_user
from tests.harness.properties import seeded

EXAMPLES = 8
_CHECKS = [
    checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture
def known_ids(api, workers):
    """Without these, nearly every generated path would end in a 404."""
    user = api.user()
    templates = {"en": {"push": {"title": "Offer", "body": "Half price"}}}
    campaign = {"name": "A", "channel": "push", "templates": templates, "audience": {"all": True}}
    notification = workers.finish(api, api.notify(user, "order_shipped", {"orderId": "1"}))
    return {
        "user": user["userId"],
        "match": api.match([user["userId"]]),
        "notification": notification["notificationId"],
        "campaign": api.call("POST", "/campaigns", campaign)["campaignId"],
        "broadcast": Broadcast(api).id,
        "key": api.define(),
    }


def test_every_route_answers_as_documented_and_never_fails(api, known_ids, subtests):
    schema = schemathesis.openapi.from_wsgi("/openapi.json", get_wsgi_application())
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) > 30
    user = as_user(api, known_ids["user"])

    # Deletions come last, so that the others still find their rows.
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):
        cases = st.one_of(operation.as_strategy(generation_mode=mode) for mode in GenerationMode)

        @settings(seeded, max_examples=EXAMPLES, phases=[Phase.generate])
        @given(cases, st.integers(0, 3))
        def conforms(case, keep_generated_ids):
            for name in case.path_parameters if keep_generated_ids < 3 else ():
                if known := known_ids.get(name.lower().removesuffix("id").removesuffix("_")):
                    case.path_parameters[name] = known
            secret = user.key if case.path.startswith("/me/") else api.key
            case.call_and_validate(headers={"Authorization": f"Bearer {secret}"}, checks=_CHECKS)

        with subtests.test(operation.label):
            conforms()
