class StackError(Exception):
    """The stack cannot start. The message says what to do about it."""
