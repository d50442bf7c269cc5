"""What an experiment costs a campaign."""

from statistics import fmean

from tests.benchmarks import throughput
from tests.benchmarks.figures import Figure
from tests.benchmarks.scale import MILLION


def variants(world, people=MILLION):
    world.populate(people)
    rates = {0: [], 2: []}
    # Mirrored, so that the growth of the day's deliveries falls on both alike.
    for count in (0, 2, 2, 0):
        path = world.draft_campaign("push", {"all": True})
        if count:
            templates = world.api.get(path)["templates"]
            given = [{"name": name, "templates": templates} for name in "AB"]
            world.api.call("PATCH", path, {"variants": given})
        rates[count].append(_rate(world, path))
        if count:
            sent = [row["sent"] for row in world.api.get(path)["results"]["variants"]]
            assert sum(sent) == world.people
            assert min(sent) > 0.45 * world.people
    plain, split = map(fmean, rates.values())
    yield Figure(f"A push campaign to {world.people:,}", plain, "/s")
    yield Figure("The same with two variants", split, "/s")
    yield Figure("Ratio of two variants to none", split / plain, at_least=0.9)


def _rate(world, path):
    return throughput.push_rate(
        world, world.people, lambda: world.api.call("POST", f"{path}/start")
    )
