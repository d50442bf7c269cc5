"""What stands between the web server and Django, so that a slow client never holds a thread."""

from typing import Any


def load(threads: int) -> Any:
    """Runs in each of the site's processes, where Django may have yet to be set up."""
    from config.wsgi import application  # noqa: I001
    from config.site.gateway import Gateway

    return Gateway(application, threads)
