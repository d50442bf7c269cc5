"""The response and schema shared by the routes that export deliveries."""

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from notifier.codes import Channel, Status
from notifier.exports.formats import CSV, JSON_LINES, Format
from notifier.exports.pages import Pages
from notifier.validation import fields


class ExportedDelivery(fields.Document):
    userId = fields.Text(allow_null=True, help_text="Null for someone who has been erased.")
    notificationId = fields.Text()
    channel = fields.Coded(Channel)
    status = fields.Coded(Status)
    reason = fields.Text(allow_null=True)
    sentAt = fields.Moment(allow_null=True)
    variant = fields.Text(
        allow_null=True, required=False, help_text="Only in a campaign with variants."
    )
    openedAt = fields.Moment(allow_null=True, help_text="The person's first, on any channel.")
    clickedAt = fields.Moment(allow_null=True, help_text="The person's first, on any channel.")
    convertedAt = fields.Moment(allow_null=True, help_text="When they first met the goal.")


schema = extend_schema(
    responses={
        (200, JSON_LINES.media_type): ExportedDelivery,
        (200, CSV.media_type): OpenApiTypes.STR,
    }
)


def answer(request: Request, pages: Pages, name: str) -> StreamingHttpResponse:
    """Stream pages of deliveries as JSON Lines, unless the request would rather have CSV."""
    wanted = request.get_preferred_type([JSON_LINES.media_type, CSV.media_type])
    return download(pages, name, CSV if wanted == CSV.media_type else JSON_LINES)


def download(pages: Pages, name: str, format: Format) -> StreamingHttpResponse:
    filename = f"{name}-deliveries.{format.extension}"
    return StreamingHttpResponse(
        format.write(pages),
        content_type=f"{format.media_type}; charset=utf-8",
        headers={
            "Content-Disposition": content_disposition_header(True, filename) or "",
            "Cache-Control": "no-store",
            # Or nginx would copy it to its own disk, as fast as the database can give it.
            "X-Accel-Buffering": "no",
        },
    )
