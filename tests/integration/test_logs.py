import json
import logging

import pytest
from celery import shared_task
from django.db import Error, connection
from django.test import Client

from notifier.api.endpoint import Endpoint

logger = logging.getLogger("notifier.test")


def test_a_send_is_logged_by_id_without_its_address_or_code(api, workers, log):
    user = api.user(email=None)
    code = api.notify(user, "login_code", {"code": "s3cr3tc0de"})
    workers.run_until(lambda: api.notification(code)["status"] == "sent")

    [line] = [line for line in map(json.loads, log().splitlines()) if "notificationId" in line]
    assert (line["notificationId"], line["outcome"]) == (code, "accepted")
    assert "s3cr3tc0de" not in log()
    assert user["phone"][1:] not in log()


@pytest.mark.parametrize(
    ("statement", "kept"),
    [
        ("SELECT 'secretvalue'::int", "InvalidTextRepresentation"),
        (
            "INSERT INTO notifier_recipient (user_id) VALUES ('secretvalue'), ('secretvalue')",
            "recipient_user_id",
        ),
    ],
)
def test_a_database_error_keeps_its_names_and_loses_its_values(log, statement, kept):
    with pytest.raises(Error) as raised, connection.cursor() as cursor:
        cursor.execute(statement)
    logger.error("It failed: %s", raised.value, exc_info=raised.value)

    assert kept in json.loads(log())["message"]
    assert "secretvalue" not in log()


def test_a_failed_request_is_logged_by_route_and_not_by_path(api, log, monkeypatch):
    def fail(self, request):
        raise ValueError(request.path)

    monkeypatch.setattr(Endpoint, "perform_authentication", fail)

    response = Client(raise_request_exception=False).delete("/users/1/devices/secretvalue")

    line = json.loads(log())
    assert response.status_code == 500
    assert line["message"] == "DELETE /users/<id:user_id>/devices/<id:token> answered 500"
    assert line["errors"][0]["error"] == "ValueError"
    assert line["errors"][0]["at"][-1].endswith(" fail")
    assert "secretvalue" not in log()


def test_a_failed_task_does_not_quote_its_exception(log):
    @shared_task(name="tests.fail")
    def fail():
        raise KeyError("secretvalue")

    fail.apply()

    assert json.loads(log())["message"] == "Task tests.fail raised unexpected"
    assert "secretvalue" not in log()


def test_a_library_cannot_log_a_mailbox_or_a_number(log):
    logging.getLogger("library").warning("Refused <%s> and %s", "al@example.com", "+12025550143")

    assert json.loads(log())["message"] == "Refused <[hidden]> and [hidden]"


def test_a_warning_is_not_repeated_for_every_request(log):
    for _ in range(100):
        logger.warning("Redis is away")

    assert len(log().splitlines()) in (1, 2)
