class SignOnFailed(Exception):
    """Its text tells the person why they are not logged in."""
