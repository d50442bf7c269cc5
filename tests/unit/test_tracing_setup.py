import sys

import pytest

from notifier.tracing import spans, traceparents
from tests.harness.receiver import running_receiver

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
VALID = f"00-{TRACE}-{PARENT}-01"


@pytest.mark.parametrize("header", [VALID, f" {VALID}\t", f"cc-{TRACE}-{PARENT}-01-more-fields"])
def test_a_traceparent_is_stored_as_version_zero(header):
    assert traceparents.clean(header) == VALID


@pytest.mark.parametrize(
    "header",
    [
        None,
        "ana@example.com",
        VALID.upper(),
        VALID[:-1],
        f"{VALID}-more",
        f"{VALID},{VALID}",
        f"ff-{TRACE}-{PARENT}-01",
        f"00-{'0' * 32}-{PARENT}-01",
        f"00-{TRACE}-{'0' * 16}-01",
    ],
)
def test_an_invalid_traceparent_is_ignored(header):
    assert traceparents.clean(header) is None


@pytest.fixture
def named_collector(monkeypatch):
    with running_receiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", receiver.url)
        yield
        spans.stop()


@pytest.mark.parametrize(
    ("name", "value", "is_on", "warning"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/protobuf", True, ""),
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "", False, ""),
        ("OTEL_SDK_DISABLED", "TRUE", False, ""),
        ("OTEL_TRACES_EXPORTER", "none", False, ""),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", False, "the OTLP protocol must be http/protobuf"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "-1", False, "an OTEL_* variable cannot be used"),
    ],
)
def test_the_variables_decide_and_never_stop_a_process(
    named_collector, monkeypatch, caplog, name, value, is_on, warning
):
    monkeypatch.setenv(name, value)
    spans.start()

    assert spans.are_on() == is_on
    assert caplog.messages == ([f"No spans are exported: {warning}"] if warning else [])


def test_the_extra_is_imported_only_once_a_collector_is_named(named_collector, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "notifier.tracing.otlp", None)
    with monkeypatch.context() as unnamed:
        unnamed.delenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
        spans.start()
    assert caplog.messages == []

    spans.start()
    assert not spans.are_on()
    assert caplog.messages == ["No spans are exported: install Notifier with its `tracing` extra"]
