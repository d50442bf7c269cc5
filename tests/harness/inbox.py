import json
from itertools import groupby
from urllib.parse import quote
from uuid import uuid4

import requests

from tests.harness.api import Api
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


def as_user(api, user_id, **options):
    """The API as this user's app reaches it."""
    issued = api.call("POST", f"/users/{quote(user_id, safe='')}/tokens", options)
    return Api(issued["token"], api.url)


def unread_counts(url, token):
    """Opens a stream. Each `next` gives a new count, and it ends when the site ends it."""
    headers = {"Authorization": f"Bearer {token}"}
    response = requests.get(f"{url}/me/stream", headers=headers, stream=True, timeout=180)
    assert (response.status_code, response.headers["Content-Type"]) == (200, "text/event-stream")

    def counts():
        with response:
            lines = response.iter_lines(chunk_size=None)
            sent = (json.loads(line[5:])["count"] for line in lines if line.startswith(b"data:"))
            for count, _ in groupby(sent):
                yield count

    return counts()
