from django.urls import include, path

from notifier.api import (
    changes,
    consent,
    events,
    imports,
    inbox,
    layouts,
    notifications,
    routing,  # noqa: F401
    suppressions,
    types,
    users,
    webhooks,
)
from notifier.tracking.clicks import click

urlpatterns = [
    path("notifications", notifications.NotificationsView.as_view()),
    path("notifications/batch", notifications.BatchView.as_view()),
    path("notifications/<str:notification_id>", notifications.NotificationView.as_view()),
    path("notifications/<str:notification_id>/events", events.NotificationEventsView.as_view()),
    path("users/import", imports.ImportView.as_view()),
    path("users/<id:user_id>/devices", users.DevicesView.as_view()),
    path("users/<id:user_id>/devices/<id:token>", users.DeviceView.as_view()),
    path("users/<id:user_id>/preferences", consent.PreferencesView.as_view()),
    path("users/<id:user_id>/blocks/<str:category>", consent.BlockView.as_view()),
    path("users/<id:user_id>/events", events.UserEventsView.as_view()),
    path("users/<id:user_id>/notifications", notifications.HistoryView.as_view()),
    path("users/<id:user_id>/inbox", inbox.InboxView.as_view()),
    path("users/<id:user_id>/inbox/unread", inbox.UnreadView.as_view()),
    path("users/<id:user_id>/inbox/read", inbox.ReadView.as_view()),
    path("users/<id:user_id>/inbox/archive", inbox.ArchiveView.as_view()),
    path("users/<id:user_id>", users.UserView.as_view()),
    path("changes", changes.ChangesView.as_view()),
    path("suppressions", suppressions.SuppressionsView.as_view()),
    path("suppressions/import", suppressions.SuppressionImportView.as_view()),
    path("types", types.TypesView.as_view()),
    path("types/<str:key>", types.TypeView.as_view()),
    path("types/<str:key>/preview", types.TypePreviewView.as_view()),
    path("layouts", layouts.LayoutsView.as_view()),
    path("layouts/<str:key>", layouts.LayoutView.as_view()),
    path("click/<str:token>", click),
    path("webhooks/<str:name>", webhooks.webhook),
    path("", include("notifier.api.dead_letters")),
    path("", include("notifier.unsubscribing.urls")),
    path("", include("notifier.monitoring.urls")),
]
