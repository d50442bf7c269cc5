"""The switches that make a stand-in misbehave."""

import random
from dataclasses import dataclass, fields, replace
from enum import StrEnum, auto
from typing import Any, Self

from notifier.sandbox.wire import camel_case


class Fault(StrEnum):
    NONE = auto()
    # Neither takes the message, but only the second says so: a 500 and a 503.
    ERROR = auto()
    UNAVAILABLE = auto()
    THROTTLE = auto()
    UNAUTHORIZED = auto()
    # An answer that could be about the message, its destination or the account.
    DECLINE = auto()
    # Neither takes the message nor answers.
    HANG = auto()
    TAKE_AND_HANG = auto()
    TAKE_AND_DROP = auto()
    TAKE_AND_500 = auto()
    TAKE_AND_502 = auto()


class Receipts(StrEnum):
    DELIVERED = auto()
    # Delivered, and reported before the call is answered.
    EARLY = auto()
    UNDELIVERED = auto()
    # Twilio drops the text: its queue is full, or its Messaging Service has no sender for it.
    THROTTLED = auto()
    DECLINED = auto()
    NONE = auto()


@dataclass
class Switches:
    latency: float = 0.0
    # A second; 0 for no limit.
    limit: float = 0.0
    fault: Fault = Fault.NONE
    fault_share: float = 1.0
    # The fault ends after this many calls; 0 for never.
    fault_calls: int = 0
    retry_after: int = 1
    receipts: Receipts = Receipts.DELIVERED
    receipt_delay: float = 0.1
    # SMTP only: messages on one connection; 0 for no limit.
    hang_up_after: int = 0

    def next_fault(self) -> Fault:
        fault = self.fault
        if fault is Fault.NONE or random.random() >= self.fault_share:
            return Fault.NONE
        if self.fault_calls:
            self.fault_calls -= 1
            self.fault = fault if self.fault_calls else Fault.NONE
        return fault

    def as_document(self) -> dict[str, Any]:
        return {camel_case(field.name): getattr(self, field.name) for field in fields(self)}

    def changed(self, document: dict[str, Any]) -> Self:
        """Return a copy with these switches changed. A ValueError names a wrong one."""
        known = {camel_case(field.name): field for field in fields(self)}
        changes = {}
        for name, value in document.items():
            if name not in known:
                raise ValueError(f"{name} is not a switch; these are: {', '.join(known)}.")
            try:
                parsed = type(known[name].default)(value)  # type: ignore[misc]
            except (TypeError, ValueError) as error:
                raise ValueError(f"{name}: {error}") from None
            if not isinstance(parsed, str) and not 0 <= parsed < 1e9:
                raise ValueError(f"{name} must be zero or more.")
            changes[known[name].name] = parsed
        return replace(self, **changes)
