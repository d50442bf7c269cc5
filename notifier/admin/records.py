from django.contrib import admin

from notifier import models
from notifier.admin.base import LargeTableAdmin

admin.site.register([models.Recipient, models.Fanout], LargeTableAdmin)
