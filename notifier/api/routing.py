"""`<id:name>` in a route matches one of the caller's own ids."""

from django.urls import register_converter
from django.urls.converters import PathConverter


class CallersId(PathConverter):
    # An id may hold a slash, which arrives decoded. List longer routes first.
    regex = r"[\s\S]*[^/]"


register_converter(CallersId, "id")
