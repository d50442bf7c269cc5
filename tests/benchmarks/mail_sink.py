"""An SMTP server that costs as little as it can, so that the senders are what is measured."""

import asyncio
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import uvloop

from config.stack.ports import free_port
from tests.harness.waiting import wait_until


@dataclass
class MailSink:
    log: Path
    port: int
    # The same, answering after 100 ms.
    slow_port: int

    def recipients(self):
        return [line.split()[0] for line in self.log.read_bytes().splitlines()]

    def last_size(self):
        return int(self.log.read_bytes().split()[-1])

    def count(self):
        return self.log.read_bytes().count(b"\n")

    def forget(self):
        self.log.write_bytes(b"")


@contextmanager
def running_mail_sink(folder):
    sink = MailSink(folder / "mail.log", free_port(), free_port())
    sink.log.unlink(missing_ok=True)
    command = [sys.executable, "-m", __name__, sink.log, str(sink.port), str(sink.slow_port)]
    with subprocess.Popen(command) as process:
        try:
            wait_until(sink.log.exists)
            yield sink
        finally:
            process.kill()


class Conversation(asyncio.Protocol):
    def __init__(self, log, delay):
        self.log, self.delay = log, delay
        self.buffer, self.recipient, self.in_data = bytearray(), b"", False

    def connection_made(self, transport):
        self.reply = transport.write
        self.reply(b"220 sink\r\n")

    def data_received(self, data):
        self.buffer += data
        if not self.buffer.endswith(b"\r\n.\r\n" if self.in_data else b"\r\n"):
            return
        line, self.buffer = bytes(self.buffer), bytearray()
        if self.in_data:
            self.in_data = False
            self.log.write(b"%s %d\n" % (self.recipient, len(line)))
            asyncio.get_running_loop().call_later(self.delay, self.reply, b"250 OK\r\n")
            return
        verb = line[:4].upper()
        self.in_data = verb == b"DATA"
        if verb == b"RCPT":
            self.recipient = line[8:].strip()
        self.reply({b"DATA": b"354 Go on\r\n", b"QUIT": b"221 Bye\r\n"}.get(verb, b"250 OK\r\n"))


async def serve(path, port, slow_port):
    loop = asyncio.get_running_loop()
    with Path(path).open("ab", buffering=0) as log:
        await loop.create_server(lambda: Conversation(log, 0), "127.0.0.1", int(port), backlog=1024)
        await loop.create_server(
            lambda: Conversation(log, 0.1), "127.0.0.1", int(slow_port), backlog=1024
        )
        await asyncio.Event().wait()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
