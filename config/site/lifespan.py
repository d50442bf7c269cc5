"""Answers ASGI's lifespan messages, which open and close the life of each site process."""

from config.site.streams import Receive, Send
from notifier.tracing import spans
from notifier.tracking import clicks


async def serve(receive: Receive, send: Send) -> None:
    await receive()
    spans.start()
    await send({"type": "lifespan.startup.complete"})

    await receive()
    clicks.stop()
    spans.stop()
    await send({"type": "lifespan.shutdown.complete"})
