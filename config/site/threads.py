"""The threads that run Django. Each keeps its database connection from request to request."""

import asyncio
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


class Threads:
    """`run_in_executor` without its second future and its locks, which every request would pay."""

    def __init__(self, count: int) -> None:
        self._jobs: SimpleQueue[tuple[Callable[[], Any], asyncio.Future[Any]]] = SimpleQueue()
        for _ in range(count):
            threading.Thread(target=self._work, name="site", daemon=True).start()

    def run(self, job: Callable[[], T]) -> asyncio.Future[T]:
        future = asyncio.get_running_loop().create_future()
        self._jobs.put((job, future))
        return future

    def _work(self) -> None:
        while True:
            _do(*self._jobs.get())


def _do(job: Callable[[], Any], future: asyncio.Future[Any]) -> None:
    hand_back = future.get_loop().call_soon_threadsafe
    try:
        hand_back(future.set_result, job())
    except BaseException as error:
        hand_back(future.set_exception, error)
