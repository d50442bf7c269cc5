"""Adapters against a server that answers as each test tells it, or against the stand-ins."""

import asyncio
import time
import tomllib
from datetime import date

import pytest

from notifier.channels.content import Content
from notifier.codes import Priority
from notifier.delivery_keys import DeliveryKey
from notifier.providers import file
from notifier.providers.base import Message
from tests.harness.providers import write_providers
from tests.harness.receiver import running_receiver

KEY = DeliveryKey(7, 9, 3, 11, date(2027, 1, 1))
TEXT = "O'Hara & Sons <XI>"


@pytest.fixture
def sandbox(shared_sandbox):
    shared_sandbox.reset()
    for name in ("twilio", "vonage", "whatsapp"):
        shared_sandbox.switch(name, receipts="none")
    return shared_sandbox


@pytest.fixture
def server():
    with running_receiver() as receiver:
        yield receiver


@pytest.fixture
def adapter(sandbox):
    """Builds one of the sandbox's accounts, or a new one, with these options."""

    def build(name, **options):
        others = dict.fromkeys(tomllib.loads(sandbox.providers_file.read_text()))
        path = write_providers(sandbox, others | {name: options})
        [account] = file.read(path, "https://example.com")
        return account.provider

    return build


@pytest.fixture
def send():
    """Sends on one event loop, as a worker does."""
    with asyncio.Runner() as runner:

        def send(
            provider,
            address="+12025550143",
            *,
            body=TEXT,
            life=60,
            attempt=1,
            priority=Priority.CRITICAL,
            parts=None,
            **more,
        ):
            content = Content(TEXT, body, {"id": "1"}, TEXT, body, "<p>Hi</p>")
            content = content._replace(**parts or {})
            message = Message(KEY, attempt, address, content, priority, time.time() + life, **more)
            return runner.run(provider.send(message))

        yield send
