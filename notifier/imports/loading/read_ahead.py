"""Lets Python read the next batch while PostgreSQL saves this one."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, Self, TypeVar

from django.db import connections

T = TypeVar("T")


class ReadAhead(Generic[T]):
    def __init__(self, items: Iterator[T]) -> None:
        self._items = items
        self._reader = ThreadPoolExecutor(1, "read-ahead")
        self._coming: Future[T | None] | None = None

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> T:
        coming, self._coming = self._coming, None
        item = coming.result() if coming else self._read()
        if item is None:
            raise StopIteration
        return item

    def start_next(self) -> None:
        self._coming = self._coming or self._reader.submit(self._read)

    def close(self) -> None:
        # Reporting progress or a refused row opens a connection of the thread's own.
        self._reader.submit(connections.close_all)
        self._reader.shutdown()

    def _read(self) -> T | None:
        return next(self._items, None)
