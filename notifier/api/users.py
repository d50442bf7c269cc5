"""Users, their devices and their tokens."""

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from notifier.api import user_tokens
from notifier.api.endpoint import Endpoint, UserEndpoint
from notifier.models import Scope
from notifier.people import documents, recipients
from notifier.people.documents import Device, QuietHours, User
from notifier.validation import fields, values

TOKEN_SECONDS = 3600


class UserChange(fields.Body):
    email = fields.Text(values.email, required=False, allow_null=True)
    emailVerified = fields.Flag(required=False, allow_null=True)
    phone = fields.Text(values.phone, required=False, allow_null=True)
    phoneVerified = fields.Flag(required=False, allow_null=True)
    locale = fields.Text(values.locale, required=False, allow_null=True)
    timezone = fields.Text(values.time_zone, required=False, allow_null=True)
    quietHours = QuietHours(required=False, allow_null=True)
    attributes = fields.Object(required=False, allow_null=True, help_text="Merged by key.")


class NewUserToken(fields.Body):
    ttlSeconds = fields.Whole(
        min_value=1, max_value=86_400, required=False, allow_null=True, help_text="3600 if unset."
    )


class UserToken(fields.Document):
    token = fields.Text()
    expiresAt = fields.Moment(source="expires_at")


class UserView(Endpoint):
    scopes = (Scope.USERS,)

    @extend_schema(responses=User)
    def get(self, request: Request, user_id: str) -> Response:
        """Everything held about a user."""
        return Response(documents.user(recipients.get(user_id)))

    @extend_schema(request=UserChange, responses=User)
    def put(self, request: Request, user_id: str) -> Response:
        """Create a user, or update the fields given. `null` clears one."""
        return Response(documents.user(recipients.save(user_id, self.read(UserChange))))

    @extend_schema(responses={204: None})
    def delete(self, request: Request, user_id: str) -> Response:
        """Erase a user. Their opt-outs, blocks and suppressions stay, as hashes."""
        recipients.erase(recipients.get(user_id))
        return Response(status=204)


class TokensView(UserEndpoint):
    @extend_schema(request=NewUserToken, responses={201: UserToken})
    def post(self, request: Request, **_: str) -> Response:
        """Make a token that opens `/me` for this user. It ends early with them or with this key."""
        seconds = self.read(NewUserToken).get("ttlSeconds") or TOKEN_SECONDS
        token = user_tokens.issue(self.recipient, self.key, seconds)
        return Response(UserToken.serialize(token, token=token.sign()), status=201)


class DevicesView(UserEndpoint):
    @extend_schema(request=Device, responses={201: Device})
    def post(self, request: Request, **_: str) -> Response:
        """Register a device. A token belongs to whoever registered it last."""
        body = self.read(Device)
        address = recipients.register_device(self.recipient, **body)
        return Response(documents.device(address), status=201)


class DeviceView(UserEndpoint):
    @extend_schema(responses={204: None})
    def delete(self, request: Request, token: str, **_: str) -> Response:
        """Remove a device. A subscription's token is its endpoint, percent-encoded."""
        recipients.remove_device(self.recipient, token)
        return Response(status=204)
