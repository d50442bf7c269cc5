"""Keeps an erased person's opt-outs and blocks as hashes.

`recipients.restore_opt_outs` gives them back if their user id returns. Their opt-ins are not kept,
since the evidence for those is erased.
"""

from notifier.models import Block, HashedPreference, Recipient
from notifier.people import blocks, hashes, mentions, preferences


def keep(recipient: Recipient) -> None:
    """Call it before the person's rows are deleted."""
    addresses = hashes.own_addresses([recipient.pk])[recipient.pk]
    rows = [
        HashedPreference(digest=digest, type_key=off.type_key, channel=off.channel, enabled=False)
        for off in recipient.preferences.filter(enabled=False)
        for digest in [
            hashes.of_user_id(recipient.user_id),
            *(d for kind, d in addresses.items() if preferences.concerns(off.channel, kind)),
        ]
    ]
    # Where an address has a row already, that is this choice or a later one.
    HashedPreference.objects.bulk_create(rows, ignore_conflicts=True)
    blocks.extend([hashes.Gained(recipient.pk, *address) for address in addresses.items()])
    mentions.Names(recipient).redact(Block.objects.filter(recipient=recipient), "reason")
