from django.db import migrations, models

# No row is rewritten. Those that exist keep a null type, until the backfill counts them.
DELIVERY_COLUMNS = """
ALTER TABLE notifier_delivery
    ADD type smallint,
    ADD segments smallint NOT NULL DEFAULT 0,
    ADD complained boolean NOT NULL DEFAULT false;
ALTER TABLE notifier_delivery ALTER type SET DEFAULT 0
"""

# Truncating would lock the table, and so hold up sending.
JOURNAL = """
CREATE TABLE notifier_statsjournal (
    value   bigint   NOT NULL,
    day     date     NOT NULL,
    type    smallint NOT NULL,
    channel smallint NOT NULL,
    account smallint NOT NULL,
    metric  smallint NOT NULL,
    reason  smallint NOT NULL
) WITH (
    autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000, vacuum_truncate = false
)
"""

BACKFILL = """
CREATE TABLE notifier_statsbackfill (
    day   date   PRIMARY KEY,
    after bigint NOT NULL DEFAULT 0  -- the last recipient whose deliveries are counted
);
INSERT INTO notifier_statsbackfill (day)
SELECT right(tablename, 8)::date FROM pg_tables
WHERE schemaname = current_schema() AND tablename ~ '^notifier_delivery_[0-9]{8}$'
"""

# A statement adds its new rows and subtracts its old ones. Only the counts of statuses, which are
# the metrics below 20, may fall: a provider's charge stays when its message is sent again.
TRIGGER = """
CREATE FUNCTION notifier_count_{event}() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- Most statements count nothing, and this costs less than starting the one below.
    IF NOT EXISTS (SELECT FROM ({rows}) AS changed WHERE status <> 2) THEN
        RETURN NULL;
    END IF;
    INSERT INTO notifier_statsjournal (day, type, channel, account, metric, reason, value)
    SELECT day, type, channel, account, metric, counted.reason, sum(value)
    FROM (
        SELECT day, type, channel, account, status, reason, complained,
            -- It is sent or delivered, or a receipt has said undelivered or bounced.
            status IN (3, 4) OR reason IN (25, 26) AND message_id IS NOT NULL AS accepted,
            sum(sign) AS deliveries, sum(sign * segments) AS segments
        FROM ({rows}) AS changed
        WHERE status <> 2 AND type IS NOT NULL  -- Not while it is sending, or awaits the backfill.
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8
    ) AS net
    CROSS JOIN LATERAL (VALUES
        (status, reason, deliveries),
        (20, 0, deliveries * accepted::int),
        (21, 0, segments * accepted::int),
        (22, 0, deliveries * complained::int)
    ) AS counted (metric, reason, value)
    GROUP BY 1, 2, 3, 4, 5, 6
    HAVING sum(value) > 0 OR sum(value) < 0 AND metric < 20;
    RETURN NULL;
END $$;
CREATE TRIGGER count_{event} AFTER {event} ON notifier_delivery REFERENCING {tables}
FOR EACH STATEMENT EXECUTE FUNCTION notifier_count_{event}()
"""
NEW, OLD = "SELECT 1 AS sign, * FROM new_rows", "SELECT -1 AS sign, * FROM old_rows"
TRIGGERS = [
    TRIGGER.format(event="insert", rows=NEW, tables="NEW TABLE new_rows"),
    TRIGGER.format(event="delete", rows=OLD, tables="OLD TABLE old_rows"),
    TRIGGER.format(
        event="update",
        rows=f"{NEW} UNION ALL {OLD}",
        tables="NEW TABLE new_rows OLD TABLE old_rows",
    ),
]

# Imported opt-outs were made elsewhere, and are left out. An imported STOP names no sender.
EARLIER_OPT_OUTS = """
INSERT INTO notifier_statsjournal (day, type, channel, account, metric, reason, value)
SELECT (at AT TIME ZONE 'UTC')::date, type, channel, 0, 23, 0, count(*) FROM (
    SELECT changed_at AS at, coalesce(t.id, 0) AS type, channel
    FROM notifier_preferencechange LEFT JOIN notifier_notificationtype t ON t.key = type_key
    WHERE NOT enabled AND source ~ '^(API: |staff: |Unsubscribe page|One-click unsubscribe)'
    UNION ALL
    SELECT created_at, 0, channel FROM notifier_suppression WHERE cause = 'stop' AND sender <> ''
) AS opt_out
GROUP BY 1, 2, 3
"""

UNDO = """
DROP FUNCTION notifier_count_insert, notifier_count_delete, notifier_count_update CASCADE;
DROP TABLE notifier_statsjournal, notifier_statsbackfill;
ALTER TABLE notifier_delivery DROP type, DROP segments, DROP complained
"""


class Migration(migrations.Migration):
    dependencies = [("notifier", "0031_last_events")]

    operations = [
        migrations.CreateModel(
            name="DailyCount",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("day", models.DateField()),
                ("type", models.SmallIntegerField()),
                ("channel", models.SmallIntegerField()),
                ("account", models.SmallIntegerField()),
                (
                    "has_receipts",
                    models.BooleanField(help_text="Whether the account had them at the time."),
                ),
                (
                    "metric",
                    models.SmallIntegerField(help_text="A delivery's `Status`, or a `Metric`."),
                ),
                ("reason", models.SmallIntegerField()),
                ("value", models.DecimalField(decimal_places=10, max_digits=30)),
            ],
            options={
                "verbose_name": "overview",
                "verbose_name_plural": "overview",
                "default_permissions": ["view"],
                "constraints": [
                    models.UniqueConstraint(
                        fields=(
                            *("day", "type", "channel", "account"),
                            *("has_receipts", "metric", "reason"),
                        ),
                        name="dailycount_key",
                    )
                ],
            },
        ),
        migrations.RunSQL([DELIVERY_COLUMNS, JOURNAL, BACKFILL, *TRIGGERS, EARLIER_OPT_OUTS], UNDO),
    ]
