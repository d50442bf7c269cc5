"""django-post_office sending mail that is already rendered and queued. Prints its rate."""

import logging
import sys
import time

import dj_database_url
import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection

TEXT = "Hello there. " + "This week's offers are in. " * 20

if __name__ == "__main__":
    database_url, port, count = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
    settings.configure(
        INSTALLED_APPS=["post_office"],
        DATABASES={"default": dj_database_url.parse(database_url)},
        EMAIL_HOST="127.0.0.1",
        EMAIL_PORT=port,
        POST_OFFICE={
            "BATCH_SIZE": 1000,
            "MESSAGE_ID_ENABLED": True,
            "MESSAGE_ID_FQDN": "example.com",
        },
    )
    django.setup()
    logging.disable(logging.INFO)
    from post_office import mail

    call_command("migrate", verbosity=0)
    content = {
        "sender": "hello@example.com",
        "subject": "Offers",
        "message": TEXT,
        "html_message": f"<p>{TEXT}</p>",
    }
    mail.send_many([{"recipients": [f"u{n}@example.com"], **content} for n in range(count)])
    started = time.monotonic()
    while mail.get_queued().exists():
        mail.send_queued(processes=2)
        # Its forked senders have closed this connection under us.
        connection.close()
    print(count / (time.monotonic() - started))
