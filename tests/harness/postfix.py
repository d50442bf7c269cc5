"""A real Postfix on loopback. It has no queue manager and no SMTP client, so nothing leaves it."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from config.stack.ports import free_port
from tests.harness.waiting import wait_until

_PATH = f"{os.environ['PATH']}:/usr/sbin"
_MAIN = """\
compatibility_level = 3.6
queue_directory = {folder}/queue
data_directory = {folder}/data
myhostname = relay.test
inet_interfaces = 127.0.0.1
inet_protocols = ipv4
mynetworks = 127.0.0.0/8
mydestination = local.example.com
local_recipient_maps = inline:{{ ann=yes }}
alias_maps =
smtpd_peername_lookup = no
smtpd_helo_restrictions = reject_non_fqdn_helo_hostname
smtpd_reject_unlisted_sender = yes
in_flow_delay = 0
"""
# Each has a port of its own. The first relays for loopback, and the others for nobody.
_SERVERS = {
    "open": "",
    "closed": "-o smtpd_relay_restrictions=reject_unauth_destination",
    "deferring": "-o smtpd_relay_restrictions=defer_unauth_destination",
}
_HELPERS = ["cleanup unix n - n - 0 cleanup", "rewrite unix - - n - - trivial-rewrite"]


class Postfix:
    def __init__(self, folder):
        self.folder = folder
        self.ports = {name: free_port() for name in _SERVERS}

    def run(self, program, *arguments):
        command = [shutil.which(program, path=_PATH), "-c", self.folder, *arguments]
        return subprocess.run(command, check=True, capture_output=True).stdout

    def take_mails(self):
        """Empties the queue, and gives each mail as it was written there."""
        paths = [path for path in (self.folder / "queue/incoming").iterdir() if path.is_file()]
        mails = [self.run("postcat", "-hb", path) for path in paths]
        for path in paths:
            path.unlink()
        return mails

    def answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.ports["open"]), 5) as s:
            return s.recv(3) == b"220"


@contextmanager
def running_postfix():
    if not shutil.which("postfix", path=_PATH) or os.geteuid() != 0:
        pytest.skip("Needs Postfix, which runs only as root")
    # Postfix's own user could not reach pytest's folders.
    with tempfile.TemporaryDirectory() as name:
        postfix = Postfix(Path(name))
        postfix.folder.chmod(0o755)
        (postfix.folder / "queue").mkdir()
        (postfix.folder / "main.cf").write_text(_MAIN.format(folder=name))
        servers = [
            f"127.0.0.1:{postfix.ports[server]} inet n - n - - smtpd {options}"
            for server, options in _SERVERS.items()
        ]
        (postfix.folder / "master.cf").write_text("\n".join([*servers, *_HELPERS, ""]))
        postfix.run("postfix", "check")
        daemons = postfix.run("postconf", "-h", "daemon_directory").decode().strip()
        with subprocess.Popen([f"{daemons}/master", "-c", name]) as master:
            try:
                wait_until(postfix.answers)
                yield postfix
            finally:
                master.terminate()
