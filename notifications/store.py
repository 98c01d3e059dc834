"""Redis for the whole service. Commands issued at about the same time share one round trip and one fsync."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from redis.asyncio import RedisCluster
from redis.exceptions import ConnectionError as Disconnected
from redis.exceptions import NoScriptError, RedisClusterException, RedisError

from config.settings import Storage
from notifications.connection import connect
from notifications.keys import Key, Keys

REDIS_FAULTS = (RedisError, RedisClusterException, OSError)
_BATCH = 256
_REPLICA_WAIT_MS = 500

Command = Sequence[str | int | bytes]


class StoreError(Exception):
    """Redis is unreachable, too slow or full. The command may or may not have run."""


class Script:
    """Lua that is harmless to run twice, because a lost connection makes us send it again."""

    def __init__(self, source: str) -> None:
        self.source = source
        self.sha = hashlib.sha1(source.encode()).hexdigest()


@dataclass(slots=True)
class _Waiting:
    command: Command
    replicated: bool
    answer: asyncio.Future[Any]


class Store:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.keys = Keys(storage)
        self.redis = connect(storage)
        self._waiting: list[_Waiting] = []
        self._sender: asyncio.Task[None] | None = None

    def call(self, *command: str | int | bytes, replicated: bool = False) -> asyncio.Future[Any]:
        """Queue a command. With `replicated`, its answer waits for the configured number of replicas."""
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append(_Waiting(command, replicated, answer))
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return answer

    async def run(
        self, script: Script, keys: Sequence[Key], *args: str | int | bytes, replicated: bool = False
    ) -> Any:
        rest = (len(keys), *(key.name for key in keys), *args)
        try:
            return await self.call("EVALSHA", script.sha, *rest, replicated=replicated)
        except StoreError as error:
            if not isinstance(error.__cause__, NoScriptError):
                raise
            return await self.call("EVAL", script.source, *rest, replicated=replicated)

    async def fields(self, key: Key) -> dict[str, str]:
        fields: dict[str, str] = await self.call("HGETALL", key.name)
        return fields

    async def aclose(self) -> None:
        if self._sender:
            self._sender.cancel()
            await asyncio.wait([self._sender])
        await self.redis.aclose()

    async def _send_all(self) -> None:
        while self._waiting:
            # A caller that gave up has told its user so; its command must not run late.
            batch = [waiting for waiting in self._waiting[:_BATCH] if not waiting.answer.done()]
            del self._waiting[:_BATCH]
            results = await self._attempt(batch)
            if again := [i for i, result in enumerate(results) if isinstance(result, Disconnected)]:
                for i, result in zip(again, await self._attempt([batch[i] for i in again]), strict=True):
                    results[i] = result
            for waiting, result in zip(batch, results, strict=True):
                if waiting.answer.done():
                    continue
                if isinstance(result, Exception):
                    error = StoreError(f"{type(result).__name__}: {str(result)[:200]}")
                    error.__cause__ = result
                    waiting.answer.set_exception(error)
                else:
                    waiting.answer.set_result(result)

    async def _attempt(self, batch: list[_Waiting]) -> list[Any]:
        """Each command's result or exception."""
        commands = [waiting.command for waiting in batch]
        replicas = self.storage.redis_wait_replicas
        try:
            if not (replicas and any(waiting.replicated for waiting in batch)):
                return await self._pipeline(commands)
            *results, copies = await self._pipeline([*commands, ("WAIT", replicas, _REPLICA_WAIT_MS)])
        except Exception as error:
            return [error] * len(batch)
        if isinstance(copies, int) and copies >= replicas:
            return results
        short = RedisError(f"fewer than {replicas} replicas confirmed the write")
        return [
            short if waiting.replicated and not isinstance(result, Exception) else result
            for waiting, result in zip(batch, results, strict=True)
        ]

    async def _pipeline(self, commands: list[Command]) -> list[Any]:
        pipeline: Any = self.redis.pipeline(transaction=False)
        for command in commands:
            if isinstance(self.redis, RedisCluster) and command[0] == "WAIT":
                # WAIT speaks for its own connection, so it must follow the writes to the core keys' node.
                await self.redis.initialize()
                pipeline.execute_command(
                    *command, target_nodes=self.redis.get_node_from_key(self.keys.outbox.name)
                )
            else:
                pipeline.execute_command(*command)
        results: list[Any] = await pipeline.execute(raise_on_error=False)
        return results
