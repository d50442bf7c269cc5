"""Exporting a match's deliveries."""

from typing import Any

from django.http import HttpRequest, HttpResponseBase
from rest_framework.request import Request

from matches import schedule
from matches.api.matches import MatchView
from matches.models import Match
from notifier.api import exports
from notifier.api.endpoint import Endpoint
from notifier.exports import pages
from notifier.models import Scope


class DeliveriesView(Endpoint):
    scopes = (Scope.MATCHES,)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        # A match's own id may end as this route does.
        if request.method == "PUT":
            return MatchView.as_view()(request, match_id=f"{kwargs['match_id']}/deliveries")
        return super().dispatch(request, *args, **kwargs)

    @exports.schema
    def get(self, request: Request, match_id: str) -> HttpResponseBase:
        """Every delivery of its reminders and alerts, as JSON Lines or, by `Accept`, CSV."""
        if Match.objects.filter(key=(whole := f"{match_id}/deliveries")).exists():
            return MatchView().get(request, whole)
        jobs = schedule.get(match_id).jobs.select_related("fanout")
        sent = {notification for job in jobs for notification in job.notification_ids}
        return exports.answer(request, pages.of_audiences(sent), "match")
