"""Google's own library, with `send_each`."""

import sys
import warnings
from pathlib import Path

import firebase_admin
from firebase_admin import credentials, messaging
from google.oauth2.service_account import Credentials

from tests.benchmarks.peers.bare_loop import message


def send_all(url, folder, numbers):
    messaging._MessagingService.FCM_URL = url + "/v1/projects/{0}/messages:send"
    # Left alone, Google's client would also ask Google which regions the account may use.
    Credentials._is_regional_access_boundary_lookup_required = lambda _: False
    firebase_admin.initialize_app(
        credentials.Certificate(str(Path(folder) / "service-account.json"))
    )
    for start in range(0, len(numbers), 500):
        batch = [
            messaging.Message(
                token=fields["token"],
                notification=messaging.Notification(**fields["notification"]),
                data=fields["data"],
                android=messaging.AndroidConfig(ttl=1800, priority="high", collapse_key="n1"),
            )
            for fields in map(message, numbers[start : start + 500])
        ]
        assert messaging.send_each(batch).failure_count == 0


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    url, folder, start, stop = sys.argv[1:]
    send_all(url, folder, range(int(start), int(stop)))
