"""A user's in-app inbox, for an app's backend."""

from collections.abc import Callable, Sequence
from typing import Any

from django.db import transaction
from django.utils.decorators import method_decorator
from django.views.decorators.cache import cache_control
from django.views.decorators.http import conditional_page
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import paging
from notifier.api.endpoint import Endpoint
from notifier.delivery_keys import read_public_item_id
from notifier.errors import Invalid
from notifier.inbox import documents, items
from notifier.models import Scope
from notifier.people import recipients
from notifier.validation import fields

MAX_ITEM_IDS = 1000

_IF_NONE_MATCH = OpenApiParameter(
    "If-None-Match",
    location=OpenApiParameter.HEADER,
    description="The `ETag` that you last read. If nothing has changed, the answer is 304.",
)
_with_etag = method_decorator([cache_control(private=True, no_cache=True), conditional_page])


def _item_id(text: str) -> str:
    if not read_public_item_id(text):
        raise ValueError("Must be an itemId, as the inbox lists it.")
    return text


class InboxQuery(paging.PageQuery):
    unread = serializers.BooleanField(default=False, help_text="Only those not yet read.")
    archived = serializers.BooleanField(default=False, help_text="The archived ones instead.")


class ChosenItems(fields.Body):
    itemIds = fields.List(child=fields.Text(_item_id), max_length=MAX_ITEM_IDS, required=False)
    all = fields.Flag(required=False, help_text="`true`, in place of `itemIds`.")


class Unread(fields.Document):
    count = fields.Whole(help_text="Of the items that are neither read nor archived.")


class InboxView(Endpoint):
    scopes = (Scope.USERS,)

    @extend_schema(
        parameters=[InboxQuery, _IF_NONE_MATCH],
        responses={200: documents.InboxItem(many=True), 304: None},
    )
    @_with_etag
    def get(self, request: Request, user_id: str) -> Response:
        """A user's items, newest first."""
        query = fields.shared(InboxQuery).run_validation(request.query_params.dict())
        limit = query["limit"]
        found = items.latest(
            recipients.get(user_id).pk,
            limit=limit + 1,
            before=query["before"],
            unread=query["unread"] or None,
            archived=query["archived"],
        )
        shown = [documents.serialize(item) for item in found[:limit]]
        return paging.page(request, shown, next_before=found[-2].id if found[limit:] else None)


class UnreadView(Endpoint):
    scopes = (Scope.USERS,)

    @extend_schema(parameters=[_IF_NONE_MATCH], responses={200: Unread, 304: None})
    @_with_etag
    def get(self, request: Request, user_id: str) -> Response:
        """The number for a badge."""
        return _unread(recipients.get(user_id).pk)


class ReadView(Endpoint):
    scopes = (Scope.USERS,)

    @extend_schema(request=ChosenItems, responses=Unread)
    def post(self, request: Request, user_id: str) -> Response:
        """Mark items as read. It is safe to repeat."""
        return _mark(items.mark_read, user_id, self.read(ChosenItems))


class ArchiveView(Endpoint):
    scopes = (Scope.USERS,)

    @extend_schema(request=ChosenItems, responses=Unread)
    def post(self, request: Request, user_id: str) -> Response:
        """Take items off the list and the unread count. It is safe to repeat."""
        return _mark(items.archive, user_id, self.read(ChosenItems))


def _mark(
    change: Callable[[int, Sequence[int] | None], None], user_id: str, chosen: dict[str, Any]
) -> Response:
    if ("itemIds" in chosen) == chosen.get("all", False):
        raise Invalid("itemIds", "Give either itemIds, or `all: true`.")
    recipient = recipients.get(user_id)
    named = filter(None, map(read_public_item_id, chosen.get("itemIds", ())))
    own = [item for item, owner in named if owner == recipient.pk]
    with transaction.atomic():
        # Two changes at once could otherwise lock the same items in different orders.
        recipients.lock(recipient)
        change(recipient.pk, None if chosen.get("all") else own)
    return _unread(recipient.pk)


def _unread(recipient: int) -> Response:
    return Response(Unread.serialize(count=items.count_unread(recipient)))
