from django.urls import re_path

from notifier.unsubscribing import views

# Mail clients take the punctuation that follows a link for part of it.
urlpatterns = [re_path(r"^unsubscribe/(?P<token>[^/]*?)[/.,;:!)>\]\s]*\Z", views.page)]
