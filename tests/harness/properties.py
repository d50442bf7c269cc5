from hypothesis import HealthCheck, settings

# The same examples on every run, and no deadline for a busy machine to miss.
seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=200,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
