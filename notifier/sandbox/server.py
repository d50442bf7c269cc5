"""Serves every stand-in from one process: HTTP/1.1 and HTTP/2 on one port, SMTP on another."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvloop
from granian.constants import Interfaces
from granian.rsgi import ProtocolClosed, ProtocolError
from granian.server.embed import Server

from notifier.sandbox import control
from notifier.sandbox.apns import Apns
from notifier.sandbox.credentials import Credentials
from notifier.sandbox.fcm import Fcm
from notifier.sandbox.site import Site
from notifier.sandbox.smtp import Smtp
from notifier.sandbox.standin import StandIn
from notifier.sandbox.twilio import Twilio
from notifier.sandbox.vonage import Vonage
from notifier.sandbox.webpush import WebPush
from notifier.sandbox.whatsapp import WhatsApp
from notifier.sandbox.wire import Request, Response


class Sandbox:
    def __init__(self, credentials: Credentials, site: Site) -> None:
        self.smtp = Smtp()
        self._site = site
        standins: list[StandIn] = [
            Fcm(credentials),
            Apns(credentials),
            WebPush(credentials),
            Twilio(credentials, site),
            Vonage(credentials, site),
            self.smtp,
            WhatsApp(credentials, site),
        ]
        self._standins = {standin.name: standin for standin in standins}

    async def __rsgi__(self, scope: Any, protocol: Any) -> None:
        try:
            body = await protocol()
            http2 = scope.http_version == "2"
            request = Request(
                scope.method, scope.path, scope.query_string, scope.headers, body, http2
            )
            response = await self._answer(request)
            protocol.response_bytes(response.status, response.headers, response.body)
        except (ProtocolClosed, ProtocolError):
            return

    async def _answer(self, request: Request) -> Response:
        for standin in self._standins.values():
            if standin.handles(request):
                return await standin.answer(request)
        return await control.answer(request, self._standins, self._site)


def serve(
    folder: Path,
    port: int,
    smtp_port: int,
    site_url: str,
    public_url: str,
    api_key: Callable[[], str] = str,
) -> None:
    """Serve on loopback until the process is ended.

    The site's key may be issued after it starts.
    """

    async def run() -> None:
        sandbox = Sandbox(Credentials.load(folder), Site(site_url, public_url, api_key))
        loop = asyncio.get_running_loop()
        await loop.create_server(sandbox.smtp.protocol, "127.0.0.1", smtp_port, backlog=1024)
        server = Server(
            sandbox,
            "127.0.0.1",
            port,
            interface=Interfaces.RSGI,
            backlog=4096,
            backpressure=4096,
            log_enabled=False,
        )
        await server.serve()

    uvloop.run(run())
