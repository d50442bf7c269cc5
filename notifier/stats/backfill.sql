-- name: latest_day
SELECT max(day) FROM notifier_statsbackfill

-- name: take_day
SELECT day, after FROM notifier_statsbackfill ORDER BY day DESC LIMIT 1 FOR UPDATE SKIP LOCKED

-- name: batch_end
SELECT max(recipient) FROM (
    SELECT recipient FROM notifier_delivery WHERE day = %(day)s AND recipient > %(after)s
    ORDER BY recipient LIMIT %(limit)s
) AS batch

-- name: give_way
-- It locks deliveries in no agreed order, so it gives up before a sender could see a deadlock.
SET LOCAL lock_timeout = '200ms'

-- name: advance
UPDATE notifier_statsbackfill SET after = %(through)s WHERE day = %(day)s

-- name: finish_day
DELETE FROM notifier_statsbackfill WHERE day = %(day)s
