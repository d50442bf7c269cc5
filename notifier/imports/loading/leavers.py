"""Saves the opt-outs of rows that save no user: a list's rows, and rows that were refused."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from notifier import channels
from notifier.channels import ADDRESS_FIELDS
from notifier.imports.files import cells
from notifier.imports.loading import foreign_columns, naming, onesignal, opt_outs
from notifier.imports.loading.opt_outs import OptOut
from notifier.models.consent import EVERY_CHANNEL
from notifier.people import hashes, preferences
from notifier.sql import Statements
from notifier.templating import categories

SQL = Statements(__file__)

# The name of this count in an upload's report and in a command's output.
COUNT = "opted out"


class Leaver(NamedTuple):
    user_id: str | None
    # A mailbox and a number, as far as the row gives valid ones, by field.
    addresses: dict[str, str]
    opt_outs: list[OptOut]
    # What stands in for cells that cannot be read. It holds only for a user who exists, since
    # anyone else gets nothing until the row is mended, and then only what it really says.
    presumed: Sequence[OptOut] = ()


def saved_any(counts: Mapping[str, int]) -> bool:
    """Return whether an import saved a row. A refused row may opt out too."""
    return any(count for name, count in counts.items() if name != COUNT)


def from_row(
    row: Mapping[str, Any], switched_off: list[OptOut], presumed: Sequence[OptOut] = ()
) -> Leaver:
    """Build a leaver from whichever of a row's id and addresses are valid."""
    if (kind := onesignal.address_type(row)) and "identifier" in row:
        row = {kind[0]: row["identifier"], **row}
    found: dict[str, str] = {}
    for field, read in (("userId", cells.identifier), *foreign_columns.ADDRESS_READERS.items()):
        with suppress(KeyError, ValueError):
            found[field] = read(row[field])
    foreign_columns.fill(found, row)
    addresses = {field: found[field] for field in ADDRESS_FIELDS if field in found}
    return Leaver(found.get("userId"), addresses, switched_off, presumed)


def save(leavers: Sequence[Leaver], source: str) -> int:
    """Opt out each leaver's user and addresses, in the caller's transaction.

    Return how many of them named someone, and something that can be switched off.
    """
    if not leavers:
        return 0
    names = categories.names()
    leavers = [_checked(leaver, names) for leaver in leavers if leaver.user_id or leaver.addresses]
    SQL.run("take_turn")
    owners = naming.recipients([_name(leaver) for leaver in leavers])
    locked = set(SQL.column("lock", recipients=[pk for found in owners for pk in found]))
    of_users: list[tuple[int, str, int]] = []
    of_unknown_ids: list[tuple[str, str, int]] = []
    count = 0
    for leaver, found in zip(leavers, owners, strict=True):
        offs = [*leaver.opt_outs, *leaver.presumed]
        own = [(pk, *off) for pk in found if pk in locked for off in offs]
        of_users += own
        count += bool(own or leaver.opt_outs)
        if leaver.user_id and locked.isdisjoint(found):
            of_unknown_ids += [(leaver.user_id, *off) for off in leaver.opt_outs]
    preferences.switch_off(of_users, source=source)
    preferences.switch_off_for_unknown_ids(of_unknown_ids)
    covered = hashes.own_addresses(locked)
    of_addresses = [
        opt_out
        for leaver, found in zip(leavers, owners, strict=True)
        for opt_out in _of_addresses(leaver)
        if not any(opt_out[0] in covered[pk].values() for pk in found)
    ]
    known = [address for leaver in leavers for address in leaver.addresses.values()]
    preferences.choose_for_addresses(of_addresses, False, source=source, known=known)
    return count


def _name(leaver: Leaver) -> tuple[str, str]:
    if leaver.user_id:
        return "userId", leaver.user_id
    return "email", leaver.addresses.get("email", "")


def _checked(leaver: Leaver, can_be_stopped: Mapping[str, bool]) -> Leaver:
    """Keep the opt-outs that can be made, and presume marketing for each name that is unknown."""
    valid, presumed = [], list(leaver.presumed)
    for name, channel in leaver.opt_outs:
        if not opt_outs.is_known(name, can_be_stopped):
            presumed.append((categories.MARKETING, channel))
        with suppress(ValueError):
            valid += opt_outs.checked([(name, channel)], can_be_stopped)
    return leaver._replace(opt_outs=valid, presumed=presumed)


def _of_addresses(leaver: Leaver) -> Iterator[tuple[str, str, int]]:
    for field, address in leaver.addresses.items():
        for spec in channels.ALL:
            if spec.address_kind == ADDRESS_FIELDS[field]:
                for name, channel in leaver.opt_outs:
                    if channel in (spec.channel, EVERY_CHANNEL):
                        yield hashes.of_address(address), name, spec.channel
