"""Marketing's pages."""

from campaigns.admin import bulk_types, campaigns

__all__ = ["bulk_types", "campaigns"]
