"""Refusing a body takes as little work as finding its first faults."""

import tracemalloc
from unittest import mock

import pytest
from django.test import Client
from rest_framework.exceptions import ValidationError
from rest_framework.serializers import DictField, ListField, ListSerializer

from notifier.errors import Invalid
from notifier.validation import fields
from notifier.validation.storable import check_storable

CODE = {"userId": "u", "type": "login_code", "idempotencyKey": "k"}


def counting():
    """A field for texts, and the list of what it has been given."""
    child = fields.Text()
    child.run_validation = mock.Mock(wraps=child.run_validation)
    return child, child.run_validation.call_args_list


@pytest.mark.parametrize(
    ("kind", "given"),
    [
        (fields.List, [1] * 1000),
        (fields.Distinct, [1] * 1000),
        (fields.Distinct, [[]] * 1000),
        (fields.Map, dict.fromkeys(map(str, range(1000)), 1)),
    ],
)
def test_checking_stops_at_the_first_wrong_items(kind, given):
    child, checked = counting()

    with pytest.raises(ValidationError) as refusal:
        kind(child=child).run_validation(given)

    assert len(checked) == len(refusal.value.detail) == fields.MAX_WRONG_ITEMS


@pytest.mark.parametrize("kind", [fields.List, fields.Distinct, fields.Map])
def test_checking_stops_once_there_are_too_many_items(kind):
    child, checked = counting()
    names = [str(number) for number in range(1000)]
    given = dict.fromkeys(names, "text") if kind is fields.Map else names

    with pytest.raises(ValidationError, match="10"):
        kind(child=child, max_length=10).run_validation(given)

    assert len(checked) <= 11


def test_every_list_and_map_of_every_request_stops_early():
    def shapes(base):
        return [s for direct in base.__subclasses__() for s in (direct, *shapes(direct))]

    def stops_early(field):
        if not isinstance(field, ListField | DictField | ListSerializer) or field.read_only:
            return True
        return isinstance(field, fields.List | fields.Map) and stops_early(field.child)

    described = Client().get("/openapi.json").json()["components"]["schemas"]
    bodies = [shape for shape in shapes(fields.Body) if f"{shape.__name__}Request" in described]

    assert len(bodies) > 20
    assert [
        f"{shape.__name__}.{name}"
        for shape in bodies
        for name, field in shape().fields.items()
        if not stops_early(field)
    ] == []


def test_a_repeat_is_neither_checked_nor_counted():
    child, checked = counting()

    assert fields.Distinct(child=child, max_length=2).run_validation(["a", "b"] * 999) == ["a", "b"]
    assert len(checked) == 2


def test_true_is_no_repeat_of_one():
    with pytest.raises(ValidationError):
        fields.Distinct(child=fields.Identifier()).run_validation([1, True])


def test_a_fault_deep_in_a_long_list_is_named():
    with pytest.raises(Invalid) as refusal:
        check_storable({"a": [None] * 1000 + [{"b": "\0"}]})

    assert refusal.value.field == "a[1000].b"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (CODE | {"channels": [1_000_000] * 99_000}, "channels[0]"),
        (dict.fromkeys(map(str, range(70_000)), 1), "0"),
    ],
    ids=["list", "unknown fields"],
)
def test_a_megabyte_of_faults_is_refused_alone_and_in_a_batch(api, body, field):
    tracemalloc.start()
    try:
        alone = api.request("POST", "/notifications", body).json()
        [batched] = api.call("POST", "/notifications/batch", {"notifications": [body]})["results"]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert (alone["status"], alone["field"]) == (422, field)
    assert batched["error"] == alone
    assert peak < 100 << 20


def test_a_batch_refuses_a_list_of_faults_that_is_too_long_to_send_alone(api):
    body = {"notifications": [CODE | {"channels": [1] * 300_000}]}
    tracemalloc.start()
    try:
        [result] = api.call("POST", "/notifications/batch", body)["results"]
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert (result["error"]["status"], result["error"]["field"]) == (422, "channels[0]")
    assert peak < 100 << 20
