"""Types that gather, and the clock of their digests."""

from django.db.models.functions import Now

from notifier.delivery_keys import read_public_id
from notifier.models import Notification

BODY = "{{ count }}: {% for item in items %}{{ item.name }} {% endfor %}"


def gathering(api, channels=("push",), *, body=BODY, digest=None, **policy):
    """A new type whose digests stay open until a test moves the clock on."""
    return api.define(channels, body=body, digest=digest or {"windowSeconds": 3600}, **policy)


def digest_of(api, event_id):
    return api.notification(event_id)["digestId"]


def stored(notification_id):
    return Notification.objects.filter(pk=read_public_id(notification_id)[0])


def closes_at(api, event_id):
    return stored(digest_of(api, event_id)).get().send_at


def let_expire(api, event_id):
    """Moves the clock on to an event's expiry, which a closed digest shares with its first."""
    stored(event_id).update(expires_at=Now())
    stored(digest_of(api, event_id)).filter(data__has_key="items").update(expires_at=Now())
