"""Types that events trigger, and the clock of their messages."""

from django.db.models.functions import Now

from notifier.codes import NotificationKind
from notifier.models import Notification, Pending

HOUR = 3600


def triggered(api, channels=("push",), *, body="Order {{ n }}", trigger=None, **policy):
    """A new bulk type that follows `started` by an hour, unless `paid` comes first."""
    rule = {"event": "started", "afterSeconds": HOUR, "unless": ["paid"]} | (trigger or {})
    return api.define(channels, body=body, trigger=rule, **{"priority": "bulk"} | policy)


def retrigger(api, key, **changes):
    """Changes a type's trigger or, with no changes, removes it."""
    type = api.get(f"/types/{key}")
    trigger = type["trigger"] | changes if changes else None
    return api.call("PUT", f"/types/{key}", type | {"trigger": trigger})


def event(user, name, at=None, **data):
    return {"userId": user, "name": name, "at": at and at.isoformat(), "data": data or None}


def report(api, user, name, at=None, **data):
    body = event(user, name, at, **data)
    api.call("POST", f"/users/{body.pop('userId')}/events", body)


def report_all(api, events):
    """Returns each event's error code, or None."""
    results = api.call("POST", "/events/batch", {"events": events})["results"]
    return [result.get("error", {}).get("code") for result in results]


def history(api, user):
    """A person's messages, oldest first, each as its status and what stopped it."""
    lines = reversed(api.get(f"/users/{user}/notifications"))
    return [(line["status"], line.get("stoppedBy") or line.get("stopReason")) for line in lines]


def fall_due():
    """Moves the clock on to when every triggered message is due."""
    Notification.objects.filter(kind=NotificationKind.TRIGGERED).update(send_at=Now())
    Pending.objects.filter(parked=False).update(due_at=Now())
