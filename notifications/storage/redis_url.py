"""Reading REDIS_URL as it was meant, or refusing it. No message quotes it, since it holds a password."""

import math
import re
from collections.abc import Iterator
from urllib.parse import parse_qsl, urlencode

from griot.config.files import ConfigError
from griot.config.settings import Storage

_SOCKET_TIMEOUT_SECONDS = 2
_FEWEST_CONNECTIONS = 3
_ENCODE = "percent-encode a password's # / ? [ ] and % as %23 %2F %3F %5B %5D and %25"
UNREADABLE = f"REDIS_URL: has a host, port, database or option that cannot be read. If need be, {_ENCODE}"

_PARTS = re.compile(
    r"(?P<scheme>[^:]*)://(?P<authority>[^/?#]*)(?P<path>[^?#]*)\??(?P<query>[^#]*)(?P<fragment>.*)",
    re.DOTALL,
)
_REPLY_OPTIONS = ("protocol", "legacy_responses", "decode_responses", "encoding", "encoding_errors")
"""A URL that other clients share may have these. They change the shape of replies, so ours stand."""
_ON, _OFF = ("true", "yes", "on", "1"), ("false", "no", "off", "0")


def client_url(storage: Storage) -> str:
    """REDIS_URL as redis-py takes it, with our timeouts unless it gives its own. Raises ConfigError."""
    parts, options = _read(storage)
    if _is_cut_short(parts):
        raise ConfigError(f"REDIS_URL: its password is cut short; {_ENCODE}")
    if not _has_sound_host(parts):
        raise ConfigError(UNREADABLE)

    for name in ("db", "socket_timeout", "socket_connect_timeout"):
        if re.fullmatch(r"-.*" if name == "db" else r"-.*|[0.]+", options.get(name, "")):
            raise ConfigError(f"REDIS_URL: its {name} option is too low")

    scheme = _scheme(parts["scheme"], options.pop("ssl", "").lower())
    defaults: dict[str, object] = {"socket_timeout": _SOCKET_TIMEOUT_SECONDS, "socket_connect_timeout": 1}
    if not scheme.startswith("rediss"):
        if any(name.startswith("ssl_") for name in options):
            raise ConfigError("REDIS_URL: has an ssl_ option but no TLS; start it with rediss, or drop that")
    elif not storage.redis_tls_verify:
        defaults |= {"ssl_cert_reqs": "none", "ssl_check_hostname": "false"}
    for name in _REPLY_OPTIONS:
        options.pop(name, None)
    if "ssl_cert_reqs" in options:  # Celery spells these CERT_REQUIRED and so on.
        options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("cert_")
    return f"{scheme}://{parts['authority']}{parts['path']}?{urlencode(defaults | options)}"


def doubts(storage: Storage) -> Iterator[str]:
    """What connects, but not as its author probably meant."""
    parts, options = _read(storage)
    if parts["scheme"] in ("redis", "rediss") and not re.fullmatch(r"/*\d*/*\s*", parts["path"]):
        yield "REDIS_URL has a path that is not a database's number, such as /0"
    if float(options.get("socket_timeout", math.inf)) < _SOCKET_TIMEOUT_SECONDS:
        yield f"REDIS_URL has a socket_timeout under {_SOCKET_TIMEOUT_SECONDS} s, which cuts off idle workers"
    if float(options.get("max_connections", math.inf)) < _FEWEST_CONNECTIONS:
        yield f"REDIS_URL has max_connections under {_FEWEST_CONNECTIONS}, so replies may wait for the worker"


def _read(storage: Storage) -> tuple[re.Match[str], dict[str, str]]:
    parts = _PARTS.fullmatch(storage.url)
    if not parts:
        raise ConfigError(UNREADABLE)
    return parts, dict(reversed(parse_qsl(parts["query"])))  # Of two with one name, redis-py takes the first.


def _is_cut_short(parts: re.Match[str]) -> bool:
    """Whether a / ? or # in the password would be taken for the end of the address."""
    is_socket_file = parts["scheme"] == "unix" and parts["authority"][-1:] in ("", "@")
    options = parts["query"].split("&")
    return (
        ("@" in parts["path"] and not is_socket_file)
        or any("@" in option.partition("=")[0] for option in options)
        or "@" in parts["fragment"]
        or ("password=" in options[-1] and bool(parts["fragment"]))
    )


def _has_sound_host(parts: re.Match[str]) -> bool:
    if parts["scheme"] == "unix":
        return bool(parts["path"]) or "path=" in parts["query"]
    hosts = parts["authority"].rpartition("@")[2].rstrip()
    return parts["scheme"].endswith("+sentinel") or not re.search(r"[\s,;<>${}]", hosts)


def _scheme(scheme: str, ssl: str) -> str:
    """Other clients ask for TLS with `?ssl=true`. redis-py goes by the scheme alone."""
    has_tls = scheme.startswith("rediss")
    if not ssl or ssl in (_ON if has_tls else _OFF):
        return scheme
    if ssl in _ON and scheme != "unix":
        return scheme.replace("redis", "rediss")
    raise ConfigError("REDIS_URL: its ssl option contradicts its scheme; drop it, and use rediss for TLS")
