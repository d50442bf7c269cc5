"""Django admin: the product's face for support, marketing and on-call.

docs/admin.md shows how an app adds its own pages.
"""

from notifier.admin import records, site  # noqa: F401
from notifier.admin.base import ReadOnlyAdmin as ReadOnly  # noqa: F401
