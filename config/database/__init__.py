"""Django's PostgreSQL backend, made to work through PgBouncer and to outlive a failover."""
