"""One record for each channel. Code that would ask which channel it has reads the record."""

from notifier.channels import email, inbox, push, sms, whatsapp
from notifier.channels.spec import ChannelSpec
from notifier.codes import AddressKind

ALL = (push.SPEC, email.SPEC, sms.SPEC, inbox.SPEC, whatsapp.SPEC)

# A person has one address of each of these kinds, by the name of the user's field that holds it.
ADDRESS_FIELDS = {"email": AddressKind.EMAIL, "phone": AddressKind.PHONE}
ONE_PER_PERSON = list(ADDRESS_FIELDS.values())
SUPPRESSIBLE = [spec.channel for spec in ALL if spec.suppressible]
WITH_COMPLAINTS = [spec.channel for spec in ALL if spec.address_kind == AddressKind.EMAIL]
NEED_OPT_IN = [spec.channel for spec in ALL if spec.needs_opt_in]
TO_PHONES = [spec.channel for spec in ALL if spec.address_kind == AddressKind.PHONE]
STORED = [spec.channel for spec in ALL if spec.is_stored]
WITH_PROVIDER = [spec.channel for spec in ALL if not spec.is_stored]

_BY_NUMBER: dict[int, ChannelSpec] = {spec.channel: spec for spec in ALL}


def spec_for(channel: int) -> ChannelSpec:
    return _BY_NUMBER[channel]


def default_for(kind: int) -> ChannelSpec:
    """Return the first channel that uses this kind of address, such as SMS for a phone number."""
    return next(spec for spec in ALL if spec.address_kind == kind)
