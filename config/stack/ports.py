"""Finds free ports for the local stack."""

import random
import socket
from pathlib import Path

from config.stack.errors import StackError

_handed_out: set[int] = set()


def free_port() -> int:
    """Return a free port below those of outgoing connections, which could otherwise take it."""
    limits = Path("/proc/sys/net/ipv4/ip_local_port_range")
    outgoing = int(limits.read_text().split()[0]) if limits.exists() else 32768
    while True:
        port = random.SystemRandom().randrange(10_000, max(outgoing, 20_000))
        if _reserve(port):
            return port


def free_port_beside(given: int) -> int:
    """Return a free port that is the same at each start, unless another program has it."""
    port = 10_000 + given % 10_000
    return port if port != given and _reserve(port) else free_port()


def require_free(port: int) -> None:
    if not 0 < port < 65_536:
        raise StackError(f"{port} is not a port. Choose one from 1 to 65535 with --port.")
    if not _is_free(port):
        raise StackError(
            f"Port {port} is already in use, or is not allowed. Choose another with --port."
        )


def _reserve(port: int) -> bool:
    if port in _handed_out or not _is_free(port):
        return False
    _handed_out.add(port)
    return True


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True
