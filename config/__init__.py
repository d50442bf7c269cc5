"""Puts the apps together: settings, URLs, Celery, the command line and the local stack."""
