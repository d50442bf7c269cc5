from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    fault: str
    remedy: str
    # It deserves a look, but messages still go out.
    minor: bool = False
