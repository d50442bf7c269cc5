"""WhatsApp through Twilio, which uses the endpoint and the webhooks of its texts."""

import json
from collections.abc import Sequence

from notifier.codes import Channel
from notifier.providers import twilio
from notifier.providers.base import Message, Receipt, Reply, Report, Result, Webhook
from notifier.providers.whatsapp import number_of

_PREFIX = "whatsapp:"

# What each code means in an answer, and in a receipt.
_CODES = {
    (Result.THROTTLED, Report.THROTTLED): ("63018",),
    (Result.RETRY, Report.DECLINED): ("63010", "63012"),
    (Result.MISCONFIGURED, Report.MISCONFIGURED): ("63001", "63007", "63020", "63051", "63112"),
    (Result.NOT_ON_CHANNEL, Report.NOT_ON_CHANNEL): ("63003", "63024"),
    (Result.UNSUBSCRIBED, Report.REFUSED_AS_MARKETING): ("63033",),
    (Result.BAD_TEMPLATE, Report.BAD_TEMPLATE): (
        *("21655", "21656"),  # The content SID or its variables are wrong.
        *("63016", "63040", "63041", "63042"),  # It is not approved, paused or disabled.
    ),
}


class Provider(twilio.Provider):
    channel = Channel.WHATSAPP
    results = twilio.Provider.results | {
        code: result for (result, _), codes in _CODES.items() for code in codes
    }
    failure_reports = twilio.Provider.failure_reports | {
        code: report for (_, report), codes in _CODES.items() for code in codes
    }
    meanings = twilio.Provider.meanings | {
        "63032": "Meta withholds marketing from this number, as part of an experiment",
        "63049": "Meta withholds marketing from them for now, as it always does in the US",
    }

    def fields(self, message: Message) -> dict[str, str]:
        content = message.content
        values = list(content.parameters)
        # A code's template has one variable, which fills its button too.
        if content.button and content.button not in values:
            values.append(content.button)
        fields = {"To": _PREFIX + message.address, "ContentSid": content.template}
        if values:
            fields["ContentVariables"] = json.dumps(dict(enumerate(values, 1)), ensure_ascii=False)
        if self.sender.startswith("MG"):
            return fields | {"MessagingServiceSid": self.sender}
        return fields | {"From": _PREFIX + self.sender.removeprefix(_PREFIX)}

    def read_webhook(self, webhook: Webhook) -> Sequence[Receipt | Reply]:
        return [
            report._replace(number=number_of(report.number.removeprefix(_PREFIX)))
            if isinstance(report, Reply)
            else report
            for report in super().read_webhook(webhook)
        ]
