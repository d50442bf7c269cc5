"""Compares what the stand-ins received with what the API accepted. Each check yields breaches."""

import re
import time
from collections import defaultdict

from notifier.codes import Reason
from tests.drills.traffic import CROWD
from tests.harness import stats

# How long a call that had passed its last check may take to reach the provider.
UNDER_WAY_SECONDS = 2
PROMPT_SECONDS = 2
CODE_SECONDS = 3
# What a code needs, with how long a fault of each can delay codes after it has ended.
_NEEDED_BY_CODES = {"postgres": 2, "site": 1, "critical.sms": 8, "twilio": 1}

_TAKEN = {"sent", "delivered"}


class Audit:
    def __init__(self, stack, traffic, faults, began):
        self._stack, self._traffic, self._faults, self._began = stack, traffic, faults, began
        self._documents = {m: stack.api.notification(s.id) for m, s in traffic.singles.items()}
        self._counts = {
            "reminder": stack.api.job(traffic.match_id)["counts"],
            "offer": stack.api.get(f"/campaigns/{traffic.campaign_id}")["counts"],
        }
        # By marker, channel and address.
        self.arrivals = defaultdict(list)
        for message in stack.sandbox.messages():
            if marker := self._marker(message):
                self.arrivals[marker, message["channel"], message["to"]].append(message)
        self.copies = sum(len(messages) - 1 for messages in self.arrivals.values())
        self.in_doubt = stack.sql(
            "SELECT count(*) FROM notifier_deliveryevent"
            " WHERE reason = ANY(%s) AND created_at >= to_timestamp(%s)",
            [[Reason.NO_ANSWER.value, Reason.WORKER_LOST.value], began],
        )[0][0]
        self.held = sum(
            d["type"] == "payment_charged" and d["status"] == "unknown"
            for d in self._documents.values()
        )

    def breaches(self):
        yield from self._singles_are_accounted_for()
        yield from self._codes_arrive()
        yield from self._counts_add_up()
        yield from self._stats_agree()
        yield from self._copies_are_bounded()
        yield from self._nothing_arrives_late()
        yield from self._nothing_is_claimed_in_the_pause()
        yield from self._intake_answers()
        if self._traffic.tag + "n" in self._stack.logs():
            yield "A log quotes a message's data"

    def calls_while_away(self, service):
        spans = [f.away for f in self._faults if f.target == service and f.away]
        calls = self._traffic.calls
        return [c for c in calls if any(start < c.began < end for start, end in spans)]

    def undisturbed_codes(self):
        """The seconds until each code's text arrived, if all that it needs was up."""
        return {
            marker: at - single.asked_at
            for marker, single, at in self._codes()
            if at
            and not any(
                fault.began - CODE_SECONDS
                < single.asked_at
                < fault.ended + _NEEDED_BY_CODES[fault.target]
                for fault in self._faults
                if fault.target in _NEEDED_BY_CODES
            )
        }

    def _codes(self):
        for marker, single in self._traffic.singles.items():
            if single.type == "login_code":
                texts = self.arrivals.get((marker, "sms", single.user["phone"]))
                yield marker, single, texts and texts[0]["at"]

    def _codes_arrive(self):
        """No fault outlasts a code, and the second SMS account has none. So every code must."""
        for marker, single, texted_at in self._codes():
            mails = self.arrivals.get((marker, "email", single.user["email"]))
            if not (at := texted_at or (mails and mails[0]["at"])) or at > single.expires_at:
                yield f"A code did not arrive in its life: {self._documents[marker]}"
        for marker, seconds in self.undisturbed_codes().items():
            if seconds > CODE_SECONDS:
                asked = time.strftime(
                    "%H:%M:%S", time.gmtime(self._traffic.singles[marker].asked_at)
                )
                yield f"A code asked for at {asked} took {seconds:.1f} s, undisturbed"

    def _marker(self, message):
        if (message.get("data") or {}).get("matchId") == self._traffic.match_id:
            return "reminder"
        found = re.search(rf"{self._traffic.tag}(n\d+|offer)", message["body"])
        return found and ("offer" if found[1] == "offer" else found[0])

    def _singles_are_accounted_for(self):
        arrived = {(marker, channel) for marker, channel, _ in self.arrivals}
        for marker, document in self._documents.items():
            single, deliveries = self._traffic.singles[marker], document["deliveries"]
            channels = {delivery["channel"] for delivery in deliveries}
            if not document["final"] or not deliveries:
                yield f"Not final: {document}"
            if single.type == "order_shipped" and channels != {"push", "email"}:
                yield f"A channel has no record: {document}"
            for channel in {"push", "email", "sms", "whatsapp"} - channels:
                if (marker, channel) in arrived:
                    yield f"Arrived by {channel} without a record: {document}"
            for delivery in deliveries:
                if not _agrees(delivery, (marker, delivery["channel"]) in arrived, single):
                    yield f"The record disagrees with the provider: {delivery} of {single}"

    def _counts_add_up(self):
        for marker, counts in self._counts.items():
            parts = ("sent", "failed", "unknown", "skipped", "notReached", "pending")
            reached = sum(key[0] == marker for key in self.arrivals)
            if not sum(counts[part] for part in parts) == counts["audience"] == CROWD:
                yield f"The {marker}'s counts do not add up: {counts}"
            if counts["pending"] or counts["notReached"]:
                yield f"The {marker} missed people: {counts}"
            # An opt-out whose answer was lost is repeated, so every one that holds is known.
            if counts["skipped"] > len(self._traffic.opt_outs):
                yield f"The {marker} skipped people who had not opted out: {counts}"
            if not counts["sent"] <= reached <= counts["sent"] + counts["unknown"]:
                yield f"The {marker} reached {reached} people, but counts {counts}"

    def _stats_agree(self):
        for row in self._stack.sql(stats.DISAGREEMENTS):
            yield f"A daily count differs from the deliveries: {row}"

    def _copies_are_bounded(self):
        charges = [
            key[0]
            for key, messages in self.arrivals.items()
            for _ in messages
            if (single := self._traffic.singles.get(key[0])) and single.type == "payment_charged"
        ]
        if len(charges) != len(set(charges)):
            yield f"Charge notices arrived twice: { {c for c in charges if charges.count(c) > 1} }"
        for key, messages in self.arrivals.items():
            if sum(not _is_copy(message) for message in messages) > 1:
                yield f"A copy does not say that it is one: {key}"
        if self.copies > self.in_doubt:
            yield f"{self.copies} copies, but only {self.in_doubt} calls were in doubt"

    def _nothing_arrives_late(self):
        paused_at, resumed_at = self._traffic.pause
        for (marker, _, address), messages in self.arrivals.items():
            single = self._traffic.singles.get(marker)
            opted_out = self._traffic.opt_outs.get(address)
            if single and opted_out and single.asked_at > opted_out:
                yield f"{marker} was asked for after an opt-out, and arrived"
            for message in messages:
                in_pause = marker == "offer" and message["at"] < resumed_at
                stops = {
                    "its expiry": single and single.expires_at,
                    "an opt-out": opted_out,
                    "the pause": in_pause and paused_at,
                }
                for stop, moment in stops.items():
                    if moment and message["at"] > self._last_under_way(moment):
                        late = message["at"] - moment
                        yield f"{marker} arrived by {message['channel']} {late:.1f} s after {stop}"

    def _last_under_way(self, moment):
        """A call that was frozen on its way out completes when its worker thaws."""
        thaws = [
            fault.ended
            for fault in self._faults
            if fault.name == "freeze" and "." in fault.target
            if fault.began < moment + UNDER_WAY_SECONDS
        ]
        return max([moment, *thaws]) + UNDER_WAY_SECONDS

    def _nothing_is_claimed_in_the_pause(self):
        [(claimed,)] = self._stack.sql(
            "SELECT count(*) FROM notifier_delivery d"
            " JOIN notifier_notification n ON n.id = d.notification"
            " WHERE n.origin ->> 'campaignId' = %s"
            " AND d.claimed_at BETWEEN to_timestamp(%s) AND to_timestamp(%s)",
            [str(self._traffic.campaign_id), *self._traffic.pause],
        )
        if claimed:
            yield f"{claimed} offers were claimed while the campaign was paused"

    def _intake_answers(self):
        for call in self._traffic.calls:
            if call.status not in (202, 422, 503, None):
                yield f"Intake answered {call.status}"
        for call in self.calls_while_away("redis"):
            if call.status not in (202, 422) or call.ended - call.began > PROMPT_SECONDS:
                yield f"Without Redis: {call.status} after {call.ended - call.began:.1f} s"
        back = [f.away[1] for f in self._faults if f.target == "postgres"]
        for call in self.calls_while_away("postgres"):
            if call.status != 503 and not any(call.began < at < call.ended for at in back):
                yield f"Without PostgreSQL: {call.status}"


def _agrees(delivery, arrived, single):
    status, reason = delivery["status"], delivery["reason"]
    if status in _TAKEN:
        return arrived
    if status == "unknown":
        return True
    if status == "expired":
        return not arrived and bool(single.expires_at)
    expected = ("opted_out", "no_address", "unverified", "retries_exhausted", "fell_back")
    return not arrived and reason in expected


def _is_copy(message):
    opening = message.get("title") or message.get("subject") or message["body"]
    return opening.startswith(("Copy", "In case you missed it"))
