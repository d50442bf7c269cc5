import gc
import os

from django.core.wsgi import get_wsgi_application

from notifier.runtime import waking

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "config.settings")
application = get_wsgi_application()
waking.pool_wakes()
# A request with 10,000 entries would otherwise spend half its time in the collector.
gc.set_threshold(100_000)
