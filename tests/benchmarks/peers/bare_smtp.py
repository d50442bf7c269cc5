"""One process that sends a finished mail again and again with aiosmtplib, and prints its rate."""

import asyncio
import sys
import time

import aiosmtplib
import uvloop

CONNECTIONS = 32


async def main(port, count, size):
    mail, numbers = (
        b"Subject: Hi\r\n\r\n" + (b"a" * 74 + b"\r\n") * (size // 76),
        iter(range(count)),
    )

    async def send_some():
        async with aiosmtplib.SMTP(hostname="127.0.0.1", port=port, start_tls=False) as smtp:
            for number in numbers:
                await smtp.sendmail("hello@example.com", [f"u{number}@example.com"], mail)

    started = time.monotonic()
    await asyncio.gather(*(send_some() for _ in range(CONNECTIONS)))
    print(count / (time.monotonic() - started))


uvloop.run(main(*map(int, sys.argv[1:])))
