-- name: state
SELECT s.identity = i.identity, tick, ticked_at FROM notifier_identity i, notifier_databasestate s

-- name: count_tick
UPDATE notifier_databasestate
SET tick = tick + 1, ticked_at = statement_timestamp(), stopped_at = {stopped_at}
RETURNING tick

-- name: lock
SELECT {stopped_at}, pg_postmaster_start_time() FROM notifier_databasestate FOR UPDATE

-- name: adopt_identity
-- The count passes every tick that was lost, so that this restore is not noticed twice and the
-- next is. Ticks come once a second, so the clock outruns those that only an absent Redis knows.
UPDATE notifier_databasestate
SET identity = (SELECT identity FROM notifier_identity), ticked_at = statement_timestamp(),
    tick = greatest(tick, %(newest_tick)s, extract(epoch FROM statement_timestamp())::bigint) + %(lead)s
RETURNING tick
