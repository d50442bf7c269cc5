"""The same HTTP client doing nothing but sending: the ceiling for any sender built on it."""

import asyncio
import sys
from pathlib import Path

import orjson
import pyqwest
import uvloop

from tests.benchmarks.receiver import token

CONNECTIONS = 4
HEADERS = {"authorization": "Bearer t", "content-type": "application/json"}


def message(number):
    return {
        "token": token(number),
        "notification": {
            "title": "North v South starts in 30 minutes",
            "body": f"{number % 9 + 2} of your players are not playing, in 3 teams.",
        },
        "data": {"matchId": "bench"},
        "android": {
            "ttl": "1800s",
            "priority": "high",
            "collapse_key": "n1",
            "notification": {"tag": "n1"},
        },
        "apns": {
            "headers": {
                "apns-expiration": "1800000000",
                "apns-priority": "10",
                "apns-collapse-id": "n1",
            }
        },
        "webpush": {"headers": {"TTL": "1800", "Topic": "n1"}},
    }


def transport_options(folder):
    return {
        "tls_ca_cert": (Path(folder) / "ca.pem").read_bytes(),
        "http_version": pyqwest.HTTPVersion.HTTP2,
        "timeout": 30,
        "enable_otel": False,
    }


async def send_all(url, folder, numbers):
    async def stream(client):
        for number in numbers:
            body = orjson.dumps({"message": message(number)})
            response = await client.post(f"{url}/v1/projects/sandbox/messages:send", HEADERS, body)
            assert response.status == 200

    clients = [
        pyqwest.Client(pyqwest.HTTPTransport(**transport_options(folder)))
        for _ in range(CONNECTIONS)
    ]
    await asyncio.gather(*(stream(client) for client in clients for _ in range(100)))


if __name__ == "__main__":
    url, folder, start, stop = sys.argv[1:]
    uvloop.run(send_all(url, folder, iter(range(int(start), int(stop)))))
