"""The feed from which other systems learn of unsubscribes, bounces and dead tokens."""

from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api.endpoint import Endpoint
from notifier.models import ConsentChange, Scope
from notifier.people import changes
from notifier.people.documents import AnyChannel
from notifier.validation import fields


class ChangesQuery(serializers.Serializer):
    after = serializers.RegexField(
        r"^[0-9]{1,18}$",
        default=None,
        help_text="The `next` of the last answer.",
        error_messages={"invalid": "Must be the `next` of an earlier answer."},
    )
    limit = serializers.IntegerField(min_value=1, max_value=1000, default=1000)


class Change(fields.Document):
    kind = fields.Choice(ConsentChange.Kind.values)
    at = fields.Moment()
    userId = fields.Text(source="user_id", allow_null=True)
    channel = AnyChannel()
    enabled = fields.Flag(help_text="False when something is off, blocked, suppressed or dead.")
    type = fields.Text(source="type_key", allow_null=True, help_text="A type, a category or `*`.")
    source = fields.Text(allow_null=True, help_text="Of a preference or a block.")  # type: ignore[assignment]
    cause = fields.Text(allow_null=True, help_text="Of a suppression.")
    address = fields.Text(allow_null=True, help_text="The user's address or token.")
    addressHash = fields.Text(
        source="digest", allow_null=True, help_text="SHA-256 of a suppressed address in lower case."
    )


class Changes(fields.Document):
    changes = Change(many=True)
    next = fields.Text(help_text="Pass it as `after`. It stays the same while nothing is new.")


class ChangesView(Endpoint):
    scopes = (Scope.USERS,)

    @extend_schema(parameters=[ChangesQuery], responses=Changes)
    def get(self, request: Request) -> Response:
        """Changes to consent, oldest first."""
        query = ChangesQuery().run_validation(request.query_params.dict())
        found, position = changes.after(query["after"] and int(query["after"]), query["limit"])
        return Response(Changes.serialize(changes=found, next=position))
