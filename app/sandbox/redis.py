"""A local Redis for `griot dev`, the tests and the benchmarks."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from griot.app.server import listen
from griot.config.files import ConfigError

_OFFSETS = itertools.cycle(range(100))


def find_redis() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def free_port() -> int:
    """For a process that will bind it later. Nobody else is given it meanwhile.

    The system hands out ports from 32768 up, and each process takes its own hundred from below those.
    """
    for offset in itertools.islice(_OFFSETS, 100):
        port = 10_000 + os.getpid() % 200 * 100 + offset
        with suppress(ConfigError), listen(port=port):
            return port
    raise RuntimeError("no free port was found")


class RedisProcess:
    """A server on loopback that syncs every write to an append-only file in `folder`."""

    def __init__(self, folder: Path, *options: str, config: str = "") -> None:
        """`config` is the text of a configuration file, which a sentinel must have."""
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self._folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        (file := folder / "redis.conf").write_text(config)
        self._command = [
            *(str(find_redis()), str(file), "--bind", "127.0.0.1", "--port", str(self.port)),
            *("--dir", str(folder), "--appendonly", "yes", "--appendfsync", "always", "--save", "", *options),
        ]
        self.start()

    def start(self) -> None:
        # A session of its own, so that Ctrl-C stops the service first and Redis after it.
        self.process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, start_new_session=True)
        for _ in range(3000):
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 1) as probe:
                probe.sendall(b"PING\r\n")
                if probe.recv(64).startswith((b"+PONG", b"-NOAUTH")):
                    return
            if self.process.poll() is not None:
                break
            time.sleep(0.01)
        self.kill()
        raise RuntimeError(f"Redis did not start: {' '.join(self._command)}")

    def start_empty(self) -> None:
        """As a Redis that keeps nothing on disk does."""
        for path in self._folder.glob("appendonly*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        self.start()

    def freeze(self) -> None:
        """Its connections stay open and silent, as when a host stalls."""
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self.process.send_signal(signal.SIGCONT)

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


@contextmanager
def fake_redis() -> Iterator[str]:
    """fakeredis on a loopback port: the last resort, since it keeps nothing."""
    from fakeredis import TcpFakeServer

    server = TcpFakeServer(("127.0.0.1", 0))
    server.daemon_threads, server.block_on_close = True, False
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        yield f"redis://127.0.0.1:{server.server_address[1]}/0"
    finally:
        server.shutdown()
        server.server_close()
