"""Running an ASGI application under uvicorn."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from griot.app.http import bodies
from griot.config.files import ConfigError

_ACCEPTS_PER_TURN = 16
"""uvloop accepts one connection per listener in each turn of the loop, and a busy server's turns are long."""


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # The command decides what a signal means.


class _Protocol(HttpToolsProtocol):
    """After a reply to an unread body, uvicorn keeps what has come of it, and waits for ever for the rest."""

    _body_timer: asyncio.TimerHandle | None = None

    def on_response_complete(self) -> None:
        if self.cycle.response_complete and self.cycle.more_body:
            self.cycle.body.clear()
            # Closing at once would reset a client that is still sending, and it would miss the reply.
            self._body_timer = self.loop.call_later(bodies.BODY_SECONDS, self.transport.close)
        super().on_response_complete()

    def on_message_complete(self) -> None:
        if self._body_timer:
            self._body_timer.cancel()
        super().on_message_complete()


def listen(host: str = "127.0.0.1", port: int = 0) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise ConfigError(f"GRIOT_HOST and PORT: cannot listen on {host}:{port}: {error.strerror}") from None
    # Connections inherit this. Without it, under asyncio's own loop, a reply's body waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    return f"http://127.0.0.1:{listener.getsockname()[1]}"


@asynccontextmanager
async def serving(app: ASGIApp, listener: socket.socket, *, drain_seconds: int = 3) -> AsyncIterator[None]:
    # No access log: paths hold users' ids and signed links. Keep-alive outlasts Heroku's router's 90 s.
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        server_header=False,
        http=_Protocol,
        ws="none",
        timeout_keep_alive=95,
        timeout_graceful_shutdown=drain_seconds,
    )
    server = _Server(config)
    listeners = [listener, *(listener.dup() for _ in range(_ACCEPTS_PER_TURN - 1))]
    task = asyncio.create_task(server.serve(listeners))
    try:
        while not server.started:
            if (await asyncio.wait([task], timeout=0.005))[0]:
                raise RuntimeError("the server stopped while starting") from task.exception()
        yield
    finally:
        server.should_exit = True
        await task
