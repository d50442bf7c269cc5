"""A user's in-app inbox."""

from collections.abc import Callable

from django.db import transaction
from django.utils.decorators import method_decorator
from django.views.decorators.cache import cache_control
from django.views.decorators.http import conditional_page
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import paging
from notifier.api.endpoint import UserEndpoint
from notifier.delivery_keys import read_public_item_id
from notifier.errors import Invalid
from notifier.inbox import documents, items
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
    before = fields.Text(
        _item_id,
        required=False,
        help_text="With `all`, the newest item to mark. Any that came after it are left alone.",
    )


class Unread(fields.Document):
    count = fields.Whole(help_text="Of the items that are neither read nor archived.")


class InboxView(UserEndpoint):
    @extend_schema(
        parameters=[InboxQuery, _IF_NONE_MATCH],
        responses={200: documents.InboxItem(many=True), 304: None},
    )
    @_with_etag
    def get(self, request: Request, **_: str) -> Response:
        """A user's items, newest first."""
        query = fields.shared(InboxQuery).run_validation(request.query_params.dict())
        limit = query["limit"]
        found = items.latest(
            self.recipient.pk,
            limit=limit + 1,
            before=query["before"],
            unread=query["unread"] or None,
            archived=query["archived"],
            withdrawn=False,
        )
        shown = [documents.serialize(item) for item in found[:limit]]
        return paging.page(request, shown, next_before=found[-2].id if found[limit:] else None)


class _CountingView(UserEndpoint):
    def unread(self) -> Response:
        person = self.recipient.pk
        return Response(Unread.serialize(count=items.count_unread([person]).get(person, 0)))

    def mark(self, change: Callable[[items.Selection], None]) -> Response:
        selection = self._selection()
        with transaction.atomic():
            # Two changes at once could otherwise lock the same items in different orders.
            recipients.lock(self.recipient)
            change(selection)
        return self.unread()

    def _selection(self) -> items.Selection:
        chosen = self.read(ChosenItems)
        if ("itemIds" in chosen) == chosen.get("all", False):
            raise Invalid("itemIds", "Give either itemIds, or `all: true`.")
        if "before" not in chosen:
            ids = self._own(chosen["itemIds"]) if "itemIds" in chosen else None
            return items.Selection(self.recipient.pk, ids)
        if "itemIds" in chosen or not (newest := self._own([chosen["before"]])):
            raise Invalid("before", "Give an itemId of this inbox, together with `all: true`.")
        return items.Selection(self.recipient.pk, newest=newest[0])

    def _own(self, item_ids: list[str]) -> list[int]:
        named = filter(None, map(read_public_item_id, item_ids))
        return [item for item, owner in named if owner == self.recipient.pk]


class UnreadView(_CountingView):
    @extend_schema(parameters=[_IF_NONE_MATCH], responses={200: Unread, 304: None})
    @_with_etag
    def get(self, request: Request, **_: str) -> Response:
        """The number for a badge."""
        return self.unread()

    @extend_schema(request=ChosenItems, responses=Unread)
    def post(self, request: Request, **_: str) -> Response:
        """Mark items as unread. It is safe to repeat."""
        return self.mark(items.mark_unread)


class ReadView(_CountingView):
    @extend_schema(request=ChosenItems, responses=Unread)
    def post(self, request: Request, **_: str) -> Response:
        """Mark items as read. It is safe to repeat."""
        return self.mark(items.mark_read)


class ArchiveView(_CountingView):
    @extend_schema(request=ChosenItems, responses=Unread)
    def post(self, request: Request, **_: str) -> Response:
        """Take items off the list and the unread count. It is safe to repeat."""
        return self.mark(items.archive)
