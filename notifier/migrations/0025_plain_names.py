"""Renames tables and columns. No row of a large table is rewritten."""

from django.db import migrations, models

MODELS = {"Event": "DeliveryEvent", "DigestEvent": "DigestItem", "Wording": "TemplateVersion"}

# Django renames a model's content type but not its permissions, which groups may have been given.
RENAME_PERMISSIONS = [
    f"UPDATE auth_permission p SET codename = replace(codename, '_{old.lower()}', '_{new.lower()}')"
    " FROM django_content_type t WHERE t.id = content_type_id"
    f" AND (app_label, model) = ('notifier', '{old.lower()}')"
    for old, new in MODELS.items()
]

RENAME_SPLIT_KEYS = """
UPDATE notifier_notification SET split = split - 'wordings' - 'rest_wording' || jsonb_build_object(
    'template_versions', split -> 'wordings', 'rest_template_version', split -> 'rest_wording'
)
WHERE split IS NOT NULL
"""


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("campaigns", "0008_foreign_keys"),
        ("notifier", "0024_beat_entries"),
    ]

    operations = [
        migrations.RunSQL(
            [*RENAME_PERMISSIONS, RENAME_SPLIT_KEYS, "SET CONSTRAINTS ALL IMMEDIATE"]
        ),
        *(migrations.RenameModel(old, new) for old, new in MODELS.items()),
        migrations.RemoveConstraint("template", "template_key"),
        *(
            migrations.RenameField(model, "wording", "template_version")
            for model in ("notification", "notificationtype", "template")
        ),
        migrations.AddConstraint(
            "template",
            models.UniqueConstraint(
                fields=("template_version", "channel", "locale"), name="template_key"
            ),
        ),
        migrations.RenameField("notification", "fact_names", "variable_names"),
        migrations.RunSQL("ALTER TABLE notifier_delivery RENAME facts TO variables"),
        migrations.AlterField(
            "lease",
            "preparing",
            models.BigIntegerField(
                blank=True,
                help_text="The pending row or chunk member being prepared, if it has lapsed before.",
                null=True,
            ),
        ),
        migrations.RenameField("standbybucket", "shut_until", "open_until"),
    ]
