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
    retention_days: int = Field(30, ge=2, le=3650)
    context_hours: int = Field(48, ge=25, le=720)  # A call's events are deduplicated for at least a day.
    pin_days: int = Field(30, ge=1, le=3650)
    stats_days: int = Field(400, ge=1, le=3650)


class Storage(KeySettings):
    url: Annotated[str, AfterValidator(_redis_url)] = Field(alias="REDIS_URL")
    redis_tls_verify: bool = True
    redis_wait_replicas: int = Field(0, ge=0, le=5)
    direct_cap: int = Field(3, ge=0, le=100)
    context_key: Annotated[str, AfterValidator(_has_call_id)] | None = None


class Settings(EnvSettings):
    port: int = Field(8000, alias="PORT", ge=0, le=65535)
    host: Annotated[str, AfterValidator(_host)] = "0.0.0.0"
    log_level: Annotated[Literal["info", "warning", "error"], Lower] = "info"
    log_exceptions: bool = False
    public_url: BaseUrl | None = None
    cors_origins: Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], Commas] = ()
    heartbeat_url: Url | None = None
    heartbeat_seconds: float = Field(60, ge=0.1, le=3600)

    tool_secret: Secrets = ()
    api_key: Secrets = ()
    admin_key: Secrets = ()
    safeguarding_key: Secrets = ()
    signing_key: Secrets = ()
    report_token_seconds: int = Field(7 * 86400, ge=1, le=MAX_TOKEN_SECONDS)
    link_hours: int = Field(72, ge=1, le=720)

    ultravox_api_key: str | None = Field(None, alias="ULTRAVOX_API_KEY", pattern=r"^[!-~]+$")
    ultravox_base_url: BaseUrl = Field("https://api.ultravox.ai", alias="ULTRAVOX_BASE_URL")
    ultravox_webhook_secret: Secrets = Field((), alias="ULTRAVOX_WEBHOOK_SECRET")
    ultravox_webhook_window: int = Field(60, alias="ULTRAVOX_WEBHOOK_WINDOW_SECONDS", ge=1)
    ultravox_timeout: float = Field(8, alias="ULTRAVOX_TIMEOUT_SECONDS", gt=0, le=60)
