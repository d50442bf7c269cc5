"""One record for each channel. Code that would ask which channel it has reads the record."""

from notifier.channels import email, inbox, push, sms
from notifier.channels.spec import ChannelSpec

ALL = (push.SPEC, email.SPEC, sms.SPEC, inbox.SPEC)

# The channel of each field of a user that holds an address.
ADDRESS_FIELDS = {spec.address_field: spec.channel for spec in ALL if spec.address_field}
WITH_ONE_ADDRESS = list(ADDRESS_FIELDS.values())
SUPPRESSIBLE = [spec.channel for spec in ALL if spec.suppressible]
STORED = [spec.channel for spec in ALL if spec.is_stored]
WITH_PROVIDER = [spec.channel for spec in ALL if not spec.is_stored]

_BY_NUMBER: dict[int, ChannelSpec] = {spec.channel: spec for spec in ALL}


def of(channel: int) -> ChannelSpec:
    return _BY_NUMBER[channel]
