"""Reads why a row of suppressions is there, in the words of whichever provider exported it."""

import re
from collections.abc import Mapping
from typing import Any

from notifier.errors import Invalid
from notifier.imports.files.rows import squeeze
from notifier.models import Suppression
from notifier.people.preferences import UNSUBSCRIBE

Cause = Suppression.Cause

# An unsubscribe is stored as the address's choice, so that an opt-in can lift it.
ALL = [*Cause.values, UNSUBSCRIBE]
_CHOICES = ", ".join(ALL)

# The most exact comes first.
_REASONS = ("suppressionReason", "bounceType", "reason", "type", "event", "status")
# SparkPost's `source` holds a cause, and in a file of contacts it is where they signed up.
COLUMNS = ("cause", *_REASONS, "source")

_WORDS = {
    Cause.DEAD_ADDRESS: "deadaddress bounce bounced hardbounce hardbounced hard permanent "
    "bouncerule bademailaddress invalid invalidemail cleaned",
    Cause.COMPLAINT: "complaint complained spam spamreport spamcomplaint abuse",
    Cause.STOP: "stop",
    UNSUBSCRIBE: "unsubscribe unsubscribed unsub optout optedout listunsubscribe unsubscribelink "
    "manualsuppression",
}
_CAUSES = {word: cause for cause, words in _WORDS.items() for word in words.split()}
# An export of all contacts, or of all events, has such rows among those that are meant.
_STILL_WANTED = re.compile(
    r"(re)?subscribed?|subscriber|opt(ed)?in|active|enabled|confirmed|verified|valid|ok|pending"
    r"|unconfirmed|sent|send|processed|accepted|deliver(ed|y)|open(ed)?|click(ed)?"
)
_SOFT = re.compile(r"soft(bounced?)?|transient|temporary|undetermined|deferred|blocked")
# SMTP's codes for a mailbox that does not exist or is closed. A full or a guarded one has others.
_NO_SUCH_MAILBOX = re.compile(r"(?<![\d.])5\.([01]\.\d+|2\.1)\b|^55[0-4]\b(?!.*\b[45]\.\d\.\d)")


def read(row: Mapping[str, Any], default: str) -> str:
    """Return a row's cause. `default` is the one that the sender gave for the whole file."""
    if "cause" in row:
        if cause := _CAUSES.get(squeeze(str(row["cause"]))):
            return cause
        raise Invalid("cause", f"Must be one of {_CHOICES}.")
    words = {name: squeeze(str(row[name])) for name in COLUMNS if name in row}
    cause = next((_CAUSES[word] for word in words.values() if word in _CAUSES), "")
    for name in _REASONS:
        if not cause and _STILL_WANTED.fullmatch(words.get(name, "")):
            raise Invalid(name, "This says that all is well, so the address was not suppressed.")
    # A dead address gets no login code, so nothing in its row may speak against that.
    if (cause or default) not in (Cause.DEAD_ADDRESS, ""):
        return cause or default
    for name, word in words.items():
        if _SOFT.fullmatch(word):
            raise Invalid(name, "This bounce may pass, so the address was not suppressed.")
    reasons = [name for name in _REASONS if name in row]
    if cause or any(_NO_SUCH_MAILBOX.search(str(row[name])) for name in reasons):
        return Cause.DEAD_ADDRESS
    if reasons:
        raise Invalid(reasons[0], f"This reason is not known. Add a cause column: {_CHOICES}.")
    if not default:
        raise Invalid("cause", f"Is missing. Give one of {_CHOICES}, here or for the whole file.")
    return default
