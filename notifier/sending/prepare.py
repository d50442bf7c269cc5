"""Turns targets into attempts, in two steps.

`attempts` finds addresses, checks choices and picks accounts, which is cheap. `render` is not, and
waits until the message can go. Skipping someone here saves that; the claim has the last word.
"""

from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, TypeVar

from django.utils import timezone

from notifier import channels, deliveries
from notifier.channels import push
from notifier.codes import (
    NOT_REACHED,
    REACHED,
    Channel,
    NotificationKind,
    PendingKind,
    Priority,
    Reason,
    Status,
)
from notifier.deliveries import Delivery
from notifier.delivery_keys import DeliveryKey
from notifier.models import NotificationType, Recipient, Suppression
from notifier.notifications import attachments
from notifier.notifications.compose import Composer
from notifier.notifications.splits import Split
from notifier.people import choices, night, unsubscribe_links
from notifier.people.contacts import Contact
from notifier.people.contacts import load as load_contacts
from notifier.sending import allowlist, declines, poison, watchdog
from notifier.sending.routes import Router, for_retry
from notifier.sending.work import Attempt, Target
from notifier.templating.rendering import TemplateFault
from notifier.tracking import marking

T = TypeVar("T")

# A lost code's next account starts together with its fallback, and a replay is somebody's wish.
_BESIDE_THE_FALLBACK = (Reason.UNDELIVERED, Reason.REPLAYED)


class _SharedSettings:
    """The settings that all the targets of one notification share."""

    def __init__(self, target: Target, channel: Channel, now: datetime) -> None:
        notification = target.notification
        self.id, self.type = notification.pk, notification.type
        self.split = Split.for_notification(notification)
        self.composer = Composer(notification, channel, self.split.variants if self.split else ())
        self.priority = Priority(self.type.priority)
        is_bulk = self.priority == Priority.BULK
        self.has_provider = not channels.spec_for(channel).is_stored
        is_test = notification.kind == NotificationKind.TEST
        self.keeps_quiet_hours = not is_test and night.keeps_quiet_hours(self.type, channel)
        self.one_click = (
            is_bulk
            and channels.spec_for(channel).has_unsubscribe_header
            and not self.type.mandatory
        )
        self.has_files = notification.attachment_bytes > 0 and channel == attachments.CHANNEL
        # A fallback to the number that the first channel used needs no more proof than that did.
        used = {channels.spec_for(each).address_kind for each in notification.channels}
        self.needs_verified = channels.spec_for(channel).address_kind not in used
        self.wanted_by_default = choices.wants(self.type, channel, ())
        self.stop = Reason.NONE
        if notification.cancelled_at:
            self.stop = Reason.CANCELLED
        elif notification.expires_at <= now:
            self.stop = Reason.EXPIRED


