"""Reads from people's deliveries what a match has told them."""

from collections.abc import Iterable, Mapping, Sequence

import orjson

from matches.models import MatchJob
from matches.owed import Message, Start, Told
from matches.variables import Roster, Variables
from notifier.models import Fanout
from notifier.sql import Statements

SQL = Statements(__file__)

_NO_PLAYERS = Variables(0, False, 0, 0, 0)


class History:
    """Some people's deliveries from some fan-outs, which are all on one channel.

    Most people were told the same as many others, so each different history is read once.
    """

    def __init__(self, recipients: Sequence[int], kinds: Mapping[Fanout, str]) -> None:
        self._runs = {run.pk: (kind, run, Start.given_by(run)) for run, kind in kinds.items()}
        self._texts: dict[int, str] = dict(_read(recipients, list(kinds))) if kinds else {}
        self._deliveries = {text: self._parse(text) for text in set(self._texts.values())}

    def players(self) -> set[int]:
        """Return the number of every player who was named."""
        return {
            number
            for deliveries in self._deliveries.values()
            for *_, said in deliveries
            for number in said.places()
        }

    def told(self, roster: Roster) -> dict[int, Told]:
        """Return what each person believes, by recipient. Those without deliveries are left out."""
        by_text = {
            text: Told([self._message(roster, *delivery) for delivery in deliveries])
            for text, deliveries in self._deliveries.items()
        }
        return {recipient: by_text[text] for recipient, text in self._texts.items()}

    def _parse(self, text: str) -> list[tuple[int, int, Variables]]:
        return [
            (run, status, Variables(*values) if self._names_players(run, values) else _NO_PLAYERS)
            for run, status, values in orjson.loads(f"[{text}]")
            if run in self._runs
        ]

    def _names_players(self, run: int, values: list[object] | None) -> bool:
        return bool(values) and self._runs[run][0] != MatchJob.Kind.UPDATE

    def _message(self, roster: Roster, run: int, status: int, said: Variables) -> Message:
        kind, fanout, start = self._runs[run]
        players = {roster.id(number): place for number, place in said.places().items()}
        all_in = said.lineup_known and not said.absent_count and not said.benched_count
        return Message(kind, fanout.notification_id, run, status, start, players, all_in)


def _read(recipients: Sequence[int], runs: Sequence[Fanout]) -> Iterable[tuple[int, str]]:
    return SQL.rows(
        "deliveries",
        recipients=list(recipients),
        notifications=list({run.notification_id for run in runs}),
        days=list({run.notification.day for run in runs}),
        channel=runs[0].channel,
    )
