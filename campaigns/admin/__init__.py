"""Marketing's pages. Importing it also registers those of lists and broadcasts."""

from campaigns.admin import bulk_types, campaigns, origin, panel, segments
from campaigns.broadcasts import admin as broadcasts
from campaigns.broadcasts import origin as broadcast_origin
from campaigns.lists import admin as lists

__all__ = [
    "broadcast_origin",
    "broadcasts",
    "bulk_types",
    "campaigns",
    "lists",
    "origin",
    "panel",
    "segments",
]
