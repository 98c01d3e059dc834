"""Connecting to Redis: alone, behind Sentinel or as a cluster, with or without TLS."""

from typing import Any

from redis.asyncio import BlockingConnectionPool, Redis, RedisCluster, Sentinel
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from config.files import ConfigError
from config.settings import Storage

SOCKET_TIMEOUT_SECONDS = 2


def redis_url(storage: Storage) -> str:
    if storage.redis_tls_verify or not storage.url.startswith("rediss"):
        return storage.url
    return f"{storage.url}{'&' if '?' in storage.url else '?'}ssl_cert_reqs=none&ssl_check_hostname=false"


def connect(storage: Storage) -> Redis | RedisCluster:
    """A client that opens nothing until it is used, and leaves retrying to its caller."""
    url = redis_url(storage)
    scheme = url.partition("://")[0]
    options: dict[str, Any] = {
        "decode_responses": True,
        "protocol": 2,
        "socket_timeout": SOCKET_TIMEOUT_SECONDS,
        "socket_connect_timeout": 1,
        "retry": Retry(NoBackoff(), 0),
    }
    try:
        if scheme.endswith("+cluster"):
            return RedisCluster.from_url(url.replace("+cluster", "", 1), **options)
        if scheme.endswith("+sentinel"):
            # Private to pydocket, whose version is pinned: its client and ours must read the URL alike.
            from docket._redis_sentinel import parse_sentinel_url

            found = parse_sentinel_url(url)
            quick = options | {"socket_timeout": 0.5, "socket_connect_timeout": 0.5}
            sentinel = Sentinel(found.sentinels, sentinel_kwargs=quick | found.sentinel_kwargs)
            master: Redis = sentinel.master_for(
                found.service_name, db=found.db, **options | found.connection_kwargs
            )
            return master
        return Redis.from_pool(BlockingConnectionPool.from_url(url, max_connections=8, timeout=1, **options))
    except (ValueError, TypeError):
        raise ConfigError("REDIS_URL: has a host, port, database or option that cannot be read") from None
