"""Brings what version 1.0 stored into today's form, so that no code has to know the difference."""

from typing import Any

from django.db import migrations

from notifier.delivery_keys import public_id

# APNs tokens were stored as they came. Of several spellings, the live one registered last stays.
LOWER_CASE_TOKENS = """
CREATE TEMPORARY TABLE misspelt ON COMMIT DROP AS
SELECT id, lower(value COLLATE "C") COLLATE "default" AS token FROM notifier_address
WHERE channel = 1 AND state IN (1, 4) AND platform = 'apns'
    AND value <> lower(value COLLATE "C") AND value ~ '^[0-9a-fA-F]+$';

UPDATE notifier_address SET state = 3 WHERE id IN (
    SELECT id FROM (
        SELECT id, row_number() OVER (
            PARTITION BY token ORDER BY state, registered_at DESC, id DESC
        ) AS place
        FROM (
            TABLE misspelt UNION
            SELECT id, value FROM notifier_address
            WHERE channel = 1 AND state IN (1, 4) AND value IN (SELECT token FROM misspelt)
        ) AS spellings JOIN notifier_address USING (id)
    ) AS ranked WHERE place > 1
);

UPDATE notifier_address a SET value = token FROM misspelt WHERE a.id = misspelt.id
"""

# A report did not say whose rows it quotes, so each is listed as one that could be about anyone.
INDEX_REPORTS = """
UPDATE notifier_refusedrows SET marks = jsonb_build_object(
    '*', (SELECT coalesce(jsonb_agg(r -> 0), '[]') FROM jsonb_array_elements(rows) AS r)
)
WHERE marks IS NULL
"""

# The admin's log named a lifted suppression by its row and the start of its hash. It now has the
# whole hash, by which an erasure finds it.
NAME_LIFTS_BY_HASH = """
WITH lifts AS MATERIALIZED (
    SELECT l.id, substring(object_repr FROM '[(]([0-9a-f]{8})[)]$') AS start
    FROM django_admin_log l JOIN django_content_type t ON t.id = l.content_type_id
    WHERE (app_label, model) = ('notifier', 'suppression') AND length(object_id) < 64
)
UPDATE django_admin_log l SET object_id = digest
FROM lifts, (
    SELECT encode(sha256(convert_to(lower(value COLLATE "C"), 'UTF8')), 'hex') COLLATE "default"
    FROM notifier_address WHERE channel IN (2, 3) AND EXISTS (SELECT FROM lifts)
) AS addresses (digest)
WHERE l.id = lifts.id AND left(digest, 8) = start
"""

# These tables had no foreign keys, so that 1.0 could delete the rows that they point at.
DELETE_ORPHANS = [
    *(
        f"DELETE FROM notifier_{table} WHERE NOT EXISTS ("
        f"SELECT FROM notifier_notification n WHERE n.id = {column})"
        for table, column in [
            ("attachment", "notification_id"),
            ("digest", "notification_id"),
            ("digestevent", "notification_id"),
            ("digestevent", "digest_id"),
        ]
    ),
    "DELETE FROM notifier_standbybucket WHERE account_id NOT IN (SELECT id FROM notifier_account)",
    "UPDATE notifier_upload SET follows_id = NULL"
    " WHERE follows_id NOT IN (SELECT id FROM notifier_upload)",
]


def point_copies_at_originals(apps: Any, _: Any) -> None:
    """A copy of a copy named that copy in `resendOf`. It now names the original."""
    copies = apps.get_model("notifier", "Notification").objects.filter(origin__has_key="resendOf")
    originals: dict[str, str] = {}
    for copy in copies.only("recipient", "origin").order_by("pk"):
        copied = copy.origin["resendOf"]
        original = originals[public_id(copy.pk, copy.recipient_id)] = originals.get(copied, copied)
        if original != copied:
            copy.origin["resendOf"] = original
            copy.save(update_fields=["origin"])


class Migration(migrations.Migration):
    dependencies = [
        ("admin", "0003_logentry_add_action_flag_choices"),
        ("contenttypes", "0002_remove_content_type_name"),
        ("notifier", "0020_type_options"),
    ]

    operations = [
        migrations.RunSQL([LOWER_CASE_TOKENS, INDEX_REPORTS, NAME_LIFTS_BY_HASH, *DELETE_ORPHANS]),
        migrations.RunPython(point_copies_at_originals),
    ]
