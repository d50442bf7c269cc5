from django.urls import path

from matches.api import deliveries, entries, lineups, matches
from notifier.api import routing  # noqa: F401

urlpatterns = [
    path("matches/<id:match_id>/lineup", lineups.LineupView.as_view()),
    path("matches/<id:match_id>/users/<id:user_id>/teams", entries.TeamsView.as_view()),
    path("matches/<id:match_id>/entries", entries.EntriesView.as_view()),
    path("matches/<id:match_id>/retry-failed", matches.RetryView.as_view()),
    path("matches/<id:match_id>/deliveries", deliveries.DeliveriesView.as_view()),
    path("matches/<id:match_id>", matches.MatchView.as_view()),
]
