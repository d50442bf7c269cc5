"""The layer between the web server and Django, which keeps a slow client from holding a thread."""

import sys
from typing import Any


def load(threads: int) -> Any:
    """Load the application in a site process, where Django may have yet to be set up."""
    from config.wsgi import application  # noqa: I001
    from config.site.gateway import Gateway

    # Otherwise each statement of a code's would wait 5 ms for every thread that is busy.
    sys.setswitchinterval(0.001)
    return Gateway(application, threads)
