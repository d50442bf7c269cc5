"""Ends the sessions of staff who have lost their access."""

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.utils import timezone


def end_if_locked_out(user: User) -> None:
    """Delete their sessions, which Django only ignores until the access comes back."""
    if user.is_active and user.is_staff:
        return
    live = Session.objects.filter(expire_date__gt=timezone.now()).iterator()
    theirs = [each.pk for each in live if each.get_decoded().get(SESSION_KEY) == str(user.pk)]
    Session.objects.filter(pk__in=theirs).delete()
