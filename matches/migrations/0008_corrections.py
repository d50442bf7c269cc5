"""Makes every match correct what it has said, also one whose messages are going out."""

import django.contrib.postgres.fields
from django.db import migrations, models

FOLLOW_CHANGES = """
UPDATE matches_match SET follow_changes = true WHERE starts_at IS NULL OR starts_at > now()
"""

# A reminder's fan-out notes the earlier ones whose people it left alone. Until now, a day's wait
# or a much earlier start had them reminded again.
NOTE_LEFT_OUT = """
WITH runs AS (
    SELECT j.id AS job, f.id, f.starts_at, m.follow_changes,
        f.starts_at + (f.parameters ->> 'seconds_left')::float * interval '1 second' AS given
    FROM matches_matchjob j JOIN matches_match m ON m.id = j.match_id
    JOIN notifier_fanout f ON f.notification_id = ANY(j.notifications)
    WHERE j.kind = 'lineup_reminder'
)
UPDATE notifier_fanout f SET parameters = parameters - 'is_first' || jsonb_build_object(
    'leaves_out', ARRAY(
        SELECT id FROM runs earlier WHERE job = own.job AND id < own.id AND NOT EXISTS (
            SELECT FROM runs later WHERE job = own.job AND id > earlier.id AND id <= own.id AND (
                starts_at - earlier.starts_at >= interval '23:59'
                OR follow_changes AND earlier.given - given > interval '5 minutes'
            )
        )
    )
)
FROM runs own WHERE own.id = f.id
"""

# An alert's fan-out did not note the start that it told of.
NOTE_STARTS = """
UPDATE notifier_fanout f SET parameters = parameters - 'beside_reminder' || jsonb_build_object(
    'seconds_left', extract(epoch FROM n.expires_at - f.starts_at),
    'beside', CASE WHEN parameters -> 'beside_reminder' = 'true'
        THEN '["lineup_reminder"]' ELSE '[]' END::jsonb
)
FROM notifier_notification n
WHERE n.id = f.notification_id AND audience = 'entrants_with_absent_players'
"""

ADD_VARIABLES = """
UPDATE notifier_notification SET
    variable_names = variable_names[:9] || '{
        starts_earlier, benched_numbers, announced_side, start_changed, was_cancelled,
        restored_players, restored_numbers
    }'::varchar[],
    data = '{
        "benched_numbers": [], "announced_side": "", "start_changed": false,
        "was_cancelled": false, "restored_players": [], "restored_numbers": []
    }'::jsonb || data
WHERE id IN (
    SELECT notification_id FROM notifier_fanout
    WHERE audience IN ('entrants', 'entrants_with_absent_players')
)
"""

CATEGORIZE = """
UPDATE notifier_notificationtype SET category = 'matches'
WHERE key IN ('lineup_reminder', 'lineup_alert') AND category = ''
    AND NOT EXISTS (SELECT FROM notifier_notificationtype WHERE key = 'matches')
"""

RAISE_UNEDITED_CAP = """
UPDATE notifier_notificationtype SET cap_count = 12
WHERE key = 'lineup_reminder' AND (cap_count, cap_seconds) = (5, 600)
"""


class Migration(migrations.Migration):
    dependencies = [
        ("matches", "0007_version_1_data"),
        ("notifier", "0030_urgent_fanouts"),
    ]

    operations = [
        migrations.AddField(
            model_name="lineup",
            name="changed",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.IntegerField(),
                db_default=[],
                default=list,
                help_text="Those of them who had another place in an earlier version.",
                size=None,
            ),
        ),
        migrations.AlterField(
            model_name="match",
            name="follow_changes",
            field=models.BooleanField(
                db_default=True,
                default=True,
                help_text="A person may get three alerts, and not one.",
            ),
        ),
        migrations.AlterField(
            model_name="matchjob",
            name="follow_up_by",
            field=models.DateTimeField(
                blank=True, help_text="When it runs again, having waited for another.", null=True
            ),
        ),
        migrations.AlterField(
            model_name="matchjob",
            name="kind",
            field=models.CharField(
                choices=[
                    ("lineup_reminder", "Reminder"),
                    ("lineup_alert", "Alert"),
                    ("match_update", "Update"),
                ],
                max_length=30,
            ),
        ),
        migrations.AlterField(
            model_name="matchjob",
            name="notifications",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(),
                blank=True,
                db_default=[],
                default=list,
                help_text="Each reminder or update, or the first alert, the second and so on.",
                size=None,
            ),
        ),
        migrations.RunSQL(
            [NOTE_LEFT_OUT, NOTE_STARTS, ADD_VARIABLES, FOLLOW_CHANGES], migrations.RunSQL.noop
        ),
        migrations.RunSQL([CATEGORIZE, RAISE_UNEDITED_CAP], migrations.RunSQL.noop),
    ]
