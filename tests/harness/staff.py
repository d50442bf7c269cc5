from django.contrib.auth.models import Group, User
from django.contrib.messages import get_messages
from django.test import Client

PASSWORD = "only for these tests"


def member_of(*groups):
    """A new member of staff. Without a group, a superuser."""
    name = f"{'-'.join(groups).lower() or 'root'}-{User.objects.count()}"
    user = User.objects.create_user(name, password=PASSWORD, is_staff=True, is_superuser=not groups)
    user.groups.set([Group.objects.get(name=group) for group in groups])
    return user


def staff_client(*groups):
    client = Client()
    client.user = member_of(*groups)
    client.force_login(client.user)
    return client


def said(response):
    """The messages that a request left for the next page."""
    return [str(message) for message in get_messages(response.wsgi_request)]
