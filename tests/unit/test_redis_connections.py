"""Each of the three clients of Redis, in a process that has read REDIS_URL as a deployment does."""

import json
import subprocess
import sys
from contextlib import contextmanager

import pytest

from config.stack.ports import free_port
from tests.harness.failover import ManagedRedis, running_redis
from tests.harness.stack import MANAGE, bare_environment
from tests.unit.test_deployment import SETTINGS

# For each line that it reads, it writes with every client and prints what went wrong.
_WRITER = """
import json, sys
from celery import current_app
from django.core.cache import cache
from notifier.runtime import redis_client

writes = {
    "own": lambda: redis_client.client().eval("return redis.call('set', 'own', 1)", 0),
    "cache": lambda: cache.set("cache", 1),
    "celery": lambda: current_app.send_task("notifier.tick", queue="celery"),
}
for _ in sys.stdin:
    faults = {}
    for name, write in writes.items():
        try:
            write()
        except Exception as error:
            faults[name] = str(error)
    print(json.dumps(faults), flush=True)
"""
CLIENTS = {"own", "cache", "celery"}


@contextmanager
def writer(url):
    def write():
        print(file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    with subprocess.Popen(
        [sys.executable, MANAGE, "shell", "--no-imports", "--command", _WRITER],
        env=bare_environment() | SETTINGS | {"REDIS_URL": url},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield write


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """The port of a Redis whose certificate is signed by itself, for 127.0.0.1, and that file."""
    home, port = tmp_path_factory.mktemp("tls"), free_port()
    certificate, key = home / "certificate.pem", home / "key.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=redis"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    files = ["--tls-cert-file", certificate, "--tls-key-file", key]
    with running_redis("--tls-port", port, "--tls-auth-clients", "no", *files):
        yield port, certificate


def test_every_client_leaves_a_demoted_primary_after_one_refusal():
    with ManagedRedis() as managed, writer(managed.url) as write:
        assert write() == {}
        managed.fail_over()

        assert write().keys() == CLIENTS
        assert write() == {}
        assert managed.primary.exists("own", "notifier:1:cache", "celery") == 3


@pytest.mark.parametrize("url", ["127.0.0.1:{}/0", "localhost:{}/0?ssl_ca_certs={}"])
def test_no_client_trusts_an_unknown_signer_or_a_wrong_name(tls, url):
    with writer("rediss://" + url.format(*tls)) as write:
        faults = write()

    assert {name for name in faults if "CERTIFICATE_VERIFY_FAILED" in faults[name]} == CLIENTS


def test_every_client_trusts_the_authority_that_the_url_names(tls):
    with writer("rediss://127.0.0.1:{}/0?ssl_ca_certs={}".format(*tls)) as write:
        assert write() == {}
