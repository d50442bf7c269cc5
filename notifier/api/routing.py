"""The `<id:name>` converter, which matches one of the caller's own ids.

An id may hold a slash, which callers write as `%2F`. WSGI's path is normally decoded whole, which
would make that a separator, so the site decodes paths with `decode_path` instead.
"""

from urllib.parse import unquote

from django.urls import register_converter
from django.urls.converters import StringConverter


def decode_path(raw: str) -> str:
    """Return a path as WSGI gives it, except that `%2F` and `%25` stay encoded."""
    segments = (unquote(segment, "latin-1") for segment in raw.split("/"))
    return "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)


class IdConverter(StringConverter):
    def to_python(self, value: str) -> str:
        return value.replace("%2F", "/").replace("%25", "%")


register_converter(IdConverter, "id")
