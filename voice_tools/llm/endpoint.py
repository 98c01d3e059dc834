"""One request to a chat-completions endpoint."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

import httpx
from pydantic import Field, model_validator

from griot.config.env import BaseUrl, EnvSettings
from griot.notifications.http import network_errors
from griot.notifications.retry import SendError
from griot.voice_tools.llm.completion import Choice, Usage, answer, read_body

OPENROUTER = "https://openrouter.ai/api/v1"


class EndpointSettings(EnvSettings):
    api_key: str | None = Field(None, alias="OPENROUTER_API_KEY", pattern=r"^[!-~]+$")
    base_url: BaseUrl = Field(OPENROUTER, alias="OPENROUTER_BASE_URL")

    @model_validator(mode="after")
    def _has_key(self) -> Self:
        if self.base_url == OPENROUTER and not self.api_key:
            raise ValueError(
                "OPENROUTER_API_KEY: is required, unless OPENROUTER_BASE_URL is another endpoint"
            )
        return self

    @property
    def is_openrouter(self) -> bool:
        """A proxy in front of it counts, so that a request for privacy is not lost on the way."""
        has_its_key = (self.api_key or "").startswith("sk-or-")
        return has_its_key or "openrouter" in self.base_url or self.base_url.endswith("/api/v1")


class Completion(NamedTuple):
    choice: Choice
    id: str
    seconds: float


async def complete(
    settings: EndpointSettings,
    http: httpx.AsyncClient,
    request: Mapping[str, Any],
    seconds: float,
    on_bill: Callable[[Usage], None],
    *,
    may_be_empty: bool = False,
) -> Completion:
    """Raises SendError or Stop. A reply that is a failure may be billed too."""
    url, started = f"{settings.base_url}/chat/completions", time.monotonic()
    headers = {"Authorization": f"Bearer {settings.api_key}"} if settings.api_key else {}
    try:
        # Keep-alive bytes would defeat httpx's timeouts, which apply to each read.
        async with asyncio.timeout(seconds):
            with network_errors():
                response = await http.post(url, json=request, headers=headers, timeout=None)
    except TimeoutError:
        raise SendError(f"no reply within {seconds:g} s", "timeout") from None
    body = read_body(response)
    on_bill(body.bill)
    return Completion(answer(response, body, may_be_empty=may_be_empty), body.id, time.monotonic() - started)
