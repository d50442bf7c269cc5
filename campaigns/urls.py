from django.urls import include, path

from campaigns.api import segments, type_pauses, views
from notifier.api import routing  # noqa: F401

urlpatterns = [
    path("campaigns", views.CampaignsView.as_view()),
    path("campaigns/<str:campaign_id>", views.CampaignView.as_view()),
    path("campaigns/<str:campaign_id>/start", views.StartView.as_view()),
    path("campaigns/<str:campaign_id>/pause", views.PauseView.as_view()),
    path("campaigns/<str:campaign_id>/resume", views.ResumeView.as_view()),
    path("campaigns/<str:campaign_id>/cancel", views.CancelView.as_view()),
    path("campaigns/<str:campaign_id>/retry-failed", views.RetryFailedView.as_view()),
    path("campaigns/<str:campaign_id>/preview", views.PreviewView.as_view()),
    path("campaigns/<str:campaign_id>/test", views.TestView.as_view()),
    path("campaigns/<str:campaign_id>/deliveries", views.DeliveriesView.as_view()),
    path("segments/<id:segment_id>", segments.SegmentView.as_view()),
    path("types/<str:key>/pause", type_pauses.PauseTypeView.as_view()),
    path("types/<str:key>/resume", type_pauses.ResumeTypeView.as_view()),
    path("", include("campaigns.lists.urls")),
    path("", include("campaigns.topics.urls")),
    path("", include("campaigns.broadcasts.urls")),
]
