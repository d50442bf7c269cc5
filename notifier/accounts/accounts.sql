-- name: accounts, prepared
SELECT id, name, rate, disabled, fault, EXISTS (
    SELECT FROM notifier_standbybucket WHERE account_id = id AND used_until > statement_timestamp()
)
FROM notifier_account
