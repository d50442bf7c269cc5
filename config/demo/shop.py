"""A rich push, and a branded invoice with an attachment, for customers in two countries."""

import base64
from collections.abc import Iterator
from datetime import UTC, datetime

from config.demo.stage import Stage, SummaryLine

_LAYOUT = """<!doctype html>
<body style="margin: 0; padding: 24px; background: #f4f1ea; font: 16px/1.5 sans-serif">
<div style="max-width: 520px; margin: auto; background: #fff">
  <div style="padding: 16px 24px; background: #14532d; color: #fff"><b>Example Tea</b></div>
  <div style="padding: 8px 24px">{% block content %}{% endblock %}</div>
  <div style="padding: 16px 24px; color: #666">{% block footer %}{% endblock %}</div>
</div>
</body>"""

_WORDS = {
    "en": {
        "subject": "Your invoice {{ number }}",
        "body": "We received {{ total | money(currency) }} on {{ paidAt | datetime('long') }}.",
        "footer": "The invoice is attached. Reply to this mail with any question.",
    },
    "de": {
        "subject": "Ihre Rechnung {{ number }}",
        "body": "Wir haben {{ total | money(currency) }} am {{ paidAt | date('long') }} erhalten.",
        "footer": "Die Rechnung finden Sie im Anhang. Bei Fragen antworten Sie einfach.",
    },
}
_CUSTOMERS = [("en-IN", "Asia/Kolkata", "INR"), ("de-DE", "Europe/Berlin", "EUR")]


def play(stage: Stage) -> Iterator[SummaryLine]:
    stage.console.print("Sending a rich push and a branded invoice, in two languages")
    stage.call("PUT", "/layouts/demo_brand", {"source": _LAYOUT})
    templates = {locale: _templates(**words) for locale, words in _WORDS.items()}
    policy = {"priority": "transactional", "channels": ["push", "email"], "mandatory": True}
    stage.call("PUT", "/types/demo_invoice", policy | {"templates": templates})

    for locale, zone, currency in _CUSTOMERS:
        user = f"customer-{locale.lower()}-{stage.run}"
        mailbox, token = f"{user}@example.com", f"{user}-phone"
        stage.call("PUT", f"/users/{user}", {"email": mailbox, "locale": locale, "timezone": zone})
        stage.call("POST", f"/users/{user}/devices", {"token": token, "platform": "fcm"})
        rows = f"item,amount,currency\nAssam tea,1499.50,{currency}\n"
        invoice = {
            "filename": "invoice-2041.csv",
            "contentType": "text/csv",
            "content": base64.b64encode(rows.encode()).decode(),
        }
        paid_at = datetime.now(UTC).isoformat()
        data = {"number": "2041", "total": 1499.5, "currency": currency, "paidAt": paid_at}
        stage.notify(user, "demo_invoice", [invoice], **data)

        for push in stage.sandbox("messages", to=token):
            yield f"A rich push in {locale}", f"{push['body']} It opens {push['data']['url']}"
        for mail in stage.sandbox("messages", to=mailbox):
            files = ", ".join(file["filename"] for file in mail["attachments"])
            yield f"An invoice in {locale}", f"“{mail['subject']}”, with {files}"


def _templates(subject: str, body: str, footer: str) -> dict[str, dict[str, object]]:
    return {
        "push": {
            "title": subject,
            "body": body,
            "image": "https://shop.example.com/tea.png",
            "url": "https://shop.example.com/invoices/{{ number | urlencode }}",
            "badge": 1,
            "collapseKey": "invoice-{{ number }}",
        },
        "email": {
            "subject": subject,
            "from": "Example Tea <billing@example.com>",
            "replyTo": "help@example.com",
            "html": '{% extends "demo_brand" %}\n'
            f"{{% block content %}}<h1>{subject}</h1><p>{body}</p>{{% endblock %}}\n"
            f"{{% block footer %}}{footer}{{% endblock %}}",
        },
    }
