"""The routes of a topic's followers."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from campaigns.topics import followers
from notifier.api import bodies, imports, paging
from notifier.api.endpoint import Endpoint
from notifier.models import Scope
from notifier.validation import fields

MAX_CHANGES = 10_000


class FollowerChanges(fields.Body):
    add = fields.Identifiers(MAX_CHANGES, default=list, help_text=f"Up to {MAX_CHANGES:,} users.")
    remove = fields.Identifiers(MAX_CHANGES, default=list, help_text="Up to as many.")


class FollowerReport(fields.Document):
    added = fields.Whole(help_text="Without those who followed it already.")
    removed = fields.Whole()
    refusedCount = fields.Whole(source="refused_count")
    refused = imports.RefusedRow(many=True)


class Follower(fields.Document):
    userId = fields.Text()


class FollowersView(Endpoint):
    scopes = (Scope.USERS,)
    max_body_bytes = 8 * bodies.MEGABYTE

    @extend_schema(parameters=[paging.PageQuery], responses=Follower(many=True))
    def get(self, request: Request, key: str) -> Response:
        """A topic's followers, the newest users first."""
        query = paging.PageQuery().run_validation(request.query_params.dict())
        limit = query["limit"]
        found = followers.page(key, before=query["before"], limit=limit + 1)
        items = [Follower.serialize(userId=user_id) for _, user_id in found[:limit]]
        return paging.page(request, items, next_before=found[-2][0] if len(found) > limit else None)

    @extend_schema(request=FollowerChanges, responses=FollowerReport)
    def post(self, request: Request, key: str) -> Response:
        """Add and remove followers. Repeating it is safe."""
        changed = followers.change(key, **self.read(FollowerChanges, check_items=False))
        return Response(FollowerReport.serialize(changed, refused_count=len(changed.refused)))
