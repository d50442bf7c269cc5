"""Deliveries that have gone wrong in the ways that staff have to deal with."""

from notifier.models import DeadLetter
from notifier.runtime import redis_client


def dead_letter(api, workers, sandbox, *, fault="error", **policy):
    """A push that failed, or got no answer, at its only attempt. The provider is then mended."""
    user = api.user()
    sandbox.switch("fcm", fault=fault)
    notification_id = api.notify(user, api.define(maxAttempts=1, **policy))
    workers.finish(api, notification_id)
    sandbox.switch("fcm", fault="none")
    redis_client.client().flushall()
    return user, notification_id, DeadLetter.objects.latest("id")


def failed_code(api, workers, sandbox, *, phone, code):
    """A login code that every SMS provider fails, for someone whose email is not verified."""
    user = api.user(phone=phone, emailVerified=False)
    type = api.get("/types/login_code") | {"maxAttempts": 2, "retrySeconds": 0.01}
    api.call("PUT", "/types/login_code", type)
    for provider in ("twilio", "vonage"):
        sandbox.switch(provider, fault="error")
    workers.finish(api, api.notify(user, "login_code", {"code": code}))
    return user
