"""The API key and the admin user with which a local stack can be used at once."""

from django.contrib.auth.models import User

from config.stack.folder import DataFolder
from notifier.api import api_keys
from notifier.models import Caller, Scope

ADMIN_USER = "admin"


def provide(folder: DataFolder) -> dict[str, str]:
    secret = folder.read("secrets").get("api_key", "")
    if not api_keys.find(secret):
        _, secret = api_keys.issue(Caller.objects.get_or_create(name="local")[0], Scope.values)
        folder.keep_secret("api_key", secret)
    password = folder.secret("admin_password")
    if not User.objects.filter(username=ADMIN_USER).exists():
        User.objects.create_superuser(ADMIN_USER, password=password)
    return {"apiKey": secret, "adminUser": ADMIN_USER, "adminPassword": password}
