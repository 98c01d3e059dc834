"""The two processes that run in production. They start without the rest of the command line."""

import asyncio
import gc
import signal

import uvloop

from griot.app import logs, traces
from griot.app.asgi import assemble
from griot.app.configuration import read_configuration
from griot.app.server import listen, serving
from griot.app.service import Service
from griot.config.env import Env
from griot.config.log import log

_DRAIN_SECONDS = 15
"""As long as Twilio waits for a telephone call to be answered."""


def serve(*, worker: bool = True) -> None:
    async def run() -> None:
        service, stop = _start()
        settings = service.settings
        listener = listen(settings.host, settings.port)
        async with serving(assemble(service, worker=worker), listener, drain_seconds=_DRAIN_SECONDS):
            _tune_garbage_collector()
            log.info(
                "serving", extra={"host": settings.host, "port": listener.getsockname()[1], "worker": worker}
            )
            await stop.wait()
            service.stop_worker()  # Its jobs finish while the requests do.

    uvloop.run(run())


def worker() -> None:
    """Deliver alerts, apart from the web processes."""

    async def run() -> None:
        service, stop = _start()
        async with service.running(web=False):
            await asyncio.sleep(0)
            _tune_garbage_collector()
            log.info("working")
            await stop.wait()

    uvloop.run(run())


def _start() -> tuple[Service, asyncio.Event]:
    service = Service(read_configuration(env := Env.load()))
    logs.configure(service.settings.log_level, exceptions=service.settings.log_exceptions)
    traces.configure(env)
    return service, stop_signal()


def _tune_garbage_collector() -> None:
    """What start-up allocated is never garbage, and what a request allocates is freed as it ends."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
