"""Tells from a column's heading whether it is about consent, and for which channel.

An English heading is about its last word. So `email_opt_in` is consent, and `opt_in_source` is a
source. Only the words below are known, and any other word before that one leaves it uncertain.
"""

import re
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from notifier.codes import Channel
from notifier.imports.files.rows import snake_case
from notifier.models.consent import EVERY_CHANNEL


class Question(Enum):
    # A no means that the person has left, as under `Accepts Marketing`.
    WANTS = auto()
    # A yes or a date means it, as under `Unsubscribed`.
    LEFT = auto()
    # Only a word such as `unsubscribed` means it. `cancelled` may be about a paid plan.
    STATUS = auto()
    # Anything but a no means it, as under `Self Excluded`: `active`, `6 months` or a date.
    EXCLUDED = auto()


class Heading(NamedTuple):
    question: Question
    channels: tuple[int, ...]
    # False if it may be about something else, as `partner_marketing` or `plan_status` may.
    is_certain: bool = True
    # True if it can only be consent, so that a value which is not understood is a fault.
    needs_answer: bool = False
    is_complaint: bool = False


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_OPT_OUTS = _words("unsub unsubbed unsubscribe unsubscribed optout optedout donot dnc dnd")
_BOUNCES = _words("bounce bounced clean cleaned")
_COMPLAINTS = _words("complaint complained spam")
_BARS = _words("suppressed suppression suppressions blacklisted blocklisted denylisted")
_OPT_INS = _words("optin optedin consent consented subscribe subscribed contactable mailable")
_TOPICS = _words("marketing newsletter promotional")
# These say nothing without a channel or a kind of message: `enabled` may be about the account.
_PERMITS = _words(
    "accept accepts accepted allow allows allowed can ok receive receives want wants enabled "
    "permission permissions preference preferences subscription"
)
_FORBIDS = _words("no disabled exclude excluded")
_MESSAGES = _words(
    "contact notification notifications communication communications messages newsletters "
    "offers promo promos promotions"
)
_STATUSES = _words("status state subscription tag tags label labels segment")
_TIMES = _words("at on date time timestamp")
_PREPOSITIONS = _words("of from to for by via")
_FILLERS = _words(
    "is has all any global flag hard user customer buyer member subscriber list gdpr given "
    "information and or"
)
_CHANNELS = {
    **{channel.code: channel for channel in Channel},
    **dict.fromkeys(_words("emails mail mailing emailable newsletter") | _BOUNCES, Channel.EMAIL),
    **dict.fromkeys(_COMPLAINTS | {"mailable"}, Channel.EMAIL),
    **dict.fromkeys(_words("text texts phone"), Channel.SMS),
}
_LEAVES = _OPT_OUTS | _BOUNCES | _COMPLAINTS | _BARS
_SUBJECTS = _LEAVES | _OPT_INS | _TOPICS | _PERMITS | _FORBIDS | _MESSAGES | _STATUSES
_MODIFIERS = (_TIMES | _PREPOSITIONS | _FILLERS | _CHANNELS.keys()) - _SUBJECTS
_KNOWN = re.compile("|".join(sorted(_SUBJECTS | _MODIFIERS, key=len, reverse=True)))
_IN_TWO_WORDS = re.compile(r"(?<![a-z])(opt|opted|do|e|un|black|block|whats)_")
_SELF_EXCLUSION = re.compile(
    r"self_?exclu(ded?|sion)(_?(flag|status|state|active|period|duration|type|since|from|until|to"
    r"|(start|end)s?|expir(y|es)|at|on|date|time))*$"
)
_NOT_A_FACT = ("can_", "may_", "allow_", "not_", "is_not_", "never_")
_NEGATED = re.compile(r"^(is_)?(not|non|never)_?(subscribed|opted_?in|consented)")


@lru_cache(maxsize=4096)
def read(name: str) -> Heading | None:
    if _SELF_EXCLUSION.search(text := snake_case(name[:200])) and not text.startswith(_NOT_A_FACT):
        return Heading(Question.EXCLUDED, (EVERY_CHANNEL,))
    words = _split(name)
    # A heading such as `Unsubscribed from tips` is about what stands before its preposition.
    said = next(
        (words[:n] for n, w in enumerate(words) if w in _PREPOSITIONS and _SUBJECTS & {*words[:n]}),
        words,
    )
    subjects = [word for word in said if word not in _MODIFIERS]
    channels = tuple(dict.fromkeys(_CHANNELS[word] for word in words if word in _CHANNELS))
    if words in (["sms"], ["push"], ["whatsapp"]) and channels:
        return Heading(Question.WANTS, channels)
    # `Email No` and `No of emails` are numbers.
    if (
        not subjects
        or subjects[-1] not in _SUBJECTS
        or "no" in words[1:]
        or words[:2] == ["no", "of"]
    ):
        return None
    has = set(words).intersection
    is_certain = set(words) <= _SUBJECTS | _MODIFIERS
    names_messages = bool(channels or has(_TOPICS | _MESSAGES))
    if has(_LEAVES) or (has(_FORBIDS) and names_messages):
        question, is_likely = Question.LEFT, has(_OPT_OUTS | _TOPICS)
    elif has(_TIMES):
        # No date of an opt-in or of a status says that someone has left.
        return None
    elif has(_OPT_INS | _TOPICS) or (has(_PERMITS) and names_messages):
        question, is_likely = Question.WANTS, has(_TOPICS) or has(_OPT_INS if channels else ())
    elif has(_STATUSES):
        question, is_likely = Question.STATUS, has(_STATUSES)
    else:
        return None
    if not (is_certain or is_likely):
        return None
    needs_answer = is_certain and bool(has(_OPT_OUTS | _OPT_INS | {"accept", "accepts"}))
    is_complaint = bool(has(_COMPLAINTS))
    return Heading(question, channels or (EVERY_CHANNEL,), is_certain, needs_answer, is_complaint)


def _split(name: str) -> list[str]:
    text = _NEGATED.sub("unsubscribed", snake_case(name[:200]))
    words: list[str] = []
    for word in _IN_TWO_WORDS.sub(r"\1", text).split("_"):
        # Some exports run their words together, as in `EMAILOPTOUT`.
        parts = _KNOWN.findall(word)
        words += parts if "".join(parts) == word else [word]
    return words
