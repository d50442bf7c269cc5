from django.urls import path

from matches import api
from notifier.api import routing  # noqa: F401

urlpatterns = [
    path("matches/<id:match_id>/entries", api.EntriesView.as_view()),
    path("matches/<id:match_id>", api.MatchView.as_view()),
]
