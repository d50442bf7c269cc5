"""Any history of reports and sends leaves each person with the messages that a model predicts."""

from collections import defaultdict
from datetime import timedelta

from django.utils import timezone
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from notifier.sending import drain, recorder
from notifier.tracking import user_events
from tests.harness.properties import seeded
from tests.harness.trigger_model import Model
from tests.harness.triggers import HOUR, fall_due, triggered

PEOPLE = 3
RULES = {
    "plain": {"event": "a", "afterSeconds": HOUR, "unless": ["b", "c"], "once": False},
    "once": {"event": "a", "afterSeconds": HOUR, "unless": ["b"], "once": True},
    "reverse": {"event": "b", "afterSeconds": HOUR, "unless": ["a"], "once": False},
    "each": {"event": "a", "afterSeconds": 0, "unless": ["c"], "once": False},
    "first": {"event": "b", "afterSeconds": 0, "unless": ["c"], "once": True},
}
# Few times, so that repeats and ties are common.
events = st.tuples(st.integers(0, PEOPLE - 1), st.sampled_from("aabc"), st.integers(0, 5))
# None stands for the clock moving on until all that waits has gone.
steps = st.lists(st.none() | st.lists(events, min_size=1, max_size=6), min_size=4, max_size=8)


def test_what_arrives_is_what_the_model_sends(api, sandbox):
    for name, rule in RULES.items():
        triggered(api, body=name + " {{ at }}", trigger=rule)
    start = timezone.now() - timedelta(minutes=1)
    crowd = api.crowd(200)

    @settings(seeded, max_examples=20, phases=[Phase.generate])
    @given(steps)
    def check(steps):
        users, models = [crowd.pop() for _ in range(PEOPLE)], [Model(RULES) for _ in range(PEOPLE)]
        for batch in [*steps, None]:
            for person, model in enumerate(models):
                if batch:
                    model.report([(name, at) for who, name, at in batch if who == person])
                else:
                    model.send()
            if batch:
                user_events.report(
                    [
                        user_events.Report(users[who], name, start + timedelta(0, at), {"at": at})
                        for who, name, at in batch
                    ]
                )
            else:
                fall_due()
                drain.drain("bulk.push")
                assert recorder.get().flush(60)

        arrived = defaultdict(list)
        for message in sandbox.messages():
            arrived[message["to"]].append(message["body"])
        for user, model in zip(users, models, strict=True):
            assert sorted(arrived[user]) == sorted(f"{name} {at}" for name, at in model.sent)

    check()
