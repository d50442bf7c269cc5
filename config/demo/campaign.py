from collections.abc import Iterator

from config.demo.stage import Row, Stage


def play(stage: Stage) -> Iterator[Row]:
    yield from ()
