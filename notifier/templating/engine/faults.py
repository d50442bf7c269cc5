"""What can go wrong with a template."""


class TemplateFault(Exception):
    """A template does not compile or render. The message never quotes a variable's value."""

    def __init__(self, message: str, *, part: str = "", variable: str = "") -> None:
        super().__init__(message)
        self.part = part
        self.variable = variable


class Broken(TemplateFault):
    """A template cannot render, whatever its data."""


class TooLong(TemplateFault):
    """The message is more than its channel carries."""


class Runaway(TemplateFault):
    """A template needs more work, time or memory than a message may take."""


class Killed(Runaway):
    """A template killed the helper process."""
