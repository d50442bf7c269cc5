"""What can go wrong with a template."""


class TemplateFault(Exception):
    """A template does not compile or render. The message never quotes a variable's value."""

    def __init__(self, message: str, *, part: str = "", variable: str = "") -> None:
        super().__init__(message)
        self.part = part
        self.variable = variable


class Broken(TemplateFault):
    """No data could make it render."""


class TooLong(TemplateFault):
    """The message is more than its channel carries."""


class Runaway(TemplateFault):
    """It needs more work, time or memory than a message may take."""


class Killed(Runaway):
    """It took the helper process with it."""
