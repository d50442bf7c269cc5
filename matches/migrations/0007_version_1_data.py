"""Brings the sends that version 1.0 began into today's form."""

from django.db import migrations

# A job knew only its latest notification and, for a reminder, the one before.
LIST_NOTIFICATIONS = """
UPDATE matches_matchjob j SET notifications = array_remove(
    ARRAY[CASE WHEN kind = 'lineup_reminder' THEN earlier_notification_id END, f.notification_id],
    NULL
)
FROM notifier_fanout f WHERE f.id = j.fanout_id AND j.notifications = '{}'
"""

# A reminder's fan-out did not note the start that it told of.
NOTE_STARTS = """
UPDATE notifier_fanout f SET parameters = parameters
    || jsonb_build_object('seconds_left', extract(epoch FROM n.expires_at - f.starts_at))
FROM notifier_notification n
WHERE n.id = f.notification_id AND audience = 'entrants' AND NOT parameters ? 'seconds_left'
"""

# Its templates had fewer variables. Deliveries store theirs by position, so these go at the end.
ADD_VARIABLES = """
UPDATE notifier_notification SET
    fact_names = fact_names || CASE WHEN cardinality(fact_names) = 5
        THEN '{absent_players, benched_players, benched_count, absent_numbers}'::varchar[] END,
    data = jsonb_build_object(
        'match_id', origin -> 'matchId', 'starts_earlier', false,
        'starts_at', to_char(expires_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS"Z"')
    ) || data
WHERE id IN (
    SELECT notification_id FROM notifier_fanout
    WHERE audience IN ('entrants', 'entrants_with_absent_players')
) AND NOT data ? 'starts_earlier'
"""

# The lineup types could be saved with any channel or a fallback, and went by push all the same.
KEEP_USED_CHANNELS = """
UPDATE notifier_notificationtype SET fallback_channel = NULL, fallback_after_seconds = NULL,
    channels = coalesce(nullif(array_remove(array_remove(channels, 2::int2), 3::int2), '{}'), '{1}')
WHERE key IN ('lineup_reminder', 'lineup_alert')
"""


class Migration(migrations.Migration):
    dependencies = [("matches", "0006_edited_entries_index"), ("notifier", "0021_version_1_data")]

    operations = [
        migrations.RunSQL([LIST_NOTIFICATIONS, NOTE_STARTS, ADD_VARIABLES, KEEP_USED_CHANNELS]),
        migrations.RunSQL("SET CONSTRAINTS ALL IMMEDIATE"),
        migrations.RemoveField("matchjob", "earlier_notification"),
    ]
