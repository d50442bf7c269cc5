"""The refusals that the API and the admin turn into error responses."""


class Refusal(Exception):
    """A request that cannot be granted, with a stable code and the field at fault."""

    status = 422

    def __init__(self, code: str, detail: str, *, field: str | None = None) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.field = field


class Invalid(Refusal):
    def __init__(self, field: str, detail: str) -> None:
        super().__init__("invalid", detail, field=field)


class Malformed(Refusal):
    status = 400


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Gone(Refusal):
    status = 410


class Stale(Refusal):
    status = 412


class TooLarge(Refusal):
    status = 413


class LimitReached(Refusal):
    status = 429

    def __init__(self, detail: str, *, retry_after: int, code: str = "limit_reached") -> None:
        super().__init__(code, detail)
        self.retry_after = retry_after
