"""The things that a drill breaks, and the seeded schedule by which it breaks them."""

import random
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import psutil
import requests

from tests.harness.stack import LEASE_SECONDS
from tests.harness.waiting import wait_until

# The pools that a drill's traffic keeps busy.
BUSY = (
    "critical.sms",
    "critical.email",
    "transactional.push",
    "transactional.email",
    "transactional.sms",
    "transactional.whatsapp",
    "bulk.push",
    "control",
)


@dataclass
class Fault:
    name: str
    target: str
    began: float
    # While the target was certainly away.
    away: tuple[float, float] | None = None
    ended: float = 0.0

    def __str__(self):
        clock = time.strftime("%H:%M:%S", time.gmtime(self.began))
        return f"  {clock} {self.name} {self.target} ({self.ended - self.began:.1f} s)"


def kill(stack, fault, chance):
    _signal(stack.family(fault.target), signal.SIGKILL)


def kill_children(stack, fault, chance):
    _signal(stack.family(fault.target)[1:], signal.SIGKILL)


def terminate(stack, fault, chance):
    _signal(stack.family(fault.target)[:1], signal.SIGTERM)


def freeze(stack, fault, chance):
    """For longer than a lease, so that another process takes the work over."""
    family = [process for name in fault.target.split(" and ") for process in _family(stack, name)]
    _signal(family, signal.SIGSTOP)
    try:
        _stay_away(fault, LEASE_SECONDS + chance.uniform(0.5, 2.5))
    finally:
        _signal(family, signal.SIGCONT)


def empty(stack, fault, chance):
    stack.managed_redis.primary.flushall()


def fail_over(stack, fault, chance):
    """The old primary stays connected, and refuses every write."""
    stack.managed_redis.demote()
    _stay_away(fault, chance.uniform(0.5, 3))
    stack.managed_redis.fail_over()


def lose(stack, fault, chance, seconds=(1, 3)):
    _signal(_family(stack, "redis"), signal.SIGKILL)
    _stay_away(fault, chance.uniform(*seconds))
    stack.managed_redis.replace()


def lose_for_long(stack, fault, chance):
    lose(stack, fault, chance, seconds=(10, 15))


def crash(stack, fault, chance):
    _take_down(stack, fault, chance, stack.family(fault.target), signal.SIGKILL)


def restart(stack, fault, chance):
    _take_down(stack, fault, chance, stack.family(fault.target)[:1], signal.SIGINT)


def misbehave(kind, stack, fault, chance):
    stack.sandbox.switch(fault.target, fault=kind, faultShare=chance.choice([0.05, 0.3, 1]))
    try:
        time.sleep(chance.uniform(1, 3))
    finally:
        stack.sandbox.switch(fault.target, fault="none")


def _named(*pairs):
    return [(breaks.__name__, target, breaks) for breaks, target in pairs]


# Each lane breaks one thing at a time, and the lanes run side by side.
LANES = {
    "workers": _named(
        *((how, pool) for how in (kill, terminate, freeze) for pool in BUSY),
        *((kill_children, pool) for pool in BUSY if pool != "control"),
        (kill, "housekeeping"),
        (kill, "beat"),
        (freeze, "beat"),
        *[(freeze, "beat and control")] * 3,
    ),
    "services": _named(
        (empty, "redis"),
        (lose, "redis"),
        (lose_for_long, "redis"),
        (fail_over, "redis"),
        (freeze, "redis"),
        (restart, "postgres"),
        (crash, "postgres"),
        (crash, "site"),
    ),
    "providers": [
        (kind, provider, partial(misbehave, kind))
        for kind in ("throttle", "error", "hang", "take_and_hang", "take_and_drop")
        for provider in ("fcm", "twilio", "smtp", "whatsapp")
    ],
}


def run_lane(stack, lane, seed, until):
    """Returns what it broke. The seed fixes the order and the lengths, but not the races."""
    chance, faults = random.Random(f"{seed} {lane}"), []
    for name, target, breaks in chance.sample(LANES[lane], len(LANES[lane])):
        time.sleep(chance.uniform(0.5, 2))
        if time.time() >= until:
            break
        fault = Fault(name, target, time.time())
        breaks(stack, fault, chance)
        if lane == "services":
            wait_until(lambda: _services_answer(stack), interval=0.2)
        fault.ended = time.time()
        faults.append(fault)
    return faults


def _family(stack, name):
    if name == "redis":
        return [psutil.Process(stack.managed_redis.primary.info("server")["process_id"])]
    return stack.family(name)


def _take_down(stack, fault, chance, processes, number):
    with stack.without_restarts():
        _signal(processes, number)
        wait_until(lambda: not stack.family(fault.target))
        _stay_away(fault, chance.uniform(1, 3))


def _stay_away(fault, seconds):
    since = time.time()
    time.sleep(seconds)
    fault.away = since, time.time()


def _signal(processes, number):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _services_answer(stack):
    with suppress(requests.RequestException):
        answer = stack.api.request("GET", "/readyz")
        return answer.ok and answer.json()["redis"]
