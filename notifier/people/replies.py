"""Texts that people send back. Some opt out or in again, and all are kept for support."""

import re
import unicodedata
from collections.abc import Iterable

from django.db import transaction
from django.db.models import QuerySet

from notifier.codes import Metric
from notifier.models import Reply
from notifier.people import suppressions
from notifier.stats import journal
from notifier.validation import values
from notifier.validation.storable import make_storable

MAX_LENGTH = 1600


def _words(text: str) -> list[str]:
    """Split a text into lower-case words, without punctuation or Latin letters' accents."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).casefold())
    # `\w` would cut a Hindi word at each of its vowel signs.
    return "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in plain).split()


def _phrases(*lines: str) -> frozenset[str]:
    return frozenset("".join(_words(phrase)) for line in lines for phrase in line.split(","))


# These opt out whatever follows them. The languages are those of the preference page.
_OPENS_A_STOP = _phrases(
    "stop, stop all, unsubscribe, unsub, opt out",
    "darme de baja, darse de baja, desuscribir, desuscribirme",
    "descadastrar, descadastre, desinscrever",
    "arrêt, arrête, arrêter, arrêtez, désabonner, désabonnement, désinscrire",
    "stopp, abmelden",
    "स्टॉप, अनसब्सक्राइब",
    *(f"no more {what}" for what in ("text", "texts", "messages", "msgs", "sms", "offers", "spam")),
    *(f"{no} {verb} me" for no in ("don't", "do not") for verb in ("text", "message", "contact")),
    *(
        f"{remove} {which} list"
        for remove in ("remove me from", "take me off")
        for which in ("the", "this", "your")
    ),
    "quit texting, leave me alone",
    "no más mensajes, no más sms, no quiero más mensajes",
    "não quero mais receber, não quero receber mais, não quero mais mensagens",
    "keine sms mehr, keine nachrichten mehr",
)
# These also begin ordinary requests, such as "Cancel my order", so they must be the whole reply.
_IS_A_STOP = _phrases(
    "cancel, end, quit, revoke, remove, remove me, take me off, no more",
    "baja, alto, basta, parar, cancelar, salir, detener, fin, no más",
    "sair, pare",
    "annuler",
    "ende, abbestellen, beenden",
    "बंद, बंद करो, बंद करें, रोको, रोकें, band karo",
)
_IS_A_START = _phrases("start, unstop, yes")
# Carriers keep their own block on North America's toll-free numbers, and only these lift it.
_IS_A_TOLL_FREE_START = (["start"], ["unstop"])
_TOLL_FREE = re.compile(r"\+?18(00|22|33|44|55|66|77|88)\d{7}")
_COURTESIES = re.compile(
    r"(?<!\S)(please|pls|plz|thanks|thank you|now|por favor|gracias|obrigad[oa]|merci|svp|stp"
    r"|s il (vous|te) plait|bitte|danke|कृपया|धन्यवाद)(?!\S)"
)
# Enough for the longest phrase above, and for S.T.O.P.
_OPENING_WORDS = 5


def effect_of(text: str, to: str = "", keyword: str = "") -> Reply.Effect:
    """Judge a text that was sent to the number `to`. `keyword` is what its provider took it for."""
    all_words = _words(text[:MAX_LENGTH])
    words = _COURTESIES.sub("", " ".join(all_words)).split()
    openings = {"".join(words[:count]) for count in range(1, _OPENING_WORDS + 1)}
    if keyword == "STOP" or "".join(words) in _IS_A_STOP or openings & _OPENS_A_STOP:
        return Reply.Effect.STOP
    if _TOLL_FREE.fullmatch(to):
        starts = all_words in _IS_A_TOLL_FREE_START
    else:
        starts = keyword == "START" or "".join(words) in _IS_A_START
    return Reply.Effect.START if starts else Reply.Effect.NONE


@transaction.atomic
def take(
    number: str,
    text: str,
    message_id: str,
    to: str = "",
    keyword: str = "",
    *,
    account: str,
    sender: str,
    channel: int,
) -> None:
    """Store a reply and act on it. One that its provider repeats is ignored."""
    number = values.current_number(make_storable(number))[:32]
    reply = Reply(
        number=number,
        text=make_storable(text[:MAX_LENGTH]),
        effect=effect_of(text, to or sender, keyword),
        channel=channel,
        account=account,
        message_id=make_storable(message_id)[:255],
    )
    # Acting again could let a repeated START undo the STOP that followed it.
    if message_id and Reply.objects.filter(account=account, message_id=reply.message_id).exists():
        return
    Reply.objects.bulk_create([reply], ignore_conflicts=True)
    if reply.effect == Reply.Effect.STOP and suppressions.note_stop(number, sender, channel):
        journal.add(Metric.OPT_OUTS, channel, account=account)
    elif reply.effect == Reply.Effect.START:
        suppressions.note_start(number, sender, channel)


def from_numbers(numbers: Iterable[str]) -> QuerySet[Reply]:
    return Reply.objects.filter(number__in=numbers).order_by("-id")
