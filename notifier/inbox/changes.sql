-- name: announce
SELECT pg_notify('inbox', payload) FROM unnest(%(payloads)s::text[]) AS payload

-- name: listen
LISTEN inbox
