"""Django admin: the product's face for support, marketing and on-call.

Importing this package registers the core's pages. docs/extending.md shows how an app adds its own.
"""

import pkgutil
from importlib import import_module

for _module in pkgutil.walk_packages(__path__, f"{__name__}."):
    import_module(_module.name)
