import json
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qsl

HANG, DROP, DRIP_HEAD, DRIP_BODY = "hang", "drop", "drip head", "drip body"
_BEFORE_DRIPPING = {
    DRIP_HEAD: b"HTTP/1.1 200 OK\r\nx-slow: ",
    DRIP_BODY: b"HTTP/1.1 503 Busy\r\ncontent-length: 4000\r\n\r\n",
}


class Call(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


class Receiver(ThreadingHTTPServer):
    """An HTTP server on loopback that keeps what it is sent, and answers as it is told."""

    request_queue_size = 256

    def __init__(self, certificates=None):
        """It speaks TLS if it is given the folder of `make_certificate`."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"{'https' if certificates else 'http'}://127.0.0.1:{self.server_port}"
        if certificates:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificates / "cert.pem", certificates / "key.pem")
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.connections = 0
        self.calls = []
        self.released = threading.Event()
        self.answer(200)

    def get_request(self):
        self.connections += 1
        return super().get_request()

    def handle_error(self, *_):
        """A client that has timed out is gone before its answer."""

    def answer(self, status, body="", headers=None):
        """`status` may be HANG, which answers 200 once `released` is set, or DROP.

        DRIP_HEAD and DRIP_BODY write a byte now and then until it is set.
        """
        body = body if isinstance(body, str) else json.dumps(body)
        self.script = status, body.encode(), headers or {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, body, headers = self.server.script
        self.server.calls.append(
            Call(self.path, {name.lower(): value for name, value in self.headers.items()}, sent)
        )
        if status == DROP:
            return
        if status in _BEFORE_DRIPPING:
            self.wfile.write(_BEFORE_DRIPPING[status])
            while not self.server.released.wait(0.1):
                self.wfile.write(b"x")
            return
        if status == HANG:
            self.server.released.wait()
        self.send_response(200 if status == HANG else status)
        for name, value in {"content-length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@contextmanager
def running_receiver(certificates=None):
    with Receiver(certificates) as receiver:
        threading.Thread(target=receiver.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield receiver
        finally:
            receiver.released.set()
            receiver.shutdown()
