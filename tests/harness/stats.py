"""The daily counts, beside the deliveries that they must agree with."""

from notifier.codes import Metric, Status

# Returns each count that differs. The journal is part of the counts, so it needs no tick first.
DISAGREEMENTS = f"""
SELECT day, type, channel, account, metric, reason, sum(value) FROM (
    SELECT day, type, channel, account, metric, reason, value FROM notifier_dailycount
    UNION ALL
    SELECT day, type, channel, account, metric, reason, value FROM notifier_statsjournal
    UNION ALL
    SELECT day, coalesce(n.type_id, type), channel, account, status, reason, -1
    FROM notifier_delivery
    LEFT JOIN (SELECT id, type_id FROM notifier_notification) AS n ON n.id = notification
    WHERE status <> {Status.SENDING:d}
) AS each
WHERE metric < {Metric.ACCEPTED:d} GROUP BY 1, 2, 3, 4, 5, 6 HAVING sum(value) <> 0
"""

# Every type goes out each day on its channels, through each account, with the usual endings.
_GENERATED = f"""
INSERT INTO notifier_dailycount (day, type, channel, account, has_receipts, metric, reason, value)
SELECT day, t.id, channel, CASE WHEN metric = {Status.SKIPPED:d} THEN 0 ELSE account END,
    channel > 1 AND metric <> {Status.SKIPPED:d},
    CASE WHEN channel = 1 AND metric = {Status.DELIVERED:d} THEN {Status.SENT:d} ELSE metric END,
    reason, ceil(sum(share * (0.8 + 0.4 * random()) * (8 + extract(dow FROM day)) * 20000 / t.id))
FROM generate_series(current_date - %(days)s::int + 1, current_date, '1 day') AS day,
    notifier_notificationtype t, unnest(t.channels) AS channel,
    LATERAL (
        SELECT id FROM notifier_account WHERE name = ANY(CASE channel
            WHEN 1 THEN %(push)s WHEN 2 THEN %(email)s WHEN 3 THEN %(sms)s
        END::text[])
    ) AS a (account),
    (VALUES
        (3, 0, 0.01), (4, 0, 1), (5, 33, 0.0002), (6, 22, 0.01), (6, 24, 0.001), (6, 25, 0.01),
        (7, 1, 0.08), (7, 3, 0.02), (20, 0, 1), (21, 0, 1.2), (22, 0, 0.001), (23, 0, 0.002),
        (24, 0, 0.001)
    ) AS ending (metric, reason, share)
WHERE (metric <> 21 OR channel = 3) AND (metric <> 22 OR channel = 2)
    AND (metric <> 24 OR channel > 1)
GROUP BY 1, 2, 3, 4, 5, 6, 7
ON CONFLICT DO NOTHING
"""


def generated(days, *, push, email, sms):
    """The statement and parameters that make up counts for every type, given accounts' names."""
    return _GENERATED, {"days": days, "push": push, "email": email, "sms": sms}
