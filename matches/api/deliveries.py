"""Exporting a match's deliveries."""

from django.http import HttpResponseBase
from rest_framework.request import Request

from matches import jobs, schedule
from notifier.api import exports
from notifier.api.endpoint import Endpoint
from notifier.exports import pages
from notifier.models import Scope


class DeliveriesView(Endpoint):
    scopes = (Scope.MATCHES,)

    @exports.schema
    def get(self, request: Request, match_id: str) -> HttpResponseBase:
        """Every delivery of its messages, as JSON Lines or, by `Accept`, CSV."""
        sent = jobs.notifications(schedule.get(match_id))
        return exports.answer(request, pages.of_audiences(sent), "match")