class Preparation:
    def __init__(self, targets: Sequence[Target], *, untouched: bool = False) -> None:
        """Load the targets' people and earlier deliveries.

        `untouched` says that there can be none of those.
        """
        self._channel = targets[0].batch.channel
        self._has_devices = channels.spec_for(self._channel).has_devices
        self._now = timezone.now()
        self._allowed = allowlist.current()
        self._router = Router(self._channel)
        self._watch = watchdog.own_watch(may_wait=True)
        self._shared: dict[int, _SharedSettings] = {}
        self._faults: dict[int, str] = {}
        for pk, target in {target.notification.id: target for target in targets}.items():
            try:
                self._shared[pk] = _SharedSettings(target, self._channel, self._now)
            except Exception as error:
                self._faults[pk] = poison.describe(error, target.notification)
        self._contacts = load_contacts(
            sorted({target.recipient for target in targets}),
            self._channel,
            named=[target.address for target in targets if target.address],
            attributes=any(shared.composer.needs_attributes for shared in self._shared.values()),
            profile=any(shared.composer.needs_profile for shared in self._shared.values()),
            phone=any(shared.keeps_quiet_hours for shared in self._shared.values()),
        )
        self._allowed_ids: dict[int, str] = {}
        if self._allowed:
            named = Recipient.objects.filter(user_id__in=self._allowed.names)
            self._allowed_ids = dict(named.values_list("pk", "user_id"))
        self._earlier = deliveries.find(
            ()
            if untouched
            else ((t.recipient, t.notification.id, t.notification.day) for t in targets)
        )
        self._refusals = declines.refusals(
            delivery.key
            for made in self._earlier.values()
            for delivery in made
            if delivery.status == Status.PENDING
        )

    @property
    def earlier_chunks(self) -> set[int]:
        """Return the chunks that have made deliveries to these people before."""
        return {delivery.chunk for made in self._earlier.values() for delivery in made}

    @property
    def tried(self) -> int:
        """Return how many of the targets have a delivery already."""
        return len(self._earlier)

    def attempts(self, target: Target) -> list[Attempt]:
        """Return the attempts to make for this person now.

        With none, the target may have been deferred.
        """
        if target.crashes >= poison.CRASHES_TO_FAIL:
            return self._failure(target, poison.CRASHED)
        if fault := target.fault or (self._faults and self._faults.get(target.notification.id)):
            return self._failure(target, fault)
        try:
            return self._watched(self._attempts, target, target)
        except (Exception, watchdog.Stuck) as error:
            return self._failure(target, poison.describe(error, target.notification))

    def render(self, attempt: Attempt) -> Attempt:
        """Return the attempt with its message, or else with the reason that it has none."""
        try:
            return self._watched(self._render, attempt, attempt.target)
        except TemplateFault as fault:
            return attempt.skipped(Reason.TEMPLATE_ERROR, str(fault))
        except (Exception, watchdog.Stuck) as error:
            detail = poison.describe(error, attempt.target.notification)
            return attempt.skipped(Reason.INTERNAL_ERROR, detail)

    def _watched(self, step: Callable[[Any], T], given: Any, target: Target) -> T:
        """Run a step so that a hang or a crash in it is blamed on this target."""
        self._watch.step = given
        try:
            if not target.has_lapsed:
                return step(given)
            with poison.tracking_crashes(target):
                return step(given)
        finally:
            self._watch.step = None

    def _failure(self, target: Target, detail: str) -> list[Attempt]:
        earlier = self._earlier.get((target.recipient, target.notification.id), ())
        own = [d for d in earlier if d.channel == self._channel and d.chunk == target.chunk]
        if own and not target.address:
            return []
        previous = next((d for d in own if d.address == target.address), None)
        attempt = self._attempt(target, target.address, previous)
        return [attempt.skipped(Reason.INTERNAL_ERROR, detail)]

    def _attempts(self, target: Target) -> list[Attempt]:
        shared = self._shared[target.notification.id]
        contacts = self._contacts.get(target.recipient, [])
        earlier = self._earlier.get((target.recipient, shared.id), ())
        if target.kind == PendingKind.RECEIPT_WAIT:
            return []
        if target.kind == PendingKind.FALLBACK and not self._needs_fallback(
            target, shared, earlier
        ):
            return []
        fell_back = bool(earlier) and self._fell_back(target, earlier)
        earlier = earlier and [d for d in earlier if d.channel == self._channel]
        previous = None
        if target.address:
            previous = next((d for d in earlier if d.address == target.address), None)
            if previous and previous.status != Status.PENDING:
                return []
            chosen = [contact for contact in contacts if contact.address == target.address]
        else:
            chosen = [contact for contact in contacts if contact.address and not contact.one_off]
            if earlier:
                left = self._not_yet_tried(target, chosen, earlier)
                if left is None:
                    return []
                chosen = left
            if not contacts:
                return []

        if skip_reason := shared.stop or self._skip_reason(target, shared, contacts, chosen):
            if skip_reason == Reason.ADDRESS_REMOVED:
                self._follow_new_address(target, contacts)
            return [self._attempt(target, target.address, previous).skipped(skip_reason)]
        if fell_back and not (previous and previous.reason in _BESIDE_THE_FALLBACK):
            return [self._attempt(target, target.address, previous).skipped(Reason.FELL_BACK)]
        if shared.keeps_quiet_hours and (
            release := night.quiet_until(chosen[0], self._channel, self._now)
        ):
            target.batch.defer(target, release, Reason.QUIET_HOURS)
            return []
        return [self._to_address(target, shared, contact, previous) for contact in chosen]

    def _needs_fallback(
        self, target: Target, shared: _SharedSettings, earlier: Sequence[Delivery]
    ) -> bool:
        first = [delivery for delivery in earlier if delivery.channel != self._channel]
        if shared.stop or any(delivery.confirmed for delivery in first):
            return False
        if shared.type.on_unknown == NotificationType.OnUnknown.HOLD:
            statuses = {delivery.status for delivery in first}
            # While the first channel may yet send, both could arrive.
            if not statuses or statuses & {Status.PENDING, Status.SENDING}:
                target.batch.defer(target, self._now + timedelta(seconds=5))
                return False
            return Status.UNKNOWN not in statuses
        return True

    def _fell_back(self, target: Target, earlier: Sequence[Delivery]) -> bool:
        """Return whether the fallback has been sent in place of this channel."""
        first = target.notification.channels
        return (
            not target.fanout
            and self._channel in first
            and any(d.channel not in first and d.status in REACHED for d in earlier)
        )

    def _not_yet_tried(
        self, target: Target, contacts: list[Contact], earlier: Sequence[Delivery]
    ) -> list[Contact] | None:
        """Return the addresses still to try, or None if this person has been dealt with."""
        tried = set()
        for delivery in earlier:
            if delivery.chunk != target.chunk:
                # Another run of this notification: only whom it missed gets a second chance.
                if delivery.status not in NOT_REACHED:
                    return None
            elif self._has_devices and delivery.address:
                tried.add(delivery.address)
            elif (delivery.status, delivery.reason) != (Status.SKIPPED, Reason.ADDRESS_REMOVED):
                return None
        left = [contact for contact in contacts if contact.address not in tried]
        return left if left or not tried else None

    def _skip_reason(
        self,
        target: Target,
        shared: _SharedSettings,
        contacts: list[Contact],
        chosen: list[Contact],
    ) -> Reason:
        if target.variables is None:
            return Reason.LEFT_AUDIENCE
        made = contacts[0].choices if contacts else None
        if not (
            choices.wants(shared.type, self._channel, made) if made else shared.wanted_by_default
        ):
            return Reason.OPTED_OUT
        if not chosen:
            return Reason.ADDRESS_REMOVED if target.address else Reason.NO_ADDRESS
        # A device is proved by registering it, and a one-off address by the request that gave it.
        is_proved = self._has_devices or chosen[0].verified or chosen[0].one_off
        if shared.needs_verified and not is_proved:
            return Reason.UNVERIFIED
        return Reason.NONE

    def _follow_new_address(self, target: Target, contacts: list[Contact]) -> None:
        if not self._has_devices and any(c.address and not c.one_off for c in contacts):
            target.batch.readdressed.add(target)
            target.batch.defer(target, self._now)

    def _attempt(self, target: Target, address: int, previous: Delivery | None) -> Attempt:
        notification = target.notification
        key = DeliveryKey(
            target.recipient, notification.id, self._channel, address, notification.day
        )
        if previous is None:
            return Attempt(target, key)
        return Attempt(target, key, previous.attempts + 1, is_retry=True, is_resend=previous.resend)

    def _to_address(
        self, target: Target, shared: _SharedSettings, contact: Contact, previous: Delivery | None
    ) -> Attempt:
        attempt = self._attempt(target, contact.address, previous)
        if self._allowed:
            user_id = None if contact.one_off else self._allowed_ids.get(contact.recipient)
            if not self._allowed.allows(contact.value, user_id):
                return attempt.skipped(Reason.NOT_ALLOWED)
        route = self._router.route(shared.priority, contact)
        if contact.suppressions is not None:
            unsuppressed = tuple(
                a for a in route if a.settings.provider.sender not in contact.suppressions
            )
            everywhere = (
                not shared.type.mandatory or Suppression.EVERY_SENDER in contact.suppressions
            )
            if everywhere or (route and not unsuppressed):
                return attempt.skipped(Reason.SUPPRESSED)
            route = unsuppressed
        if not route and shared.has_provider:
            return attempt.skipped(Reason.NO_PROVIDER, self._router.why_none(contact))
        if previous:
            route = for_retry(route, previous, self._refusals.get(attempt.key, {}))
        return attempt._replace(contact=contact, priority=shared.priority, route=route)

    def _render(self, attempt: Attempt) -> Attempt:
        target, contact = attempt.target, attempt.contact
        shared = self._shared[target.notification.id]
        variant, is_held_out = 0, False
        if shared.split:
            earlier = self._earlier.get((target.recipient, shared.id), ())
            variant, is_held_out = shared.split.place(target.recipient, earlier)
        template, content, variables = shared.composer.compose(
            contact, target.variables or (), attempt.is_resend, variant
        )
        if content.silent and contact.platform in push.BROWSERS:
            # Safari revokes the permission of a site whose pushes show nothing.
            return attempt.skipped(Reason.SILENT_TO_BROWSER)
        if is_held_out:
            # Last, so that the holdout has only people who would have been sent to. It keeps its
            # place in line, or a slow provider would let the holdout run ahead.
            attempt = attempt._replace(skip_reason=Reason.HOLDOUT)
        elif target.notification.tracked:
            content = marking.mark(content, self._channel, shared.id, target.recipient)
        link = ""
        if shared.one_click:
            link = unsubscribe_links.link(
                target.recipient, shared.type.pk, self._channel, contact.value
            )
        files = attachments.load(target.notification) if shared.has_files else ()
        return attempt._replace(
            template=template,
            variables=variables,
            content=content,
            unsubscribe_url=link,
            attachments=files,
        )
