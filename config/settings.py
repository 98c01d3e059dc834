"""The service's own settings. Each channel declares its own beside its sender."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, ValidationInfo

from griot.config.env import BaseUrl, Commas, EnvSettings, Lower, Secrets, Url, warn

MAX_TOKEN_SECONDS = 30 * 86400
_REDIS_SCHEMES = (
    "redis",
    "rediss",
    "unix",
    "redis+sentinel",
    "rediss+sentinel",
    "redis+cluster",
    "rediss+cluster",
)


def _redis_url(url: str) -> str:
    if url.partition("://")[0] not in _REDIS_SCHEMES:
        raise ValueError(f"should start with one of {', '.join(f'{scheme}://' for scheme in _REDIS_SCHEMES)}")
    return url


def _has_call_id(pattern: str) -> str:
    if "{call_id}" not in pattern:
        raise ValueError("should hold {call_id}, as in voice:call:{call_id}")
    return pattern


def _host(host: str) -> str:
    if host.count(":") == 1 or "/" in host:  # An IPv6 address has more colons.
        raise ValueError("should be an address alone, such as 0.0.0.0; give the port in PORT")
    return host


def _origin(typed: str, info: ValidationInfo) -> str:
    origin = typed.rstrip("/")
    if not re.fullmatch(r"\*|null|[a-z][a-z0-9+.-]*://[^/*\sA-Z]+", origin):
        warn(info, "has an entry that no browser will match; write it as https://app.example.com")
    return origin


class KeySettings(EnvSettings):
    """What keys are called, and how long they last."""

    key_prefix: str = Field("griot", pattern=r"^[\w.:-]{1,64}$")
    """The prefix of every Redis key."""
    retention_days: int = Field(30, ge=2, le=3650)
    """How long reports and calls are kept, at least 2."""
    context_hours: int = Field(48, ge=25, le=720)  # A call's events are deduplicated for at least a day.
    """How long a conversation's context is kept, at least 25."""
    pin_days: int = Field(30, ge=1, le=3650)
    """How long a conversation keeps its model."""
    stats_days: int = Field(400, ge=1, le=3650)
    """How long daily counts are kept."""


class Storage(KeySettings):
    url: Annotated[str, AfterValidator(_redis_url)] = Field(alias="REDIS_URL")
    """Where Redis is."""
    redis_tls_verify: bool = True
    """With `false`, a self-signed certificate is accepted."""
    redis_wait_replicas: int = Field(0, ge=0, le=5)
    """How many replicas must have a report before it is confirmed."""
    direct_cap: int = Field(3, ge=0, le=100)
    """How many bug reports a process may send without Redis in ten minutes. With 0 it sends nothing, not even
    distress."""
    context_key: Annotated[str, AfterValidator(_has_call_id)] | None = None
    """The Redis key where your backend keeps who is on a call, such as `voice:call:{call_id}`."""


class Settings(EnvSettings):
    port: int = Field(8000, alias="PORT", ge=0, le=65535)
    """The port to listen on."""
    host: Annotated[str, AfterValidator(_host)] = "0.0.0.0"
    """The address to listen on."""
    log_level: Annotated[Literal["info", "warning", "error"], Lower] = "info"
    """`info`, `warning` or `error`."""
    log_exceptions: bool = False
    """Logs each exception's message, which may hold a user's words."""
    public_url: BaseUrl | None = None
    """The HTTPS address at which providers reach Griot. Calls, receipts and links need it."""
    cors_origins: Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], Commas] = ()
    """The web origins that may file reports and ask about them."""
    heartbeat_url: Url | None = None
    """A URL that Griot fetches regularly, for as long as alerts are being delivered."""
    heartbeat_seconds: float = Field(60, ge=0.1, le=3600)
    """The time between heartbeats."""

    tool_secret: Secrets = ()
    """The secret with which Ultravox calls the tools."""
    api_key: Secrets = ()
    """Your backend's secret."""
    admin_key: Secrets = ()
    """The team's secret, for the console, the operator's routes and metrics."""
    safeguarding_key: Secrets = ()
    """A secret with the safeguarding role, for a script or a lead who cannot be sent a link."""
    signing_key: Secrets = ()
    """The secret that signs tokens, links and sessions, and makes pseudonyms. Share it with nobody."""
    report_token_seconds: int = Field(7 * 86400, ge=1, le=MAX_TOKEN_SECONDS)
    """How long an app's token lasts, at most 30 days."""
    link_hours: int = Field(72, ge=1, le=720)
    """How long an alert's link lasts."""

    ultravox_api_key: str | None = Field(None, alias="ULTRAVOX_API_KEY", pattern=r"^[!-~]+$")
    """The key that creates calls, fetches transcripts and deletes calls."""
    ultravox_base_url: BaseUrl = Field("https://api.ultravox.ai", alias="ULTRAVOX_BASE_URL")
    """Ultravox's address."""
    ultravox_webhook_secret: Secrets = Field((), alias="ULTRAVOX_WEBHOOK_SECRET")
    """The secret with which Ultravox signs its webhooks."""
    ultravox_webhook_window: int = Field(60, alias="ULTRAVOX_WEBHOOK_WINDOW_SECONDS", ge=1)
    """How far a webhook's timestamp may be from now."""
    ultravox_timeout: float = Field(8, alias="ULTRAVOX_TIMEOUT_SECONDS", gt=0, le=60)
    """How long to wait for a call to be created."""
