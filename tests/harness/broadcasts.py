from uuid import uuid4

from tests.harness.campaigns import ENDINGS


def follow(api, topic, add=(), remove=()):
    changes = {"add": list(add), "remove": list(remove)}
    return api.call("POST", f"/topics/{topic}/followers", changes)


def request_for(type, **more):
    """The body of a broadcast, by default to the topic `final`."""
    whom = {} if more.keys() & {"listId", "matchId"} else {"topics": ["final"]}
    return {"type": type, "idempotencyKey": uuid4().hex} | whom | more


class Broadcast:
    def __init__(self, api, type=None, **more):
        self.api, self.type = api, type or api.define()
        self.request = request_for(self.type, **more)
        self.id = api.call("POST", "/broadcasts", self.request)["broadcastId"]
        self.path = f"/broadcasts/{self.id}"

    def read(self):
        """Every look also checks that the counts add up."""
        document = self.api.get(self.path)
        for counts in (channel["counts"] for channel in document["channels"]):
            assert min(counts.values()) >= 0, counts
            assert sum(counts[name] for name in ENDINGS) == counts["audience"]
        return document

    @property
    def standing(self):
        """Its state, and the counts that are not zero."""
        document = self.read()
        return document["state"], {name: n for name, n in document["counts"].items() if n}
