from django.urls import path

from campaigns.lists import api
from notifier.api import routing  # noqa: F401

urlpatterns = [
    path("lists/<id:list_id>/members", api.MembersView.as_view()),
    path("lists/<id:list_id>", api.ListView.as_view()),
]
