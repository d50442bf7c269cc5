"""Marketing's pages."""

from campaigns.admin import bulk_types, campaigns, origin, panel
from campaigns.lists import admin as lists

__all__ = ["bulk_types", "campaigns", "lists", "origin", "panel"]
