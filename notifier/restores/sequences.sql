-- name: sequences
SELECT sequencename::text, data_type::text, coalesce(last_value, 0) FROM pg_sequences
WHERE schemaname = current_schema() AND sequencename::text ^@ ANY(%(prefixes)s::text[])

-- name: set
SELECT setval(quote_ident(name), value)
FROM unnest(%(names)s::text[], %(values)s::bigint[]) AS target (name, value)
