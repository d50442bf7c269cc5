"""nginx as the providers, over HTTP/2 and TLS. Its log says who was sent what, and when."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from config.stack.ports import free_port
from notifier.sandbox.credentials import PROJECT, SERVICE_ACCOUNT, Credentials
from tests.harness.certificates import make_certificate
from tests.harness.waiting import wait_until

ECHO_MODULE = Path("/usr/lib/nginx/modules/ngx_http_echo_module.so")
# A token is its owner's number in nine digits, then this: about as long as a real one.
TOKEN_TAIL = ":APA91b" + "x7Kq2" * 27

_MAIN = """
load_module {echo};
daemon off; worker_processes {workers}; pid nginx.pid; error_log error.log;
worker_rlimit_nofile 16384; events {{ worker_connections 8192; }}
http {{
  access_log off; default_type application/json; keepalive_requests 1000000000;
  client_body_temp_path .; proxy_temp_path .;
  fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  {http}
}}
"""
_RECEIVER = """
map $request_body $token {{ "~token.: ?.(?<n>[0-9]{{9}})" $n; }}
map $request_body $number {{ "~To=%2B(?<n>[0-9]+)" $n; }}
map $uri $browser {{ "~^/webpush/(?<n>[0-9]{{9}})" $n; }}
log_format push "$msec $token$browser"; log_format sms "$msec $number";
ssl_certificate cert.pem; ssl_certificate_key key.pem;
"""
_SERVER = """
server {{
  listen 127.0.0.1:{port} ssl http2 backlog=4096;
  location /token {{ return 200 '{{"access_token": "t", "expires_in": 3600}}'; }}
  location /v1/ {{
    access_log push.log push buffer=256k flush=50ms;
    echo_read_request_body; {delay}
    echo '{{"name": "projects/sandbox/messages/0:$msec%31bd1c9631bd1c96"}}';
  }}
  location /webpush/ {{
    access_log push.log push buffer=256k flush=50ms;
    echo_read_request_body; {delay}
    echo_status 201; echo;
  }}
  location /2010-04-01/ {{
    access_log sms.log sms;
    echo_read_request_body; {delay}
    echo_status 201; echo '{{"sid": "SM$request_id"}}';
  }}
}}
"""


def token(number):
    return f"{number:09}{TOKEN_TAIL}"


@contextmanager
def running_nginx(folder, http, port, workers=1):
    if not shutil.which("nginx") or not ECHO_MODULE.exists():
        raise SystemExit("The benchmarks need nginx with its echo module: apt install nginx-light")
    folder.mkdir(exist_ok=True)
    (folder / "nginx.conf").write_text(_MAIN.format(echo=ECHO_MODULE, http=http, workers=workers))

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    command = ["nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log"]
    if os.geteuid() == 0:
        # Its workers would become nobody, who cannot enter the folder.
        command += ["-g", "user root;"]
    with subprocess.Popen(command) as process:
        try:
            wait_until(listens, timeout=10)
            yield
        finally:
            process.terminate()


class Log:
    """The lines that nginx adds to a log from now on."""

    def __init__(self, path):
        self._path = path
        self._start = path.stat().st_size

    def size(self):
        return self._path.stat().st_size - self._start

    def __iter__(self):
        with self._path.open("rb") as file:
            file.seek(self._start)
            for line in file:
                if line.endswith(b"\n"):
                    moment, who = line.split()
                    yield float(moment), int(who)


class PushLog(Log):
    def __len__(self):
        return self.size() // len("1700000000.000 000000001\n")

    def check(self, numbers):
        """Fails unless each of a range got exactly one push. Returns the first and last times."""
        wait_until(lambda: len(self) >= len(numbers), timeout=30)
        seen, first, last = bytearray(len(numbers)), None, None
        for last, number in self:
            first = first or last
            assert number in numbers, f"{number} was not meant to get a push"
            assert not seen[number - numbers.start], f"{number} got two pushes"
            seen[number - numbers.start] = 1
        assert all(seen), f"{seen.count(0)} people were missed"
        return first, last


@dataclass
class Receiver:
    folder: Path
    url: str
    # The same, answering after 100 ms.
    slow_url: str

    @property
    def ca_file(self):
        return self.folder / "ca.pem"

    @property
    def credentials_file(self):
        return self.folder / "service-account.json"

    def pushes(self):
        return PushLog(self.folder / "push.log")

    def texts(self):
        return Log(self.folder / "sms.log")


@contextmanager
def running_receiver(folder):
    port, slow_port = free_port(), free_port()
    receiver = Receiver(folder, f"https://127.0.0.1:{port}", f"https://127.0.0.1:{slow_port}")
    account = {
        "type": "service_account",
        "project_id": PROJECT,
        "client_email": SERVICE_ACCOUNT,
        "private_key": Credentials.load(folder).google_key,
        "token_uri": f"{receiver.url}/token",
    }
    receiver.credentials_file.write_text(json.dumps(account))
    make_certificate(folder)
    servers = _SERVER.format(port=port, delay="") + _SERVER.format(
        port=slow_port, delay="echo_sleep 0.1;"
    )
    with running_nginx(folder, _RECEIVER.format() + servers, port):
        yield receiver
