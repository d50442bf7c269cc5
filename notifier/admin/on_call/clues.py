"""What it takes to find a delivery in its provider's own log."""

from datetime import UTC, datetime

from django.utils import timezone

from notifier import accounts, deliveries
from notifier.codes import Channel
from notifier.delivery_keys import DeliveryKey, public_id
from notifier.models import Account, Address, Notification, ProviderMessage
from notifier.providers import mime


def _provider_details(key: DeliveryKey) -> dict[str, str]:
    """Return the details that find a delivery in its provider's own log, by label."""
    address = Address.objects.filter(pk=key.address).first()
    clues = {"To": address and address.value} | _of_last_call(key)
    clues["Notification id"] = public_id(key.notification, key.recipient)
    if notification := Notification.objects.filter(pk=key.notification).first():
        clues["Caller's idempotency key"] = notification.idempotency_key
    return {label: value for label, value in clues.items() if value}


def _of_last_call(key: DeliveryKey) -> dict[str, str | None]:
    own = deliveries.find([(key.recipient, key.notification, key.day)])[key[:2]]
    delivery = next((one for one in own if one.key == key), None)
    if delivery is None:
        return {}
    name = Account.objects.filter(pk=delivery.account).values_list("name", flat=True).first()
    live = accounts.named(name or "")
    sender = live.settings.provider.sender if live else ""
    call = ProviderMessage.objects.filter(**ProviderMessage.columns(key)).order_by("pk").last()
    is_mail = bool(sender) and key.channel == Channel.EMAIL
    return {
        "From": (call and call.sender) or sender,
        "Account": f"{live.name} ({live.settings.kind})" if live else name,
        "Last call began": _to_the_second(delivery.claimed_at),
        "Provider's id": delivery.message_id,
        "Message-ID": mime.message_id_of(key, sender) if is_mail else None,
        "Reference": key.reference(delivery.attempts),
    }


def _to_the_second(moment: datetime) -> str:
    """Format a time to the second, and in UTC as well, which most providers' logs use."""
    both = (timezone.localtime(moment), moment.astimezone(UTC))
    return " = ".join(dict.fromkeys(f"{one:%Y-%m-%d %H:%M:%S %Z}" for one in both))
