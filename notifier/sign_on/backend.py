"""The authentication backend of single sign-on."""

from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.contrib.auth.models import User

from notifier.sign_on import options

PATH = f"{__name__}.SignOnBackend"


class SignOnBackend(ModelBackend):
    """The backend of sessions that single sign-on began. It has Django's usual permissions."""

    def authenticate(self, *args: Any, **credentials: Any) -> None:
        """Refuse every password, since these users log in at the provider."""

    def get_user(self, user_id: int) -> User | None:
        issuer = options.current().issuer
        return User.objects.filter(pk=user_id, is_active=True, identity__issuer=issuer).first()
