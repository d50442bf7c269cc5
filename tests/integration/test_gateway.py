"""The site over real sockets, with one thread and no proxy in front."""

import socket
import sys
from contextlib import ExitStack
from http.client import HTTPResponse

import pytest
import requests
from django.contrib.staticfiles import finders
from django.test import Client

from config.site import admission
from tests.harness.site import running_site
from tests.harness.waiting import wait_until

LARGE_FILE = "drf_spectacular_sidecar/swagger-ui-dist/swagger-ui-bundle.js.map"
JSON = "Content-Type: application/json"


@pytest.fixture(scope="module")
def site(django_db_setup):
    with running_site() as site:
        yield site


@pytest.fixture(scope="module")
def strict_site(django_db_setup):
    with running_site(PATIENCE_SECONDS=1, STRANGERS_DISK_BYTES=1 << 20) as site:
        yield site


@pytest.fixture
def begin():
    """Sends the start of a request, and reads nothing."""
    with ExitStack() as clients:

        def begin(site, line, *headers, body=b""):
            client = clients.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.settimeout(60)
            client.connect(("127.0.0.1", site.port))
            head = "\r\n".join([f"{line} HTTP/1.1", "Host: 127.0.0.1", *headers, "", ""])
            client.sendall(head.encode() + body)
            return client

        yield begin


def answer(client):
    response = HTTPResponse(client)
    response.begin()
    return response.status, response.read()


def keyed(api):
    return {"Authorization": f"Bearer {api.key}"}


def test_others_are_served_while_clients_stall_in_a_body(site, begin, api):
    stalled = [
        begin(site, "POST /webhooks/x", framing, body=start)
        for framing, start in [
            ("Content-Length: 100", b"{"),
            ("Content-Length: 1000000", b"{"),
            ("Transfer-Encoding: chunked", b"1\r\n{\r\n"),
        ]
        for _ in range(24)
    ]

    served = requests.put(f"{site.url}/users/u", json={}, headers=keyed(api), timeout=20)

    assert served.json()["userId"] == "u"
    stalled[0].sendall(b" " * 99)
    assert answer(stalled[0])[0] == 404


@pytest.mark.parametrize("asked", [[], ["Range: bytes=1-"]])
def test_others_are_served_while_clients_never_read_a_file(site, begin, asked):
    stalled = [begin(site, f"GET /static/{LARGE_FILE}", *asked) for _ in range(30)]
    for client in stalled:
        client.recv(1, socket.MSG_PEEK)

    assert requests.get(f"{site.url}/healthz", timeout=20).ok
    with open(finders.find(LARGE_FILE), "rb") as file:  # noqa: PTH123
        assert answer(stalled[0]) == (200, file.read())


def test_others_are_served_while_clients_never_read_a_large_answer(site, begin, api):
    rows = b"userId,email\n" + b"".join(b"u%d,not a mailbox\n" % n for n in range(10_000))
    headers = [f"Authorization: Bearer {api.key}", "Content-Type: text/csv"]
    stalled = begin(site, "POST /users/import", *headers, f"Content-Length: {len(rows)}", body=rows)
    stalled.recv(1, socket.MSG_PEEK)

    assert requests.get(f"{site.url}/healthz", timeout=20).ok
    assert answer(stalled)[1].count(b'"row"') == 10_000


def test_a_body_that_stops_coming_is_given_up(strict_site, begin):
    status, body = answer(begin(strict_site, "POST /webhooks/x", "Content-Length: 9", body=b"{"))

    assert (status, b"too_slow" in body) == (408, True)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux can be told to.")
def test_a_client_that_stops_reading_is_dropped_and_its_file_closed(strict_site, begin):
    def held():
        files = [f for p in strict_site.process.children() for f in p.open_files()]
        ends = [c for p in strict_site.process.children() for c in p.net_connections()]
        return [f for f in files if LARGE_FILE in f.path] + [
            end for end in ends if end.raddr == client.getsockname()
        ]

    client = begin(strict_site, f"GET /static/{LARGE_FILE}")
    # More than the system's own buffers would take off the site's hands.
    client.sendall(f"GET /static/{LARGE_FILE} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode() * 9)
    client.recv(1, socket.MSG_PEEK)

    wait_until(lambda: not held())


@pytest.mark.parametrize(
    ("line", "with_key", "size", "status"),
    [
        ("PUT /users/u", True, 2 << 20, 413),
        ("POST /users/import", False, 2 << 20, 401),
        ("POST /webhooks/x", False, admission.STRANGERS_BYTES + 1, 413),
        ("POST /admin/login/", False, admission.STRANGERS_BYTES + 1, 413),
        ("POST /nowhere", True, admission.STRANGERS_BYTES + 1, 413),
    ],
)
def test_a_large_body_is_refused_before_it_is_sent(site, begin, api, line, with_key, size, status):
    key = [f"Authorization: Bearer {api.key}"] * with_key

    assert answer(begin(site, line, *key, JSON, f"Content-Length: {size}"))[0] == status


def test_a_chunked_body_is_refused_once_it_passes_its_routes_limit(site, begin, api):
    headers = [f"Authorization: Bearer {api.key}", JSON, "Transfer-Encoding: chunked"]
    chunk = b"100001\r\n" + b" " * 0x100001

    assert answer(begin(site, "PUT /users/u", *headers, body=chunk))[0] == 413


def test_staff_may_send_a_body_that_strangers_may_not(site, admin_user):
    browser = Client()
    browser.force_login(admin_user)
    cookies = {name: cookie.value for name, cookie in browser.cookies.items()}
    file = {"file": bytes(admission.STRANGERS_BYTES)}

    refusal = requests.post(f"{site.url}/admin/", files=file, cookies=cookies, timeout=60)

    assert "CSRF" in refusal.text, "so Django has seen it"


def test_strangers_share_a_bounded_part_of_the_disk(strict_site, begin):
    def post(size):
        headers = f"Content-Length: {size}"
        return answer(begin(strict_site, "POST /webhooks/x", headers, body=bytes(size)))[0]

    assert [post(size) for size in (1 << 20, (1 << 20) + 1, 1 << 20)] == [404, 503, 404]


@pytest.mark.parametrize(
    ("framing", "start"),
    [
        ("Content-Length: 99", b"userId\nhalf\n"),
        ("Transfer-Encoding: chunked", b"c\r\nuserId\nhalf\n\r\n"),
    ],
)
def test_a_body_that_breaks_off_is_not_acted_on(site, begin, api, framing, start):
    headers = [f"Authorization: Bearer {api.key}", "Content-Type: text/csv", framing]
    client = begin(site, "POST /users/import", *headers, body=start)
    requests.get(f"{site.url}/healthz", timeout=20)
    client.shutdown(socket.SHUT_WR)
    client.recv(1000)

    whole = requests.post(
        f"{site.url}/users/import",
        data=iter([b"userId\n", b"half\n"]),
        headers=keyed(api) | {"Content-Type": "text/csv"},
        timeout=20,
    )
    assert whole.json()["created"] == 1


def test_paths_queries_and_headers_reach_django_as_sent(site, api):
    url, headers = f"{site.url}/users/zoë 100%25", keyed(api) | {"X-Note": "é"}

    assert requests.put(url, json={}, headers=headers, timeout=20).json()["userId"] == "zoë 100%"
    refusal = requests.get(f"{url}/notifications?limit=0", headers=headers, timeout=20)
    assert refusal.json()["field"] == "limit"
    head = requests.head(f"{site.url}/static/{LARGE_FILE}", timeout=20)
    assert int(head.headers["Content-Length"]) > 1 << 20
