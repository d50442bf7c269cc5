class SignOnFailed(Exception):
    """A login failed. The message tells the person why."""
