"""Griot under someone else's server, or inside their application."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlsplit

from starlette.routing import Router
from starlette.types import ASGIApp, Receive, Scope, Send

from griot.app import logs
from griot.app.asgi import assemble
from griot.app.configuration import read_configuration
from griot.app.service import Service
from griot.config.env import Env
from griot.config.log import log


class App:
    """An ASGI application. It opens nothing until it starts, and can start again once it has stopped."""

    def __init__(self, settings: Mapping[str, str] | None, *, worker: bool) -> None:
        self._configuration = read_configuration(Env.load() if settings is None else Env(settings))
        own = self._configuration.settings
        logs.configure_own(own.log_level, exceptions=own.log_exceptions)
        self._worker = worker
        self._running: dict[asyncio.AbstractEventLoop, ASGIApp] = {}
        self._never_stopped = AsyncExitStack()
        self._prefixes = {""}

    @asynccontextmanager
    async def lifespan(self, host: object = None) -> AsyncIterator[None]:
        """For a host application's `lifespan=`, since a mounted application is not told of start-up."""
        service, loop = Service(self._configuration), asyncio.get_running_loop()
        self._running = {each: app for each, app in self._running.items() if not each.is_closed()}
        self._running[loop] = assemble(service)
        async with service.running(worker=self._worker):
            try:
                yield
            finally:
                self._running.pop(loop, None)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await Router(lifespan=self.lifespan)(scope, receive, send)
        if (loop := asyncio.get_running_loop()) not in self._running:
            advice = (
                "Griot starts now, and cannot finish its sends at exit. Give its lifespan to the host app."
            )
            log.warning("lifespan.not_started", extra={"detail": advice})
            await self._never_stopped.enter_async_context(self.lifespan())
        self._check_prefix(prefix := scope.get("root_path", ""))
        if not f"{scope['path']}/".startswith(f"{prefix}/"):
            # `FastAPI(root_path=…)` adds a proxy's prefix to ours, but does not put it back in the path.
            scope = {**scope, "path": scope.get("app_root_path", "") + scope["path"]}
        return await self._running[loop](scope, receive, send)

    def _check_prefix(self, prefix: str) -> None:
        url = self._configuration.settings.public_url
        if url and prefix not in self._prefixes and not urlsplit(url).path.endswith(prefix.rstrip("/")):
            detail = (
                f"GRIOT_PUBLIC_URL should end with {prefix}, where Griot is mounted, unless a proxy adds that"
            )
            log.warning("settings.warning", extra={"detail": detail})
        self._prefixes.add(prefix)
