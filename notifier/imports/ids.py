"""Finds recipients' ids, and remembers millions of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import orjson

from notifier.sql import Statements

SQL = Statements("imports")

BATCH_ROWS = 5000
_PAGE_BITS = 15

T = TypeVar("T")


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, BATCH_ROWS)):
        yield batch


def find(user_ids: list[str]) -> list[int | None]:
    """The recipient that each user id names, in the same order."""
    return SQL.column("find", user_ids=orjson.dumps(user_ids).decode())[0] or []


class IdSet:
    """A set of recipient ids at one bit each: ten million take 1.25 MB."""

    def __init__(self) -> None:
        self._pages: dict[int, bytearray] = defaultdict(lambda: bytearray(1 << _PAGE_BITS - 3))
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, ids: Iterable[int]) -> int:
        """Returns how many were not there yet."""
        before = self._size
        for number in ids:
            page, offset = divmod(number, 1 << _PAGE_BITS)
            bits, bit = self._pages[page], 1 << (offset & 7)
            if not bits[offset >> 3] & bit:
                bits[offset >> 3] |= bit
                self._size += 1
        return self._size - before

    def runs(self) -> Iterator[list[int]]:
        """The ids in ascending order, some thousands at a time."""
        for page, bits in sorted(self._pages.items()):
            yield [
                page << _PAGE_BITS | index << 3 | bit
                for index, byte in enumerate(bits)
                if byte
                for bit in range(8)
                if byte >> bit & 1
            ]
