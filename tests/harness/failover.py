"""Servers behind one address that can fail over, as a managed Redis or PostgreSQL does."""

import socket
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from tempfile import TemporaryDirectory

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from config.stack import binaries
from config.stack.ports import free_port
from tests.harness.waiting import wait_until


class Forwarder:
    """Listens on loopback, and joins each new connection to the port that `target` then names."""

    def __init__(self, target):
        self.target = target
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port = self._listener.getsockname()[1]
        self._open, self._silent = set(), set()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _hang_up(self._listener, *self._open)
        self._listener.close()

    def silence(self):
        """The connections that are open now stay open, and carry nothing more."""
        self._silent |= self._open

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._join, args=[client], daemon=True).start()

    def _join(self, client):
        address = ("127.0.0.1", self.target)
        with client, suppress(OSError), socket.create_connection(address) as server:
            self._open |= {client, server}
            back = threading.Thread(target=self._carry, args=[server, client], daemon=True)
            back.start()
            self._carry(client, server)
            back.join()
            self._open -= {client, server}

    def _carry(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65_536):
                if source not in self._silent:
                    sink.sendall(data)
        if source not in self._silent:
            _hang_up(source, sink)


class ManagedRedis:
    """Give a stack its `url` as REDIS_URL. `primary` is a client of the present primary."""

    def __enter__(self):
        self._running = ExitStack()
        self.primary = self._running.enter_context(running_redis())
        self._address = self._running.enter_context(Forwarder(port_of(self.primary)))
        self.url = f"redis://127.0.0.1:{self._address.port}/0"
        return self

    def __exit__(self, *_):
        self._running.close()

    def demote(self):
        """The primary keeps its connections and its address, and refuses every write."""
        self.primary.replicaof("127.0.0.1", free_port())

    def fail_over(self):
        """Demotes the primary. New connections reach an empty new one."""
        self.demote()
        self.replace()

    def replace(self):
        self.primary = self._running.enter_context(running_redis())
        self._address.target = port_of(self.primary)


@contextmanager
def running_redis(*options, port=None):
    """Yields a client, once the server answers."""
    port = port or free_port()
    client = redis.Redis("127.0.0.1", port, retry=Retry(NoBackoff(), 0))

    def answers():
        with suppress(redis.ConnectionError):
            return client.ping()

    command = [binaries.redis(), "--bind", "127.0.0.1", "--port", port, "--save", "", *options]
    with (
        TemporaryDirectory() as home,
        subprocess.Popen(list(map(str, command)), cwd=home, stdout=subprocess.DEVNULL) as server,
    ):
        try:
            wait_until(answers)
            yield client
        finally:
            server.kill()


def port_of(client):
    return client.get_connection_kwargs()["port"]


def _hang_up(*sockets):
    for end in sockets:
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
