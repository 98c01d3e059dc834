"""The benchmark's rig: a fresh Redis that syncs every write, processes on loopback, and two kinds of load."""

import asyncio
import json
import re
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from redis import Redis

from benchmarks.sinks import Sinks, read_message
from griot.app.sandbox.redis import RedisProcess, free_port
from tests.harness import edited_profile, process_env

SECRET = "for-the-benchmarks-only"
HEADERS = [
    f"X-Deblo-Tool-Secret: {SECRET}",
    f"Authorization: Bearer {SECRET}",
    "Content-Type: application/json",
]


class Request(NamedTuple):
    """A request, in which `#` stands for a number that is new each time, and what its reply must hold."""

    method: str
    path: str
    body: object
    wanted: str


class Server(NamedTuple):
    port: int
    process: subprocess.Popen[bytes]

    @property
    def megabytes(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) / 1024

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class Rig:
    def __init__(self, folder: Path, stack: ExitStack, sinks: Sinks, providers: dict[str, str]) -> None:
        self.folder, self.sinks, self._stack = folder, sinks, stack
        server = RedisProcess(folder / "redis", "--auto-aof-rewrite-percentage", "0")
        stack.callback(server.kill)
        self.redis = Redis.from_url(server.url)
        self.number = 0
        # With flood control off, every report is owed an email and a WhatsApp message, as with the peer.
        profile = edited_profile(folder / "profile", {"oncall.flood.pings": 0})
        secrets = dict.fromkeys(
            (
                "GRIOT_TOOL_SECRET",
                "GRIOT_API_KEY",
                "GRIOT_ADMIN_KEY",
                "GRIOT_SAFEGUARDING_KEY",
                "GRIOT_SIGNING_KEY",
            ),
            SECRET,
        )
        self.settings = providers | secrets | {"REDIS_URL": server.url, "GRIOT_PROFILE": str(profile)}

    def spawn(self, command: list[str], port: int, settings: dict[str, str]) -> Server:
        local = {"PORT": str(port), "GRIOT_HOST": "127.0.0.1", "GRIOT_PUBLIC_URL": f"http://127.0.0.1:{port}"}
        log = self._stack.enter_context((self.folder / f"{port}.log").open("w"))
        env = process_env(self.settings | local | settings)
        server = Server(port, subprocess.Popen(command, env=env, cwd=self.folder, stdout=log, stderr=log))
        self._stack.callback(server.stop)
        return server

    async def griot(self, *args: str, **settings: str) -> Server:
        server = self.spawn([sys.executable, "-m", "griot", *args], free_port(), settings)
        return await ready(server) if args[0] == "serve" else server

    async def peers(self) -> Server:
        return await ready(self.spawn([sys.executable, "-m", "benchmarks.peers"], free_port(), {}))

    async def celery(self) -> Server:
        """FastAPI, with a Celery worker behind it."""
        worker = [
            "-m",
            "celery",
            "-A",
            "benchmarks.celery_peer",
            "worker",
            "--pool=threads",
            "--concurrency=16",
        ]
        self.spawn([sys.executable, *worker], free_port(), {})
        return await ready(self.spawn([sys.executable, "-m", "benchmarks.celery_peer"], free_port(), {}))

    async def wrk(
        self, server: Server, request: Request, seconds: int, connections: int = 32, first: int | None = None
    ) -> float:
        """Requests a second, as fast as they are answered. Raises if any reply is wrong or missing."""
        command = [
            *("wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=3s"),
            *(f"-H{header}" for header in HEADERS),
            *("-s", str(Path(__file__).with_name("load.lua")), f"http://127.0.0.1:{server.port}", "--"),
            *(
                request.method,
                request.path,
                json.dumps(request.body),
                request.wanted,
                str(self.number if first is None else first),
            ),
        ]
        output = await asyncio.to_thread(subprocess.check_output, command, text=True)
        [(count, duration, failed)] = re.findall(r"RESULT (\S+) (\S+) (\S+)", output)
        if int(failed):
            raise RuntimeError(f"{failed} of {count} requests to {request.path} failed")
        self.number += int(count) + connections
        return int(count) / float(duration)

    async def paced(self, server: Server, request: Request, count: int, per_second: float) -> list[float]:
        """Each reply's time in seconds, for requests sent on a schedule, without waiting for the last."""
        idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []

        async def one(number: int) -> float:
            connection = (
                idle.pop() if idle else await asyncio.open_connection("127.0.0.1", server.port, limit=2**22)
            )
            started = time.perf_counter()
            await exchange(*connection, request, number)
            idle.append(connection)
            return time.perf_counter() - started

        start, tasks = time.perf_counter(), []
        for index in range(count):
            await asyncio.sleep(start + index / per_second - time.perf_counter())
            self.number += 1
            tasks.append(asyncio.create_task(one(self.number)))
        times = await asyncio.gather(*tasks)
        for _, writer in idle:
            writer.close()
        return times


async def exchange(
    reader: asyncio.StreamReader, writer: asyncio.StreamWriter, request: Request, number: int
) -> None:
    body = json.dumps(request.body).replace("#", str(number))
    head = [f"{request.method} {request.path.replace('#', str(number))} HTTP/1.1", "Host: bench", *HEADERS]
    writer.write("\r\n".join([*head, f"Content-Length: {len(body)}", "", body]).encode())
    reply = await read_message(reader)
    if not reply.startswith(b"HTTP/1.1 2") or request.wanted.encode() not in reply:
        raise RuntimeError(f"{request.path} answered {reply[:300]!r}")


async def ready(server: Server, path: str = "/readyz") -> Server:
    for _ in range(3000):
        with suppress(OSError, RuntimeError):
            reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
            try:
                await exchange(reader, writer, Request("GET", path, "", ""), 0)
                return server
            finally:
                writer.close()
        await asyncio.sleep(0.01)
    raise RuntimeError(f"{server.process.args!r} did not become ready")
