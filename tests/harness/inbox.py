from urllib.parse import quote
from uuid import uuid4

from tests.harness.campaigns import Campaign

HELLO = {"title": "Title", "body": "Hello"}


def inbox_type(api, parts=HELLO, channels=("inbox",), **policy):
    """A new type with these parts for the inbox, and a plain push. Returns its key."""
    key = f"type-{uuid4().hex[:10]}"
    type = {
        "priority": "transactional",
        "channels": list(channels),
        "templates": {"en": {"inbox": parts, "push": HELLO}},
    }
    api.call("PUT", f"/types/{key}", type | policy)
    return key


def inbox_campaign(api, audience, parts=HELLO, **more):
    draft = {"channel": "inbox", "templates": {"en": {"inbox": parts}}}
    return Campaign(api, audience, **draft | more)


def items(api, user_id, query=""):
    return api.get(f"/users/{quote(user_id, safe='%')}/inbox{query}")


def bodies(api, user_id, query=""):
    return [item["body"] for item in items(api, user_id, query)]
