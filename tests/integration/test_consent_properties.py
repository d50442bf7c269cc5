"""For any history, what is sent agrees with a small model of the manual's rules."""

import random
from collections import defaultdict

import pytest
from django.test import Client

from notifier.codes import Channel
from notifier.models import NotificationType, Recipient
from notifier.people import unsubscribe_links
from tests.harness.api import outcomes

CHANNELS = ("push", "email", "sms")
FIELDS = {"email": "email", "sms": "phone"}
USERS = ("ana", "bo")
# So few that the two users often share one.
ADDRESSES = {"email": ["a@example.com", "b@example.com"], "phone": ["+12025550143", "+12025550144"]}


class Model:
    def __init__(self):
        # Each type's category, and whether it is on by default.
        self.types = {}
        self.users = {}
        # By user id or address: {(name, channel): enabled}.
        self.choices = defaultdict(dict)
        # Each is a user id, a category, and the id or address that it covers.
        self.blocks = set()
        self.blocks_left_behind = set()

    def is_within(self, narrow, wide):
        category = self.types.get(narrow[0], [None])[0]
        return wide[0] in (narrow[0], category, "*") and wide[1] in (narrow[1], "*")

    def addresses(self, user, channel):
        return [self.users[user][f] for c, f in FIELDS.items() if channel in (c, "*")]

    def choose_for(self, owner, choice, enabled):
        made = self.choices[owner]
        for other in [c for c, on in made.items() if on and self.is_within(c, choice)]:
            if not enabled:
                del made[other]
        # An address that has never opted out records no opt-in.
        if made or not enabled or owner in USERS:
            made[choice] = enabled

    def choose(self, user, choice, enabled):
        for owner in [user, *self.addresses(user, choice[1])]:
            self.choose_for(owner, choice, enabled)

    def readdress(self, user, addresses):
        before, self.users[user] = self.users.get(user, {}), addresses
        for channel, field in FIELDS.items():
            if (address := addresses[field]) == before.get(field):
                continue
            self.blocks |= {(user, block[1], address) for block in self.blocks if block[0] == user}
            own = {c: on for c, on in self.choices[user].items() if c[1] in (channel, "*")}
            offs = [c for c in own if not own[c]]
            ons = [c for c in own if offs and own[c] and not self.is_off(address, c)]
            for choice in offs + ons:
                self.choose_for(address, choice, own[choice])

    def block(self, user, category):
        self.blocks |= {(user, category, owner) for owner in [user, *self.addresses(user, "*")]}

    def lift(self, user, category):
        """Returns False if it is refused, since all that covers them is another user's."""
        own = {block for block in self.blocks if block[:2] == (user, category)}
        covering = {(category, address) for address in self.addresses(user, "*")}
        lifts_any = own or self.blocks_left_behind & covering
        self.blocks -= own
        self.blocks_left_behind -= covering
        return lifts_any or not any(block[1:] in covering for block in self.blocks)

    def erase(self, user):
        self.choices[user] = {c: on for c, on in self.choices[user].items() if not on}
        for choice in self.choices[user]:
            for address in self.addresses(user, choice[1]):
                self.choices[address].setdefault(choice, False)
        for _, category, _ in [block for block in self.blocks if block[0] == user]:
            self.block(user, category)
        of_addresses = {b for b in self.blocks if b[0] == user and b[2] != user}
        self.blocks -= of_addresses
        self.blocks_left_behind |= {block[1:] for block in of_addresses}
        del self.users[user]

    def is_off(self, owner, message):
        made = {c: on for c, on in self.choices[owner].items() if self.is_within(message, c)}
        return any(
            not any(on and self.is_within(other, off) for other, on in made.items())
            for off in made
            if not made[off]
        )

    def wants(self, user, type, channel):
        opted_in = any(self.choices[user].get((type, c)) for c in (channel, "*"))
        owners = [user, *self.addresses(user, channel)]
        is_off = any(self.is_off(owner, (type, channel)) for owner in owners)
        return (self.types[type][1] or opted_in) and not is_off

    def is_blocked(self, user, type, channel):
        covered = self.blocks_left_behind | {block[1:] for block in self.blocks}
        names, owners = (type, self.types[type][0]), [user, *self.addresses(user, channel)]
        return any((name, owner) in covered for name in names for owner in owners)


