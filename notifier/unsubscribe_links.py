"""Signed links that switch off one type on one channel."""

from django.conf import settings
from django.core.signing import Signer


def link(recipient: int, type_id: int, channel: int) -> str:
    token = Signer(salt="unsubscribe", sep=".").sign(f"{recipient}-{type_id}-{channel}")
    return f"{settings.NOTIFIER_PUBLIC_URL}/unsubscribe/{token}"
