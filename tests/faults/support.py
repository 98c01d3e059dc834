"""What the fault tests observe, and the shapes of Redis that they run on."""

import asyncio
import json
import re
from collections import Counter
from contextlib import suppress
from email import message_from_bytes, policy
from functools import cache

import httpx
from redis import Redis, RedisError

from griot.app.sandbox.redis import free_port
from tests.harness import edited_profile, eventually

PATIENCE = 60


def ask(server, *command):
    with Redis("127.0.0.1", server.port, decode_responses=True, protocol=2) as client:
        return client.execute_command(*command)


def every_ping(folder, edits=None):
    """The setting for a profile without flood control, in which every report is owed a WhatsApp message."""
    edits = {"oncall.flood.pings": 0, "oncall.retry": {"first": 0.5, "longest": 1}} | (edits or {})
    return {"GRIOT_PROFILE": str(edited_profile(folder / "profile", edits))}


@cache
def _reference(raw):
    return re.match(r"\[(\w+)\]", message_from_bytes(raw, policy=policy.default)["Subject"])[1]


def emailed(sandbox):
    return Counter(_reference(mail.raw) for mail in sandbox.mail.mails)


def pinged(sandbox):
    return Counter(
        re.search(r"delivery=([^_]+)_", each.form["StatusCallback"])[1] for each in sandbox.twilio.sent
    )


async def arrival(sandbox, *ids):
    await eventually(lambda: set(ids) <= emailed(sandbox).keys() & pinged(sandbox).keys(), PATIENCE)


def events(process):
    """The log's events. A line that is not JSON, such as a traceback, fails the test."""
    return [json.loads(line)["event"] for line in process.log.read_text().splitlines()]


async def probe(client, path):
    with suppress(httpx.TransportError):
        return (await client.request("GET", path)).status_code


async def ready(client):
    async def takes_writes():
        return await probe(client, "/readyz") == 200

    await eventually(takes_writes, PATIENCE)


async def stored(client, id):
    async def found():
        response = await client.lead("GET", f"/api/reports/{id}")
        return response.is_success and response.json()

    return await eventually(found, PATIENCE)


async def exit_status(process, seconds=PATIENCE):
    return await asyncio.to_thread(process.process.wait, seconds)


async def replica_of(master, new_redis):
    ask(master, "CONFIG", "SET", "repl-diskless-sync-delay", 0)
    replica = new_redis("--replicaof", "127.0.0.1", str(master.port))
    await replicating(master)
    return replica


async def replicating(master):
    def copies_a_write():
        with Redis("127.0.0.1", master.port) as client:
            client.publish("probe", "")
            return client.wait(1, 50)

    await eventually(copies_a_write, PATIENCE)


async def sentinels(master, new_sentinel):
    """The URL of three sentinels, once each knows the others and the replica."""
    config = (
        f"sentinel monitor main 127.0.0.1 {master.port} 2\n"
        "sentinel down-after-milliseconds main 1500\n"
        "sentinel failover-timeout main 3000\n"
    )
    watchers = [new_sentinel(config) for _ in range(3)]

    def acquainted():
        known = [
            ask(each, "SENTINEL", kind, "main") for each in watchers for kind in ("SENTINELS", "REPLICAS")
        ]
        return list(map(len, known)) == [2, 1] * 3

    await eventually(acquainted, PATIENCE)
    return f"redis+sentinel://{','.join(f'127.0.0.1:{each.port}' for each in watchers)}/main"


def cluster_node(new_redis, peer=None):
    bus = free_port()
    node = new_redis(
        "--cluster-enabled", "yes", "--cluster-port", str(bus), "--repl-diskless-sync-delay", "0"
    )
    node.bus = bus
    if peer:
        ask(node, "CLUSTER", "MEET", "127.0.0.1", peer.port, peer.bus)
    return node


async def cluster(new_redis):
    """Three masters that share the slots evenly."""
    first = cluster_node(new_redis)
    nodes = [first, cluster_node(new_redis, first), cluster_node(new_redis, first)]
    for n, node in enumerate(nodes):
        ask(node, "CLUSTER", "ADDSLOTS", *range(n * 16384 // 3, (n + 1) * 16384 // 3))
    await eventually(
        lambda: all("cluster_state:ok" in ask(each, "CLUSTER", "INFO") for each in nodes), PATIENCE
    )
    return nodes


async def cluster_replica_of(master, new_redis):
    replica = cluster_node(new_redis, master)

    def follows():
        with suppress(RedisError):  # Until it has met the master.
            return ask(replica, "CLUSTER", "REPLICATE", ask(master, "CLUSTER", "MYID"))

    await eventually(follows, PATIENCE)
    await replicating(master)
    return replica
