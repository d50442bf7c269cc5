"""What a template renders to, for each channel."""

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class Content:
    """A push has `title`, `body` and `data`; an email `subject`, `text` and `html`; SMS `body`."""

    title: str = ""
    body: str = ""
    data: dict[str, str] = field(default_factory=dict)
    subject: str = ""
    text: str = ""
    html: str = ""
