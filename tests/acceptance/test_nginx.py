"""docker/nginx.conf, with only its addresses and folders changed, in front of the stack."""

import os
import shutil
import socket
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import pytest

from config.stack.ports import free_port
from tests.harness.api import Api
from tests.harness.waiting import wait_until

CONFIGURATION = Path(__file__).parents[2] / "docker" / "nginx.conf"
NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")

pytestmark = pytest.mark.skipif(not NGINX, reason="nginx is not installed.")


@contextmanager
def nginx(folder, site):
    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    port, text = free_port(), CONFIGURATION.read_text()
    local = {
        "/tmp/": f"{folder}/",
        "/dev/stdout": f"{folder}/log",
        "server web:8000": f"server {site}",
        "listen 8080": f"listen 127.0.0.1:{port}",
    }
    for old, new in local.items():
        assert old in text
        text = text.replace(old, new)
    (folder / "nginx.conf").write_text(text)
    # Root's workers would drop to a user who cannot enter the folder.
    options = "daemon off;" + " user root;" * (os.geteuid() == 0)
    command = [NGINX, "-e", "stderr", "-c", folder / "nginx.conf", "-g", options]
    with subprocess.Popen(command) as process:
        try:
            wait_until(lambda: process.poll() is not None or listens())
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


@pytest.fixture
def proxied(api, tmp_path):
    with nginx(tmp_path, api.url.removeprefix("http://")) as url:
        yield Api(api.key, url)


def test_a_lineup_is_cached_only_for_the_key_that_was_checked(proxied):
    def publish(player):
        sides = [{"name": "North", "playing": [player]}, {"name": "South", "playing": ["s"]}]
        proxied.call("PUT", path, {"sides": sides})

    path = f"/matches/{proxied.match([])}/lineup"
    publish("first")
    wait_until(lambda: proxied.request("GET", path).headers["X-Cache"] == "HIT")

    for key in ("nk_wrong", ""):
        assert Api(key, proxied.url).request("GET", path).status_code == 401

    publish("second")
    wait_until(lambda: proxied.get(path)["sides"][0]["playing"] == ["second"], timeout=10)


def test_the_api_and_the_admin_pass_but_metrics_do_not(proxied, api):
    assert proxied.final(proxied.notify(proxied.user(), proxied.define()))["status"] == "sent"
    assert proxied.request("GET", "/admin/login/").status_code == 200
    assert [way.request("GET", "/metrics").status_code for way in (proxied, api)] == [404, 200]


@pytest.mark.parametrize(("has_key", "status"), [(False, 401), (True, 413)])
def test_a_large_body_is_refused_before_it_has_been_sent(proxied, has_key, status):
    headers = {"Content-Length": 60_000_000, "Authorization": f"Bearer {proxied.key}" * has_key}
    with closing(HTTPConnection(proxied.url.removeprefix("http://"), timeout=60)) as client:
        client.request("POST", "/notifications", b"{", headers)

        assert client.getresponse().status == status


def test_a_refusal_reaches_a_client_that_keeps_sending(proxied):
    stranger, body = Api("", proxied.url), bytes(20_000_000)
    answers = [stranger.request("POST", "/notifications", raw=body) for _ in range(8)]

    assert {answer.status_code for answer in answers} == {401}


def test_an_event_passes_while_its_stream_is_open(tmp_path):
    head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nX-Accel-Buffering: no\r\n\r\n"
    with (
        socket.create_server(("127.0.0.1", 0)) as site,
        nginx(tmp_path, f"127.0.0.1:{site.getsockname()[1]}") as url,
        closing(HTTPConnection(url.removeprefix("http://"), timeout=60)) as browser,
    ):
        site.settimeout(60)
        browser.request("GET", "/me/stream")
        with site.accept()[0] as stream:
            stream.sendall(head + b"data: 1\n\n")
            answer = browser.getresponse()

            assert answer.readline() == b"data: 1\n"
            assert answer.headers["X-Accel-Buffering"] == "no"


def test_a_site_that_is_away_is_a_503_whose_path_is_not_logged(tmp_path):
    with nginx(tmp_path, f"127.0.0.1:{free_port()}") as url:
        response = Api("key", url).request("DELETE", "/users/1/devices/secretvalue")

    assert (response.status_code, response.json()["code"]) == (503, "unavailable")
    assert response.headers["Content-Type"] == "application/problem+json"
    assert response.headers["Access-Control-Allow-Origin"] == "*"
    assert '"status":503' in (tmp_path / "log").read_text()
    assert "secretvalue" not in (tmp_path / "log").read_text()
