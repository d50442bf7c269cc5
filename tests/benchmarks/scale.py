"""Large sends. The people are loaded in steps, so that each campaign goes to everyone."""

from datetime import datetime

from tests.benchmarks import matchday, throughput
from tests.benchmarks.figures import Figure
from tests.benchmarks.memory import MemoryWatch

MILLION = 1_000_000


def _campaign_rate(world, **options):
    return throughput.push_rate(
        world, world.people, lambda: world.start_campaign("push", {"all": True}), **options
    )


def _memory(name, watch):
    yield Figure(f"{name}: largest worker", watch.peak, "MB", under=200)
    yield Figure(f"{name}: its growth in the last quarter", watch.late_growth, "MB", under=10)


def _reminders_with_a_small_match(world, watch=lambda: None):
    """Everyone but the last 200 is in one match. Theirs falls due while that is being sent."""
    fans = range(world.people - 199, world.people + 1)
    large = matchday.enter(world, fans[0] - 1)
    # A lineup would alert them at once, ahead of their reminder.
    small = matchday.enter(world, fans[-1], fans[0], lineup=False)
    log = world.receiver.pushes()

    def start():
        world.api.schedule(large, 3600, remindBeforeSeconds=3600)
        world.api.schedule(small, 1800 + world.people / 50_000)

    rate = throughput.push_rate(world, world.people, start, watch)
    due = datetime.fromisoformat(world.api.job(small)["fireAt"]).timestamp()
    waits = [moment - due for moment, number in log if number in fans]
    name = f"A 200-person match during one of {world.people:,}"
    return rate, [
        Figure(f"{name}: until its first push", waits[0], "s", under=2),
        Figure(f"{name}: until its last", waits[-1], "s", under=3),
    ]


def fairness(world):
    world.populate(200_000)
    yield from _reminders_with_a_small_match(world)[1]


def full_size(world):
    pids = world.stack.status["processes"]
    world.populate(MILLION)
    tenth = throughput.reminder_rate(world, MILLION // 2)
    yield Figure("500,000 reminders", tenth, "/s")
    sends = []
    for number in range(1, 6):
        sends.append(_campaign_rate(world))
        yield Figure(f"1M campaign, send {number} to the same people", sends[-1], "/s")
    yield Figure("Ratio of the fifth send to the first", sends[4] / sends[0], at_least=0.75)

    world.populate(5 * MILLION)
    watch = MemoryWatch(pids["transactional.push"])
    rate, beside = _reminders_with_a_small_match(world, watch)
    yield from beside
    yield Figure("5M reminders", rate, "/s")
    yield Figure("Ratio of 5M to a tenth of it", rate / tenth, at_least=0.75)
    yield from _memory("5M reminders", watch)

    world.populate(10 * MILLION)
    watch = MemoryWatch(pids["bulk.push"])
    rate = _campaign_rate(world, watch=watch)
    yield Figure("10M campaign", rate, "/s")
    yield Figure("Ratio of 10M to a tenth of it", rate / sends[0], at_least=0.75)
    yield from _memory("10M campaign", watch)
    yield throughput.storage(world)
