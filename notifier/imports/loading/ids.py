"""Finds recipients' ids, and remembers millions of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

import orjson

from notifier.sql import Statements

SQL = Statements(__file__)

BATCH_ROWS = 5000
_PAGE_BITS = 15
_LAST_BYTE = (1 << _PAGE_BITS - 3) - 1

T = TypeVar("T")


def batches(items: Iterable[T]) -> Iterator[list[T]]:
    iterator = iter(items)
    while batch := list(islice(iterator, BATCH_ROWS)):
        yield batch


def find(user_ids: list[str]) -> list[int | None]:
    """Return the recipient that each user id names, in the same order."""
    return SQL.column("find", user_ids=orjson.dumps(user_ids).decode())[0] or []


class IdSet:
    """A set of ids or row numbers at one bit each: ten million take 1.25 MB."""

    def __init__(self) -> None:
        self._pages: dict[int, bytearray] = defaultdict(lambda: bytearray(_LAST_BYTE + 1))
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def __contains__(self, number: int) -> bool:
        bits = self._pages.get(number >> _PAGE_BITS)
        return bits is not None and bool(bits[number >> 3 & _LAST_BYTE] & 1 << number % 8)

    def add(self, ids: Iterable[int]) -> int:
        """Add ids, and return how many were new."""
        pages, new = self._pages, 0
        for number in ids:
            bits = pages[number >> _PAGE_BITS]
            index, bit = number >> 3 & _LAST_BYTE, 1 << number % 8
            if not bits[index] & bit:
                bits[index] |= bit
                new += 1
        self._size += new
        return new

    def runs(self) -> Iterator[list[int]]:
        """Yield the ids in ascending order, some thousands at a time."""
        for page, bits in sorted(self._pages.items()):
            yield [
                page << _PAGE_BITS | index << 3 | bit
                for index, byte in enumerate(bits)
                if byte
                for bit in range(8)
                if byte >> bit & 1
            ]
