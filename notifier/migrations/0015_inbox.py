from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db import migrations, models

ITEM = """
CREATE TABLE notifier_inboxitem (
    recipient    bigint      NOT NULL,
    id           bigserial,             -- the order in which a person's items came
    notification bigint      NOT NULL,
    created_at   timestamptz NOT NULL DEFAULT statement_timestamp(),
    read_at      timestamptz,
    archived_at  timestamptz,
    shared_text  bigint,                -- a digest in notifier_inboxtext
    day          date        NOT NULL,  -- the notification's
    type         smallint    NOT NULL,
    own_parts    text,                  -- a JSON object of the parts that are not shared
    PRIMARY KEY (recipient, id, day)
) PARTITION BY RANGE (day);
"""

TEXT = """
CREATE TABLE notifier_inboxtext (
    notification bigint NOT NULL,
    digest       bigint NOT NULL,
    day          date   NOT NULL,
    parts        text   NOT NULL,  -- a JSON object of the parts that an audience shares
    PRIMARY KEY (day, notification, digest)
);
"""

CHANNELS = [(1, "Push"), (2, "Email"), (3, "SMS"), (4, "Inbox")]
WITH_A_CHANNEL = [
    *("address", "consentchange", "deadletter", "event", "fanout", "pending", "preference"),
    *("preferencechange", "providermessage", "suppression", "template"),
]


def channel(**options: Any) -> models.Field:
    return models.SmallIntegerField(choices=CHANNELS, **options)


class Migration(migrations.Migration):
    dependencies = [("notifier", "0014_report_marks")]

    operations = [
        migrations.RunSQL(ITEM, "DROP TABLE notifier_inboxitem"),
        migrations.RunSQL(TEXT, "DROP TABLE notifier_inboxtext"),
        # One more choice changes no table.
        migrations.SeparateDatabaseAndState(
            state_operations=[
                *(migrations.AlterField(model, "channel", channel()) for model in WITH_A_CHANNEL),
                migrations.AlterField("notification", "channels", ArrayField(channel())),
                migrations.AlterField("notificationtype", "channels", ArrayField(channel())),
                migrations.AlterField(
                    "notificationtype", "fallback_channel", channel(blank=True, null=True)
                ),
            ]
        ),
    ]
