from django.urls import path

from notifier.api.me import preferences, views

urlpatterns = [
    path("inbox", views.InboxView.as_view()),
    path("inbox/unread", views.UnreadView.as_view()),
    path("inbox/read", views.ReadView.as_view()),
    path("inbox/archive", views.ArchiveView.as_view()),
    path("stream", views.StreamView.as_view()),
    path("preferences", preferences.PreferencesView.as_view()),
    path("devices", views.DevicesView.as_view()),
    path("devices/<id:token>", views.DeviceView.as_view()),
    path("notifications/<str:notification_id>/events", views.NotificationEventsView.as_view()),
]
