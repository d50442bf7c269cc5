import time
from contextlib import suppress

import psutil


class MemoryWatch:
    """Call it often. It notes the resident size of the largest of a process and its children."""

    def __init__(self, pid):
        self._process = psutil.Process(pid)
        self._next = 0
        self.megabytes = []

    def __call__(self):
        if time.monotonic() > self._next:
            self._next = time.monotonic() + 0.5
            with suppress(psutil.NoSuchProcess):
                family = [self._process, *self._process.children()]
                self.megabytes.append(max(each.memory_info().rss for each in family) / 1e6)

    @property
    def peak(self):
        return max(self.megabytes)

    @property
    def late_growth(self):
        """How far the second half rose above the first."""
        return self.peak - max(self.megabytes[: len(self.megabytes) // 2 + 1])
