"""A delivery's status under any order of outcomes and receipts."""

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from notifier.codes import REACHED, Channel, Reason, Status
from notifier.deliveries import Delivery
from notifier.models import NotificationType
from notifier.providers.base import Outcome, Report, Result
from notifier.sending import policy, receipts
from tests.harness.properties import seeded


class OneDelivery(RuleBasedStateMachine):
    @initialize(
        on_unknown=st.sampled_from(NotificationType.OnUnknown),
        max_attempts=st.integers(1, 4),
        channel=st.sampled_from([Channel.SMS, Channel.EMAIL]),
    )
    def accept(self, on_unknown, max_attempts, channel):
        self.type = NotificationType(
            on_unknown=on_unknown, max_attempts=max_attempts, retry_seconds=1
        )
        self.row = Delivery._make([None] * len(Delivery._fields))._replace(
            channel=channel, status=Status.PENDING, reason=Reason.NONE, attempts=0, resend=False
        )
        # The attempts that the provider may have taken, and so may report on.
        self.maybe_taken = []
        self.reported = False

    @rule(result=st.sampled_from(Result), retry_after=st.none() | st.floats(0, 600))
    def call(self, result, retry_after):
        if self.row.status != Status.PENDING:
            return
        number, is_resend = self.row.attempts + 1, self.row.resend
        assert is_resend == bool(self.maybe_taken), "a copy must say that it is one"
        outcome = Outcome(result, retry_after=retry_after)
        decision = policy.decide(self.type, outcome, number, is_resend=is_resend)
        if result in (Result.ACCEPTED, Result.UNKNOWN):
            self.maybe_taken.append(number)
        if result in (Result.THROTTLED, Result.MISCONFIGURED):
            assert (decision.status, decision.uses_attempt) == (Status.PENDING, False)
        if result == Result.RETRY and decision.status == Status.PENDING:
            assert decision.wait >= (retry_after or 0)
        self.row = self.row._replace(
            status=decision.status,
            reason=decision.reason,
            attempts=number - (not decision.uses_attempt),
            resend=is_resend or decision.resend,
        )

    @precondition(lambda self: self.maybe_taken)
    @rule(report=st.sampled_from(Report), data=st.data())
    def receipt(self, report, data):
        before = self.row
        latest = data.draw(st.sampled_from(self.maybe_taken)) == before.attempts
        if change := receipts._change(before, report, latest):
            self.row = before._replace(status=change[0], reason=change[1])
            self.reported = True
        assert receipts._change(self.row, report, latest) is None, "a repeat changes nothing"
        if before.status != Status.PENDING:
            assert self.row.status != Status.PENDING, "a receipt never starts a send"
        if before.status == Status.DELIVERED and self.row.status != Status.DELIVERED:
            assert (self.row.channel, self.row.reason) == (Channel.EMAIL, Reason.BOUNCED)

    @invariant()
    def a_held_message_is_never_doubled(self):
        if self.type.on_unknown == NotificationType.OnUnknown.HOLD:
            assert len(self.maybe_taken) <= 1

    @invariant()
    def attempts_run_out(self):
        assert self.row.attempts + (self.row.status == Status.PENDING) <= self.type.max_attempts

    @invariant()
    def the_status_claims_no_more_than_is_known(self):
        if self.row.status in REACHED:
            assert self.maybe_taken
        if self.row.status == Status.FAILED:
            assert self.reported or not self.maybe_taken
            assert self.row.reason != Reason.NONE


TestOneDelivery = OneDelivery.TestCase
TestOneDelivery.settings = type(seeded)(seeded, stateful_step_count=10)