class History:
    """Does each step to the product and to the model."""

    def __init__(self, api, seed):
        self.api, self.random, self.model, self.links = api, random.Random(seed), Model(), []
        for user in USERS:
            self.readdress(user)
        self.add_type(USERS[0], "marketing")

    def step(self):
        steps = [self.choose] * 6 + [self.click, self.import_row, self.block, self.lift]
        steps += [self.erase, self.readdress, self.add_type]
        self.random.choice(steps)(self.random.choice(USERS))

    def name(self):
        categories = {category for category, _ in self.model.types.values() if category}
        return self.random.choice(sorted([*self.model.types, *categories, *categories]))

    def choice(self):
        return self.random.choice(["*", self.name(), self.name()]), self.random.choice(
            ["*", *CHANNELS]
        )

    def add_type(self, user, category=None):
        category = category or self.random.choice(["marketing", "news", None])
        is_on = self.random.random() < 0.75
        key = self.api.define(CHANNELS, priority="bulk", category=category, defaultEnabled=is_on)
        # Random keys would make the order, and so the history, differ between runs.
        renamed = f"type-{len(self.model.types)}"
        NotificationType.objects.filter(key=key).update(key=renamed)
        self.model.types[renamed] = category, is_on

    def readdress(self, user):
        self.model.readdress(user, {f: self.random.choice(each) for f, each in ADDRESSES.items()})
        self.api.call("PUT", f"/users/{user}", self.model.users[user])
        self.api.call("POST", f"/users/{user}/devices", {"token": user, "platform": "fcm"})
        pk = Recipient.objects.get(user_id=user).pk
        self.links.append((user, pk, self.model.users[user]["email"]))

    def choose(self, user):
        choice, enabled = self.choice(), self.random.random() < 0.6
        self.api.prefer({"userId": user}, *choice, enabled)
        self.model.choose(user, choice, enabled)

    def import_row(self, user):
        choice = self.choice()
        rows = f"userId,optOut\n{user},{':'.join(choice)}\n"
        self.api.call("POST", "/users/import", raw=rows, content_type="text/csv")
        self.model.choose(user, choice, False)

    def click(self, _):
        """One click on a link from any earlier time."""
        (user, pk, mailbox), key = (
            self.random.choice(self.links),
            self.random.choice([*self.model.types]),
        )
        type_id = NotificationType.objects.get(key=key).pk
        Client().post(unsubscribe_links.link(pk, type_id, Channel.EMAIL, mailbox))
        choice = self.model.types[key][0] or key, "email"
        if Recipient.objects.filter(pk=pk).exists() and self.model.users[user]["email"] == mailbox:
            self.model.choose(user, choice, False)
        else:
            self.model.choose_for(mailbox, choice, False)

    def block(self, user):
        self.api.call("PUT", f"/users/{user}/blocks/{(name := self.name())}", {"reason": "Asked"})
        self.model.block(user, name)

    def lift(self, user):
        names = sorted(category for owner, category, _ in self.model.blocks if owner == user)
        name = self.random.choice(names or [self.name()])
        answer = self.api.request("DELETE", f"/users/{user}/blocks/{name}")
        assert answer.status_code == (204 if self.model.lift(user, name) else 409)

    def erase(self, user):
        self.api.call("DELETE", f"/users/{user}")
        self.model.erase(user)
        self.readdress(user)


@pytest.mark.parametrize("seed", range(6))
def test_any_history_agrees_with_the_model(api, workers, monkeypatch, seed):
    history = History(api, seed)
    model = history.model
    for turn in range(3):
        for _ in range(12):
            history.step()
        if turn == 1:
            # From here on nobody is skipped early, so the claim alone decides.
            monkeypatch.setattr("notifier.sending.prepare.choices", _AlwaysWants)
        sent = {(u, type): api.notify({"userId": u}, type) for u in USERS for type in model.types}
        shown = {
            (user, line["type"], line["channel"]): line["enabled"]
            for user in USERS
            for line in api.get(f"/users/{user}/preferences")
        }
        for (user, type), id in sent.items():
            for channel, status, _ in outcomes(workers.finish(api, id)):
                message = user, type, channel
                assert shown[message] == model.wants(*message), message
                may_go = model.wants(*message) and not model.is_blocked(*message)
                assert status == ("sent" if may_go else "skipped"), message


class _AlwaysWants:
    @staticmethod
    def wants(*_):
        return True
