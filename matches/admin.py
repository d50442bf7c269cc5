from django.contrib import admin

from matches.models import Match, MatchJob
from notifier.admin import ReadOnly

admin.site.register([Match, MatchJob], ReadOnly)
