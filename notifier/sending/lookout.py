"""Has a critical worker find its own work when no wake comes."""


def start(queue: str) -> None:
    """Call it once in each of a pool's processes."""
