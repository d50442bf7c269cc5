"""The views of the campaign routes."""

from collections.abc import Callable
from typing import Any, ClassVar

from django.http import HttpResponseBase
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.request import Request
from rest_framework.response import Response

from campaigns.api import documents, requests
from campaigns.checking import estimates, previews
from campaigns.managing import editing, lifecycle
from campaigns.models import Campaign
from campaigns.results import blind_spots
from campaigns.sending.progress import delivery_pages
from notifier.api import bodies, exports, paging
from notifier.api.endpoint import Endpoint
from notifier.api.notifications import CancelBody, asks_to_withdraw
from notifier.errors import NotFound
from notifier.models import Scope
from notifier.validation import fields


def _find(campaign_id: str) -> Campaign:
    if (
        found := Campaign.with_public_ids([campaign_id])
        .select_related("type", "template_version")
        .first()
    ):
        return found
    raise NotFound("unknown_campaign", "No campaign has this id.", field="campaignId")


def _saved(saved: editing.Saved) -> dict[str, Any]:
    return documents.full(saved.campaign, unknown_user_ids=saved.unknown_user_ids)


class _CampaignEndpoint(Endpoint):
    scopes = (Scope.CAMPAIGNS,)
    max_body_bytes = 16 * bodies.MEGABYTE


class CampaignsView(_CampaignEndpoint):
    @extend_schema(
        operation_id="campaigns_list",
        parameters=[requests.CampaignQuery],
        responses=documents.CampaignSummary(many=True),
    )
    def get(self, request: Request) -> Response:
        """Campaigns, newest first."""
        query = requests.CampaignQuery().run_validation(request.query_params.dict())
        campaigns, limit = Campaign.objects.select_related("type").order_by("-pk"), query["limit"]
        if query["before"] is not None:
            campaigns = campaigns.filter(pk__lt=query["before"])
        if "state" in query:
            campaigns = campaigns.filter(state=query["state"])
        found = list(campaigns[: limit + 1])
        items = [documents.summary(campaign, in_list=True) for campaign in found[:limit]]
        return paging.page(request, items, next_before=found[-2].pk if len(found) > limit else None)

    @extend_schema(request=requests.NewCampaign, responses={201: documents.CampaignDocument})
    def post(self, request: Request) -> Response:
        """Create a draft. Nothing is sent until it is started."""
        saved = editing.create(author=self.author, **self.read(requests.NewCampaign))
        return Response(_saved(saved), status=201)


class CampaignView(_CampaignEndpoint):
    @extend_schema(responses=documents.CampaignDocument)
    def get(self, request: Request, campaign_id: str) -> Response:
        """A campaign, with its counts, its waves, and who did what."""
        return Response(documents.full(_find(campaign_id)))

    @extend_schema(request=requests.CampaignChanges, responses=documents.CampaignDocument)
    def patch(self, request: Request, campaign_id: str) -> Response:
        """Change anything until it sends; then its wording, pace or deadline, while paused."""
        campaign, changes = _find(campaign_id), self.read(requests.CampaignChanges)
        return Response(_saved(editing.edit(campaign.pk, author=self.author, **changes)))


class _CommandView(_CampaignEndpoint):
    command: ClassVar[Callable[..., Campaign]]
    options_shape: ClassVar[type[fields.Body]] = fields.Body

    def post(self, request: Request, campaign_id: str) -> Response:
        campaign, asked = _find(campaign_id), self.read(self.options_shape)
        campaign = type(self).command(campaign.pk, author=self.author, **asked)
        return Response(documents.full(campaign))


def _described(description: str, request: type[fields.Body] | None = None) -> Callable[[Any], Any]:
    description += "\n\nScope: `campaigns`."
    post = extend_schema(
        description=description, request=request, responses=documents.CampaignDocument
    )
    return extend_schema_view(post=post)


@_described("Send now, or at its time. Refused if its wording fails for a sample of the audience.")
class StartView(_CommandView):
    command = lifecycle.start


@_described("Stop sending, retries included, until it is resumed.")
class PauseView(_CommandView):
    command = lifecycle.pause


@_described(
    "Go on after a pause, or approve the rest after a first wave. Checked as a start is.",
    requests.CampaignResume,
)
class ResumeView(_CommandView):
    command = lifecycle.resume
    options_shape = requests.CampaignResume


@_described("Stop for good. One that has ended can still be withdrawn.", CancelBody)
class CancelView(_CampaignEndpoint):
    def post(self, request: Request, campaign_id: str) -> Response:
        campaign, withdraw = _find(campaign_id), asks_to_withdraw(self)
        campaign = lifecycle.cancel(campaign.pk, author=self.author, withdraw=withdraw)
        return Response(documents.full(campaign))


@_described("Try again for the people who failed, except at addresses that are dead.")
class RetryFailedView(_CommandView):
    command = lifecycle.retry_failed


class PreviewView(_CampaignEndpoint):
    @extend_schema(request=requests.CampaignPreview, responses=documents.CampaignPreviews)
    def post(self, request: Request, campaign_id: str) -> Response:
        """Each locale as a real recipient will get it, and the estimated reach, cost and finish."""
        campaign, asked = _find(campaign_id), self.read(requests.CampaignPreview)
        estimate = estimates.for_campaign(campaign)
        if asked.get("user_id"):
            shown = previews.of_user(campaign, asked["user_id"], asked.get("locale"))
        else:
            shown = previews.of_audience(campaign, estimate.reach.examples, asked.get("locale"))
        warnings = previews.warnings(campaign) + blind_spots.result_warnings(campaign)
        found = {"previews": shown, "estimate": estimate, "warnings": warnings}
        return Response(documents.CampaignPreviews.serialize(found))


class TestView(_CampaignEndpoint):
    @extend_schema(request=requests.CampaignTest, responses={202: documents.CampaignTestSent})
    def post(self, request: Request, campaign_id: str) -> Response:
        """Send it to a few users now. They are not counted, and still get the real one."""
        campaign, asked = _find(campaign_id), self.read(requests.CampaignTest)
        ids = previews.send_test(campaign, author=self.author, **asked)
        return Response(documents.CampaignTestSent.serialize(notificationIds=ids), status=202)


class DeliveriesView(_CampaignEndpoint):
    @exports.schema
    def get(self, request: Request, campaign_id: str) -> HttpResponseBase:
        """Every delivery, as JSON Lines or, by `Accept`, CSV."""
        campaign = _find(campaign_id)
        return exports.answer(request, delivery_pages(campaign), f"campaign-{campaign.pk}")
