"""Gives notifications, pending rows and addresses a `kind`, where other columns implied one."""

from django.db import migrations, models
from django.db.models.functions import Lower

# The digest roles keep their numbers, and most rows are singles, which stay as they are.
NOTIFICATION_KINDS = """
UPDATE notifier_notification
SET kind = CASE WHEN recipient_id IS NULL THEN 4 WHEN is_test THEN 5 ELSE 6 END
WHERE recipient_id IS NULL OR is_test OR origin ? 'resendOf';
SET CONSTRAINTS ALL IMMEDIATE
"""

# A "fallback" on one of its notification's own channels only waited for a receipt. A row that did
# not say how many attempts came before a replay was taken to follow full runs of attempts. An
# attempt that is under way (status 2) belongs to the present run.
PENDING_KINDS = """
UPDATE notifier_pending p SET (kind, earlier_attempts) = (
    SELECT
        CASE
            WHEN p.fallback AND p.channel = ANY(n.channels) THEN 4
            WHEN p.fallback THEN 3
            WHEN p.fanout_id > 0 OR attempts IS NOT NULL THEN 2
            ELSE 1
        END,
        coalesce(p.earlier_attempts, ended / t.max_attempts * t.max_attempts, 0)
    FROM (SELECT) AS one
    LEFT JOIN notifier_notification n ON n.id = p.notification_id
    LEFT JOIN notifier_notificationtype t ON t.id = n.type_id
    LEFT JOIN LATERAL (
        SELECT attempts, attempts - (status = 2)::int AS ended FROM notifier_delivery
        WHERE (recipient, notification, channel, address, day)
            = (p.recipient_id, p.notification_id, p.channel, p.address_id, n.day)
        OFFSET 0
    ) AS d ON true
)
"""

# A suppression now holds on its own channel alone. An adapter from outside the project may have
# reported a STOP by mail or a complaint by text, which was stored under the other channel.
SUPPRESSION_CHANNELS = """
UPDATE notifier_suppression s SET channel = a.kind FROM notifier_address a
WHERE a.kind IN (2, 3) AND s.channel <> a.kind AND s.cause <> 'dead_address'
    AND s.digest = encode(sha256(convert_to(lower(a.value COLLATE "C"), 'UTF8')), 'hex') COLLATE "default"
"""

ONE_MAILBOX_AND_NUMBER = models.UniqueConstraint(
    condition=models.Q(("kind__in", [2, 3]), ("state", 1)),
    fields=("recipient", "kind"),
    name="address_one_mailbox_and_number",
)
ONE_OWNER_PER_TOKEN = models.UniqueConstraint(
    condition=models.Q(("kind", 1), ("state__in", [1, 4])),
    fields=("value",),
    name="address_one_owner_per_token",
)
SEARCH = models.Index(
    Lower("value"), condition=models.Q(("kind__in", [2, 3])), name="address_search"
)


class Migration(migrations.Migration):
    dependencies = [("notifier", "0022_foreign_keys"), ("matches", "0007_version_1_data")]

    operations = [
        migrations.RenameField("notification", "digest_role", "kind"),
        migrations.RunSQL(NOTIFICATION_KINDS),
        migrations.RemoveField("notification", "is_test"),
        migrations.AlterField(
            "notification",
            "kind",
            models.SmallIntegerField(
                choices=[
                    (0, "For one person"),
                    (1, "Digest Item"),
                    (2, "Open Digest"),
                    (3, "Closed Digest"),
                    (4, "For an audience"),
                    (5, "A campaign's test"),
                    (6, "Support's copy"),
                ]
            ),
        ),
        migrations.AddField(
            "pending",
            "kind",
            models.SmallIntegerField(
                choices=[(1, "Send"), (2, "Retry"), (3, "Fallback"), (4, "Receipt Wait")], default=1
            ),
            preserve_default=False,
        ),
        migrations.RunSQL(PENDING_KINDS),
        migrations.RemoveField("pending", "fallback"),
        migrations.AlterField(
            "pending",
            "earlier_attempts",
            models.SmallIntegerField(
                db_default=0,
                help_text="Those made before the last replay. They do not count against the type's limit.",
            ),
        ),
        # An address's kind has the number of its channel, and indexes follow a renamed column.
        migrations.SeparateDatabaseAndState(
            database_operations=[
                migrations.RunSQL("ALTER TABLE notifier_address RENAME channel TO kind")
            ],
            state_operations=[
                migrations.RemoveConstraint("address", ONE_MAILBOX_AND_NUMBER.name),
                migrations.RemoveConstraint("address", ONE_OWNER_PER_TOKEN.name),
                migrations.RemoveIndex("address", "address_search"),
                migrations.RenameField("address", "channel", "kind"),
                migrations.AlterField(
                    "address",
                    "kind",
                    models.SmallIntegerField(choices=[(1, "Device"), (2, "Email"), (3, "Phone")]),
                ),
                migrations.AddConstraint("address", ONE_MAILBOX_AND_NUMBER),
                migrations.AddConstraint("address", ONE_OWNER_PER_TOKEN),
                migrations.AddIndex("address", SEARCH),
            ],
        ),
        migrations.RunSQL(SUPPRESSION_CHANNELS),
        migrations.RemoveConstraint("suppression", "suppression_key"),
        migrations.AddConstraint(
            "suppression",
            models.UniqueConstraint(
                fields=("digest", "channel", "cause", "sender"), name="suppression_key"
            ),
        ),
    ]
