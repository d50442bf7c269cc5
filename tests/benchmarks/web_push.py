"""A campaign by Web Push, which encrypts each message, beside the same one by FCM."""

from pathlib import Path
from statistics import median
from tempfile import mkdtemp

from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.benchmarks.figures import Figure, interleaved, ratio
from tests.benchmarks.receiver import TOKEN_TAIL
from tests.benchmarks.throughput import PEOPLE, push_rate
from tests.benchmarks.world import running_world

# Browsers are numbered from 1 in the receiver's log, as phones are. They share their keys, which
# saves the workers nothing: each message has a key exchange of its own.
_SUBSCRIBE = """
UPDATE notifier_address SET platform = 'webpush', keys = %(keys)s,
    value = %(url)s || '/webpush/' || lpad((recipient_id - %(phones)s)::text, 9, '0') || %(tail)s
WHERE kind = 1 AND recipient_id > %(phones)s
"""


def web_push_campaign(world, people=PEOPLE):
    # It has a stack of its own, since the other benchmarks expect everyone to have a phone.
    with running_world(Path(mkdtemp(dir=world.folder))) as own:
        own.populate(2 * people)
        subscription = {"url": own.receiver.url, "tail": TOKEN_TAIL, "keys": _keys()}
        own.sql(_SUBSCRIBE, subscription | {"phones": people})
        own.sql("VACUUM notifier_address")
        phones = own.audience(range(1, people + 1))
        browsers = own.audience(range(people + 1, 2 * people + 1))
        rates = interleaved(
            fcm=lambda: push_rate(own, people, lambda: own.start_campaign("push", phones)),
            web=lambda: push_rate(own, people, lambda: own.start_campaign("push", browsers)),
        )
    yield Figure("Push campaign by FCM", median(rates["fcm"]), "/s")
    yield Figure("The same by Web Push", median(rates["web"]), "/s")
    yield Figure("Ratio of Web Push to FCM", ratio(rates["web"], rates["fcm"]), at_least=0.3)


def _keys():
    public_key = ec.generate_private_key(ec.SECP256R1()).public_key()
    return public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint) + bytes(16)
