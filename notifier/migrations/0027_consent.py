"""Adds categories, blocks, evidence and replies. Nobody who was off comes on."""

import django.db.models.deletion
from django.db import migrations, models
from django.db.models.functions import Now

import notifier.codes
import notifier.models.consent

CHANNELS = notifier.models.consent.any_channel_choices
EMAIL, BULK = 2, 3

# Django renames a model's content type but not its permissions, which groups may have been given.
RENAME_PERMISSIONS = """
UPDATE auth_permission p SET codename = replace(codename, '_unsubscribe', '_hashedpreference')
FROM django_content_type t
WHERE t.id = content_type_id AND (app_label, model) = ('notifier', 'unsubscribe')
"""

CATEGORIZE = f"""
UPDATE notifier_notificationtype SET category = 'marketing'
WHERE priority = {BULK} AND key <> 'weekly_digest'
"""


def keep_off(table: str, owner: str) -> str:
    """An "on" for `marketing` meant that type. It must not now lift `*` for the whole category."""
    return f"""
    INSERT INTO {table} ({owner}, type_key, channel, enabled, changed_at)
    SELECT wide.{owner}, t.key, channel, false, wide.changed_at
    FROM {table} wide JOIN {table} narrow USING ({owner}, channel), notifier_notificationtype t
    WHERE wide.type_key = '*' AND NOT wide.enabled AND narrow.type_key = 'marketing'
        AND narrow.enabled AND t.category = 'marketing'
    ON CONFLICT DO NOTHING
    """


def new_id() -> tuple[str, models.Field]:
    return "id", models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


class Migration(migrations.Migration):
    dependencies = [("notifier", "0026_attachment_content_id")]

    operations = [
        migrations.RunSQL([RENAME_PERMISSIONS, "SET CONSTRAINTS ALL IMMEDIATE"]),
        migrations.RenameModel("Unsubscribe", "HashedPreference"),
        migrations.RemoveConstraint("hashedpreference", "unsubscribe_key"),
        migrations.RenameField("hashedpreference", "holds", "enabled"),
        migrations.AlterField("hashedpreference", "enabled", models.BooleanField()),
        migrations.RunSQL("UPDATE notifier_hashedpreference SET enabled = NOT enabled"),
        migrations.AddField(
            "hashedpreference",
            "channel",
            models.SmallIntegerField(choices=CHANNELS, default=EMAIL),
            preserve_default=False,
        ),
        migrations.AddConstraint(
            "hashedpreference",
            models.UniqueConstraint(
                fields=("digest", "channel", "type_key"), name="hashedpreference_key"
            ),
        ),
        *(
            migrations.AlterField(model, "channel", models.SmallIntegerField(choices=CHANNELS))
            for model in ("preference", "preferencechange", "consentchange")
        ),
        *(
            migrations.AlterField(
                model,
                "type_key",
                models.CharField(help_text="A type, a category or `*`.", max_length=100),
            )
            for model in ("preference", "preferencechange", "hashedpreference")
        ),
        *(
            migrations.AddField(model, "evidence", models.JSONField(blank=True, null=True))
            for model in ("preference", "preferencechange")
        ),
        migrations.AddField(
            "notificationtype",
            "category",
            models.CharField(blank=True, db_default="", default="", max_length=100),
        ),
        migrations.AlterField(
            model_name="consentchange",
            name="kind",
            field=models.CharField(
                choices=[
                    ("preference", "Preference"),
                    ("suppression", "Suppression"),
                    ("dead_token", "Dead Token"),
                    ("block", "Block"),
                ],
                max_length=20,
            ),
        ),
        migrations.AlterField(
            model_name="deliveryevent",
            name="reason",
            field=models.SmallIntegerField(choices=notifier.codes.reason_choices, default=0),
        ),
        migrations.AlterField(
            model_name="digestitem",
            name="left_out",
            field=models.SmallIntegerField(
                choices=notifier.codes.reason_choices,
                db_default=0,
                help_text="Why the digest goes without it.",
            ),
        ),
        migrations.CreateModel(
            name="Reply",
            fields=[
                new_id(),
                ("number", models.CharField(max_length=32)),
                ("text", models.TextField()),
                (
                    "effect",
                    models.CharField(
                        blank=True,
                        choices=[("", "None"), ("stop", "Opted out"), ("start", "Opted in again")],
                        max_length=10,
                    ),
                ),
                (
                    "channel",
                    models.SmallIntegerField(
                        choices=[(1, "Push"), (2, "Email"), (3, "SMS"), (4, "Inbox")]
                    ),
                ),
                ("account", models.CharField(max_length=100)),
                (
                    "message_id",
                    models.CharField(blank=True, help_text="The provider's own.", max_length=255),
                ),
                ("created_at", models.DateTimeField(db_default=Now(), verbose_name="received")),
            ],
            options={
                "verbose_name_plural": "replies",
                "indexes": [models.Index(fields=["number"], name="reply_number")],
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("message_id", ""), _negated=True),
                        fields=("account", "message_id"),
                        name="reply_key",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Block",
            fields=[
                new_id(),
                ("digest", models.CharField(max_length=64)),
                ("category", models.CharField(max_length=100)),
                ("reason", models.TextField()),
                ("until", models.DateTimeField(blank=True, null=True)),
                ("source", models.CharField(help_text="Who made it.", max_length=200)),
                ("created_at", models.DateTimeField(db_default=Now())),
                (
                    "recipient",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="blocks",
                        to="notifier.recipient",
                    ),
                ),
            ],
            options={
                "indexes": [
                    models.Index(fields=["digest"], name="block_digest"),
                    models.Index(fields=["category"], name="block_category"),
                ],
            },
        ),
        migrations.RunSQL(
            [
                CATEGORIZE,
                keep_off("notifier_preference", "recipient_id"),
                keep_off("notifier_hashedpreference", "digest"),
            ]
        ),
    ]
