"""A sign-up code by WhatsApp, and by SMS for a number that has none."""

from collections.abc import Iterator

from config.demo.stage import Stage, SummaryLine

_TYPE = {
    "priority": "critical",
    "channels": ["whatsapp"],
    "fallback": {"channel": "sms", "afterSeconds": 15},
    "mandatory": True,
    "secret": True,
    "ttlSeconds": 60,
    "templates": {
        "en": {
            "whatsapp": {
                "template": "sign_up",
                "parameters": ["{{ code }}"],
                "button": "{{ code }}",
            },
            "sms": {"body": "{{ code }} is your sign-up code."},
        }
    },
}
# The sandbox takes a number that ends in 0404 to have no WhatsApp.
_PHONES = {"A code by WhatsApp": "+447700900143", "The same, without WhatsApp": "+15550100404"}


def play(stage: Stage) -> Iterator[SummaryLine]:
    stage.console.print("Sending two sign-up codes, by WhatsApp first")
    key = f"sign_up_{stage.run}"
    stage.call("PUT", f"/types/{key}", _TYPE)
    for number, (title, phone) in enumerate(_PHONES.items()):
        stage.notify(f"{key}-{number}", key, to={"phone": phone}, code="730214")
        [message] = stage.sandbox("messages", to=phone, limit=1)
        yield title, f"by {message['channel']}: {message['body']}"
