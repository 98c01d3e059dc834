"""An SMTP server and a Twilio that only count. The sandbox's would cost as much as what is being measured."""

import asyncio
import re
import time
from contextlib import suppress

_ENDED = (asyncio.IncompleteReadError, asyncio.CancelledError, ConnectionError, RuntimeError)


class Sinks:
    def __init__(self) -> None:
        self.delay = 0.0
        self.mails = self.pings = 0
        self.mailed_at = 0.0
        self.mailed = asyncio.Event()

    async def start(self) -> dict[str, str]:
        """Listen on loopback, and return the settings that point here."""
        self._servers = [
            await asyncio.start_server(each, "127.0.0.1", 0, backlog=1024, limit=2**23)
            for each in (self._smtp, self._http)
        ]
        smtp, http = (server.sockets[0].getsockname()[1] for server in self._servers)
        return {
            "SMTP_HOST": "127.0.0.1",
            "SMTP_PORT": str(smtp),
            "SMTP_SECURITY": "none",
            "SMTP_MAX_CONNECTIONS": "16",  # As many as Celery has threads. The other peers have no limit.
            "GRIOT_EMAIL_FROM": "griot@example.com",
            "GRIOT_EMAIL_TO": "oncall@example.com",
            "TWILIO_BASE_URL": f"http://127.0.0.1:{http}",
            "TWILIO_ACCOUNT_SID": "AC1",
            "TWILIO_AUTH_TOKEN": "token",
            "TWILIO_WHATSAPP_FROM": "+15550100000",
            "GRIOT_WHATSAPP_TO": "+15550100001",
        }

    async def _smtp(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        writer.write(b"220 sink\r\n")
        with suppress(*_ENDED):
            while (verb := (await reader.readline())[:4].upper()) not in (b"", b"QUIT"):
                if verb == b"DATA":
                    writer.write(b"354 go\r\n")
                    await reader.readuntil(b"\r\n.\r\n")
                    self.mailed_at = time.perf_counter()
                    await asyncio.sleep(self.delay)
                    self.mails += 1
                    self.mailed.set()
                writer.write(b"250 ok\r\n")
            writer.write(b"221 bye\r\n")
        writer.close()

    async def _http(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(*_ENDED):
            while True:
                posted = (await read_message(reader)).startswith(b"POST")
                await asyncio.sleep(self.delay)
                self.pings += posted
                body = b'{"sid": "SM%032d", "status": "%b"}' % (
                    self.pings,
                    b"queued" if posted else b"delivered",
                )
                writer.write(b"HTTP/1.1 201 Created\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
        writer.close()


async def read_message(reader: asyncio.StreamReader) -> bytes:
    """One HTTP request or response."""
    head = await reader.readuntil(b"\r\n\r\n")
    length = re.search(rb"(?i)content-length: *(\d+)", head)
    return head + await reader.readexactly(int(length[1]) if length else 0)
