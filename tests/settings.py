"""Settings for tests and static checks. conftest.py points them at servers that it starts."""

import os
from unittest import mock

_PLACEHOLDERS = {
    "NOTIFIER_SECRET_KEY": "only for tests",
    "NOTIFIER_ALLOWED_HOSTS": "testserver,127.0.0.1,localhost",
    "NOTIFIER_PUBLIC_URL": "https://notifier.example",
    "NOTIFIER_HTTPS": "false",
    # Equal times mean never, so that tests pass at any hour. Those of the default undo this.
    "NOTIFIER_QUIET_HOURS": "00:00-00:00",
    "DATABASE_URL": "postgresql://notifier@127.0.0.1:1/notifier",
    "REDIS_URL": "redis://127.0.0.1:1/0",
}

# Tests must never reach the services that a developer's shell happens to name.
for _name in list(os.environ):
    if _name.startswith(("NOTIFIER_", "OTEL_")) or _name in _PLACEHOLDERS:
        del os.environ[_name]

with mock.patch.dict(os.environ, _PLACEHOLDERS):
    from config.settings import *  # noqa: F403

PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]

# Each test client loads the middleware anew, and would otherwise list every static file.
WHITENOISE_AUTOREFRESH = True
