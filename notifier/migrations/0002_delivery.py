from django.db import migrations

DELIVERY = """
CREATE TABLE notifier_delivery (
    recipient    bigint      NOT NULL,
    notification bigint      NOT NULL,
    address      bigint      NOT NULL,  -- 0 for none: NULLs do not dedupe
    lease        bigint      NOT NULL,  -- who made the last claim
    claimed_at   timestamptz NOT NULL,
    day          date        NOT NULL,
    chunk        integer     NOT NULL,  -- 0 for a single notification
    template     integer     NOT NULL,
    channel      smallint    NOT NULL,
    status       smallint    NOT NULL,
    reason       smallint    NOT NULL,
    attempts     smallint    NOT NULL,
    account      smallint    NOT NULL,
    resend       boolean     NOT NULL,  -- an earlier attempt may have arrived
    confirmed    boolean     NOT NULL DEFAULT false,
    facts        text,                  -- a JSON array, named by notification.fact_names
    message_id   text,
    PRIMARY KEY (recipient, notification, channel, address, day)
) PARTITION BY RANGE (day);
"""

CAP_COUNTER = """
CREATE TABLE notifier_capcounter (
    recipient     bigint      NOT NULL,
    resets_at     timestamptz NOT NULL,
    type          smallint    NOT NULL,
    notifications bigint[]    NOT NULL,  -- ids, so that a second device or channel counts once
    PRIMARY KEY (recipient, type)
) WITH (fillfactor = 45);
"""

# These tables are tiny and rewritten all day; the default waits for a fifth of the rows to die.
VACUUM_EARLY = [
    f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000)"
    for table in ("notifier_pending", "notifier_lease", "notifier_chunk")
]


class Migration(migrations.Migration):
    dependencies = [("notifier", "0001_initial")]

    operations = [
        migrations.RunSQL(DELIVERY, "DROP TABLE notifier_delivery"),
        migrations.RunSQL(CAP_COUNTER, "DROP TABLE notifier_capcounter"),
        migrations.RunSQL(";".join(VACUUM_EARLY), migrations.RunSQL.noop),
    ]
