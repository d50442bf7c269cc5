"""The local stack's supervisor, which keeps its children's logs and pids in the data folder."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import psutil

from config.stack.folder import DataFolder
from config.supervisor import Child, Supervisor, kill_tree


class StackSupervisor(Supervisor):
    def __init__(self, folder: DataFolder) -> None:
        super().__init__()
        self._folder = folder

    def stop(self, names: Iterable[str], patience: float) -> None:
        super().stop(names, patience)
        self.note_children()

    def log(self, name: str) -> Path:
        return self._folder.logs / f"{name}.log"

    def log_tail(self, name: str) -> str:
        """Return the end of a child's log, without the stack traces that crowd out the error."""
        lines = []
        with suppress(FileNotFoundError), self.log(name).open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 20_000))
            lines = log.read().decode(errors="replace").splitlines()
        telling = [line[:500] for line in lines if line[:1].strip()]
        return "\n".join([f"The end of {self.log(name)}:", *telling[-8:]])

    def end_leftovers(self) -> None:
        """End what an earlier stack in this folder left behind."""
        leftovers = []
        for pid, created in self._folder.read("children").items():
            with suppress(psutil.Error):
                if abs((process := psutil.Process(int(pid))).create_time() - created) < 0.005:
                    kill_tree(process.pid)
                    leftovers.append(process)
        psutil.wait_procs(leftovers, timeout=3)

    def note_children(self) -> bool:
        pids = [child.pid for child in self.children.values() if child.pid]
        return self._folder.try_to_write(
            "children", {str(pid): psutil.Process(pid).create_time() for pid in pids}
        )

    def _fork(self, child: Child) -> None:
        super()._fork(child)
        self.note_children()

    def _run(self, child: Child) -> None:
        if not child.once:
            log = os.open(self.log(child.name), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            os.dup2(log, 1)
            os.dup2(log, 2)
        super()._run(child)
