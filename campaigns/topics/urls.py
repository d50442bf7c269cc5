from django.urls import path

from campaigns.topics import api
from notifier.api import routing  # noqa: F401

urlpatterns = [path("topics/<id:key>/followers", api.FollowersView.as_view())]
