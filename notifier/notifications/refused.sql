-- name: note
-- Rows are counted up, so that a flood of refusals adds few of them.
INSERT INTO notifier_refusedrequests AS c (
    period, last_at, type_id, recipient_id, per, country, prefix, count
)
SELECT date_bin('10 minutes', now(), 'epoch'), now(), (r->>0)::smallint, (r->>1)::bigint, r->>2, r->>3,
    r->>4, (r->>5)::int
FROM json_array_elements(%(rows)s::json) AS r
ON CONFLICT (period, type_id, recipient_id, per, country, prefix)
DO UPDATE SET count = c.count + excluded.count, last_at = excluded.last_at
