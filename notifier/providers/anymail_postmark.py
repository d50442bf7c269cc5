"""Postmark's message streams.

It allows bulk mail only in a broadcast stream, and each stream has its own suppressions.
"""

import re
from dataclasses import replace

from notifier.codes import Priority
from notifier.providers.anymail_esps import ESPS, Esp, field
from notifier.providers.base import Outcome, Result
from notifier.providers.options import Options

# Postmark gives one by this id to each new server.
_DEFAULT_STREAM = "broadcast"
_INACTIVE_RECIPIENT = re.compile(r'"ErrorCode":\s*406\b')


def with_streams(options: Options) -> Esp:
    """Return Postmark's differences, for an account's own broadcast stream."""
    stream = _broadcast_stream(options)
    return replace(
        ESPS["postmark"],
        own_fields=lambda is_bulk: {"MessageStream": stream} if is_bulk else {},
        # An address that is reactivated for receipts and codes has not asked for marketing.
        is_resubscribe=lambda event: (
            field(event, "RecordType") == "SubscriptionChange"
            and field(event, "MessageStream") == stream
        ),
        bulk_outcome=_bulk_outcome,
    )


def _broadcast_stream(options: Options) -> str:
    # An account that carries only bulk mail can have named its stream for nothing else.
    only_bulk = options.words("priorities", []) == [Priority.BULK.code]
    named = options.table("settings").get("message_stream") if only_bulk else None
    if not (stream := options.text("broadcast_stream", named or _DEFAULT_STREAM)):
        options.refuse("broadcast_stream", "must be the id of a stream")
    return stream


def _bulk_outcome(outcome: Outcome) -> Outcome:
    if _INACTIVE_RECIPIENT.search(outcome.detail):
        # One unsubscribe closes the stream to every bulk type, whatever its category.
        return outcome._replace(result=Result.UNSUBSCRIBED)
    if outcome.result == Result.DECLINED and "stream" in outcome.detail.lower():
        # A broadcast stream that is missing or archived must not stop the account's login codes.
        return outcome._replace(local=True)
    return outcome
