from django.urls import path

from campaigns.broadcasts import api

urlpatterns = [
    path("broadcasts", api.BroadcastsView.as_view()),
    path("broadcasts/<str:broadcast_id>", api.BroadcastView.as_view()),
    path("broadcasts/<str:broadcast_id>/deliveries", api.DeliveriesView.as_view()),
]
