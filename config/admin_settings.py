"""The settings of Django admin."""

UNFOLD = {"SITE_TITLE": "Notifier", "SITE_HEADER": "Notifier", "SITE_URL": "/docs"}
