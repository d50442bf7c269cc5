"""What browsers need of the Web Push accounts: a key to subscribe with, and an allowed host."""

from notifier.providers import file, webpush

NO_ACCOUNT = 'No account in the providers file has `kind = "webpush"` for this app.'


def public_key(app: str = "") -> str | None:
    """Return the `applicationServerKey` for an app's browsers, or None if it has no account."""
    return next((provider.vapid.public_key for provider in _providers(app)), None)


def check_endpoint(url: str, app: str = "") -> None:
    """Raise ValueError unless one of the app's accounts may call this endpoint."""
    refusal = ValueError(NO_ACCOUNT)
    for provider in _providers(app):
        try:
            provider.allowed_hosts.check(url)
        except ValueError as error:
            refusal = error
        else:
            return
    raise refusal


def _providers(app: str) -> list[webpush.Provider]:
    """Return the app's own accounts or else those that carry the rest, as routing does."""
    by_app: dict[str, list[webpush.Provider]] = {}
    for account in file.configured():
        if isinstance(account.provider, webpush.Provider):
            by_app.setdefault(account.app, []).append(account.provider)
    return by_app.get(app) or by_app.get("", [])
