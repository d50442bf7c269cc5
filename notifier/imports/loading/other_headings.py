"""The headings under which Google, Outlook and others put addresses."""

from notifier.imports.files.rows import squeeze

# The likeliest to take a message comes first.
_FIELDS = {
    **dict.fromkeys(["sms", "smsphonenumber", "mobilephone", "mobile", "cellphone"], "phone"),
    **dict.fromkeys(["mobilenumber", "phonenumber", "phone1value"], "phone"),
    "email1value": "email",
}


def address_columns(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return the columns that may hold an address, each with the field that it could fill."""
    given = {squeeze(name): name for name in names}
    return [(given[heading], field) for heading, field in _FIELDS.items() if heading in given]
