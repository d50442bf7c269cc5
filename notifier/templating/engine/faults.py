"""What can go wrong with a template."""


class TemplateFault(Exception):
    """A template does not compile or render. The message never quotes a variable's value."""

    def __init__(
        self, message: str, *, part: str = "", variable: str = "", value: object = None
    ) -> None:
        super().__init__(message)
        self.part = part
        self.variable = variable
        # The value that could not be used, from which intake tells whose data is wrong.
        self.value = value


class Broken(TemplateFault):
    """A template cannot render, whatever its data."""


class TooLong(TemplateFault):
    """The message is more than its channel carries."""


class Runaway(TemplateFault):
    """A template needs more time or memory than a message may take."""


class BadValue(Exception):
    """An operator or a filter cannot use a value. The message does not quote it."""

    def __init__(self, message: str, value: object = None) -> None:
        super().__init__(message)
        self.value = value
