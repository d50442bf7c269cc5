"""Large sends. The people are loaded in steps, so that each campaign goes to everyone."""

from datetime import datetime
from statistics import median

from tests.benchmarks import matchday, throughput
from tests.benchmarks.figures import Figure
from tests.benchmarks.memory import MemoryWatch

MILLION = 1_000_000

_tenths = {}


def _campaign_rate(world, **options):
    return throughput.push_rate(
        world, world.people, lambda: world.start_campaign("push", {"all": True}), **options
    )


def _at_size(name, rate, tenth, watch):
    yield Figure(name, rate, "/s")
    if tenth:
        yield Figure(f"{name}: ratio to a tenth of the size", rate / tenth, at_least=0.75)
    yield Figure(f"{name}: largest worker", watch.peak, "MB", under=200)
    yield Figure(f"{name}: its growth in the second half", watch.late_growth, "MB", under=10)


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


def tenths(world):
    world.populate(MILLION)
    sends = []
    for number in range(1, 6):
        sends.append(_campaign_rate(world))
        yield Figure(f"1M campaign, send {number} to the same people", sends[-1], "/s")
    _tenths["campaign"] = median(sends)
    yield Figure("Ratio of the fifth send to the first", sends[4] / sends[0], at_least=0.75)


def five_million(world):
    world.populate(5 * MILLION)
    tenth = median(throughput.reminder_rate(world, MILLION // 2) for _ in range(3))
    yield Figure("500,000 reminders, the median of three", tenth, "/s")
    watch = MemoryWatch(world.stack.status["processes"]["transactional.push"])
    rate, beside = _reminders_with_a_small_match(world, watch)
    yield from _at_size("5M reminders", rate, tenth, watch)
    yield from beside
    yield throughput.storage(world)


def ten_million(world):
    world.populate(10 * MILLION)
    watch = MemoryWatch(world.stack.status["processes"]["bulk.push"])
    rate = _campaign_rate(world, watch=watch)
    yield from _at_size("10M campaign", rate, _tenths.get("campaign"), watch)
