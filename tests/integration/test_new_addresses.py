"""Blocks and opt-outs follow a person to the mailbox and number that they get afterwards."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from tests.harness.api import outcomes
from tests.integration.test_imports import send

NEW = {"email": "new@example.com", "phone": "+12025550143"}
NONE = {"email": None, "phone": None}


@pytest.fixture(params=["put", "import"])
def readdress(request, api):
    def readdress(user):
        if request.param == "put":
            api.call("PUT", f"/users/{user['userId']}", NEW)
        else:
            send(api, f"userId,email,phone\n{user['userId']},{NEW['email']},{NEW['phone']}\n")

    return readdress


@pytest.fixture
def offers(api):
    return api.define(["email", "sms"], priority="bulk")


@pytest.fixture
def reasons(api, workers, offers):
    """Sends a type, and returns why its mail and its text did not go."""

    def reasons(user, type=offers):
        return [line[2] for line in outcomes(workers.finish(api, api.notify(user, type)))]

    return reasons


@pytest.mark.parametrize("before", [{}, NONE], ids=["changed", "first"])
@pytest.mark.parametrize("is_erased", [False, True], ids=["", "erased"])
def test_a_block_covers_them_until_it_is_lifted(api, readdress, reasons, before, is_erased):
    user = api.user(**before)
    path = f"/users/{user['userId']}"
    api.call("PUT", f"{path}/blocks/marketing", {"reason": "Self-exclusion"})
    if is_erased:
        api.call("DELETE", path)
    readdress(user)
    twin = api.user(**NEW)

    assert reasons(twin) == ["blocked", "blocked"]
    api.call("DELETE", f"{path}/blocks/marketing")
    assert reasons(twin) == [None, None]


@pytest.mark.parametrize("before", [{}, NONE], ids=["changed", "first"])
def test_an_opt_out_covers_them_on_its_own_channel(api, readdress, reasons, before):
    user = api.user(**before)
    api.prefer(user, "marketing", "email", False)
    readdress(user)
    twin = api.user(**NEW)
    assert reasons(twin) == ["opted_out", None]

    api.prefer(twin, "marketing", "email", True)
    readdress(user)
    assert (reasons(twin), reasons(user)) == ([None, None], ["opted_out", None])


def test_an_exception_comes_along_but_lifts_nothing_of_the_addresss_own(
    api, readdress, reasons, offers
):
    user = api.user()
    api.prefer(user, "*", "*", False)
    api.prefer(user, offers, "*", True)
    api.call("POST", "/suppressions", {"address": NEW["email"], "cause": "unsubscribe"})
    readdress(user)

    assert reasons(user) == ["opted_out", None]
    assert reasons(api.user(**NEW), api.define(["email", "sms"])) == ["opted_out"] * 2


def test_one_persons_exception_lifts_no_opt_out_of_another_in_the_same_file(api, reasons, offers):
    keen, gone = api.user(), api.user()
    for user in (keen, gone):
        api.prefer(user, "marketing", "email", False)
    api.prefer(keen, offers, "email", True)
    send(api, "userId,email\n" + "".join(f"{u['userId']},{NEW['email']}\n" for u in (keen, gone)))

    assert reasons(api.user(**NEW)) == ["opted_out", None]


def test_an_import_makes_no_query_for_each_person(api):
    def queries(size):
        ids = [f"{size}-{n}" for n in range(size)]
        send(api, "userId,optOut\n" + "".join(f"{id},marketing\n" for id in ids))
        for id in ids:
            api.call("PUT", f"/users/{id}/blocks/marketing", {"reason": "Asked"})
        with CaptureQueriesContext(connection) as captured:
            send(api, "userId,email\n" + "".join(f"{id},{id}@example.com\n" for id in ids))
        return len(captured)

    assert queries(2) == queries(20)
