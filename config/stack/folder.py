"""The folder in which a local stack keeps its data, secrets and logs."""

import fcntl
import json
import secrets
from pathlib import Path
from typing import IO, Any

from config.stack.errors import StackError


class DataFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()
        self.logs = self.path / "logs"

    def lock(self) -> IO[str]:
        """Create the folder, and hold it for as long as this process keeps the file open."""
        try:
            self.path.mkdir(parents=True, exist_ok=True, mode=0o700)
            self.logs.mkdir(exist_ok=True, mode=0o700)
            file = (self.path / "lock").open("w")
        except OSError as error:
            raise StackError(f"Cannot use {self.path} for data: {error.strerror}.") from None
        try:
            # Unlike flock, this kind of lock does not pass to children.
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            raise StackError(
                f"A stack is already running in {self.path}. Stop it, or pass --data-dir."
            ) from None
        return file

    def read(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self.path / f"{name}.json").read_text())
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError) as error:
            raise StackError(f"Cannot read {self.path / name}.json: {error}") from None

    def write(self, name: str, document: dict[str, Any]) -> None:
        draft = self.path / f"{name}.draft"
        draft.touch(mode=0o600)
        draft.write_text(json.dumps(document, indent=2))
        draft.replace(self.path / f"{name}.json")

    def try_to_write(self, name: str, document: dict[str, Any]) -> bool:
        """Write a status file, and return False if that fails.

        A full disk must not stop the stack.
        """
        try:
            self.write(name, document)
        except OSError:
            return False
        return True

    def secret(self, name: str) -> str:
        """Return a secret, which is generated on first use."""
        if name not in self.read("secrets"):
            self.keep_secret(name, secrets.token_hex(32 if name == "secret_key" else 12))
        return self.read("secrets")[name]

    def keep_secret(self, name: str, value: str) -> None:
        self.write("secrets", self.read("secrets") | {name: value})
