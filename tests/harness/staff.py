import re
from html import unescape
from html.parser import HTMLParser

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


def text_of(response):
    """A page's words, on one line."""
    return " ".join(
        unescape(re.sub(r"""<("[^"]*"|'[^']*'|[^'">])*>""", " ", response.content.decode())).split()
    )


class _Inputs(HTMLParser):
    def __init__(self):
        super().__init__()
        self.values, self._open = {}, None

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        name = attrs.get("name")
        if tag in ("select", "textarea"):
            self._open = tag, name
        elif tag == "option" and "selected" in attrs:
            self.values[self._open[1]] = attrs["value"]
        elif tag == "input" and attrs.get("type") == "radio":
            self.values |= {name: attrs["value"]} if "checked" in attrs else {}
        elif tag == "input" and attrs.get("type") != "checkbox":
            self.values[name] = attrs.get("value", "")
        elif tag == "input" and "checked" in attrs:
            self.values.setdefault(name, []).append(attrs.get("value", "on"))

    def handle_data(self, data):
        if self._open and self._open[0] == "textarea":
            self.values[self._open[1]] = data.removeprefix("\n")

    def handle_endtag(self, tag):
        if tag in ("select", "textarea"):
            self._open = None


def form_data(response):
    """What a browser would send from a page that nobody has touched."""
    inputs = _Inputs()
    inputs.feed(response.content.decode())
    return {name: value for name, value in inputs.values.items() if name}


class Tab:
    """A campaign's page that stays open, and is sent as a browser would send it."""

    def __init__(self, client, campaign, page):
        self.client, self.path = client, f"/admin/campaigns/campaign/{campaign.id}/{page}/"
        self.response = client.get(self.path)

    def submit(self, **typed):
        self.response = self.client.post(self.path, self.inputs | typed)
        return self.response

    @property
    def inputs(self):
        """Without the blank language, which lies in a `<template>`."""
        return {
            name: value for name, value in form_data(self.response).items() if "-NEW" not in name
        }

    @property
    def text(self):
        assert self.response.status_code == 200
        return text_of(self.response)
