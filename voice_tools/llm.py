"""Asking a model at a chat-completions endpoint, whose reply may be a failure even under HTTP 200."""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Self

import httpx
from pydantic import AliasPath, BaseModel, Field, ValidationError, model_validator

from griot.config.env import BaseUrl, EnvSettings
from griot.config.text import clean
from griot.notifications.http import network_errors, status_error
from griot.notifications.reports.report import AnyText, as_text
from griot.notifications.retry import SendError, retry_after

OPENROUTER = "https://openrouter.ai/api/v1"
_FATAL = {
    401: "The endpoint refused the key (401). Check OPENROUTER_API_KEY.",
    402: "The account or its key is out of credit (402). Add credit, then run again.",
}
_IN_FLIGHT_BUDGET = "openrouter_in_flight_budget"
"""A 402 with this source passes once the account's other requests have ended."""


class EndpointSettings(EnvSettings):
    api_key: str | None = Field(None, alias="OPENROUTER_API_KEY", pattern=r"^[!-~]+$")
    """The key for analysis and evals."""
    base_url: BaseUrl = Field(OPENROUTER, alias="OPENROUTER_BASE_URL")
    """OpenRouter's address, or that of any compatible endpoint."""

    @model_validator(mode="after")
    def _has_key(self) -> Self:
        if self.base_url == OPENROUTER and not self.api_key:
            raise ValueError(
                "OPENROUTER_API_KEY: is required, unless OPENROUTER_BASE_URL is another endpoint"
            )
        return self

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.api_key}"} if self.api_key else {}

    @property
    def is_openrouter(self) -> bool:
        """A proxy in front of it counts, so that a request for privacy is not lost on the way."""
        has_its_key = (self.api_key or "").startswith("sk-or-")
        return has_its_key or "openrouter" in self.base_url or self.base_url.endswith("/api/v1")


class Stop(Exception):
    """No further request should be made. The message says why."""


class Refusal(SendError):
    """The model, or its provider's filter, would not deal with what was said."""


class Usage(BaseModel, frozen=True):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    reasoning_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = None
    """In dollars. None when the endpoint did not say."""

    @classmethod
    def total(cls, usages: Iterable["Usage"]) -> Self:
        sums: dict[str, Any] = {}
        for usage in usages:
            for name, value in usage.model_dump(exclude_none=True).items():
                sums[name] = sums.get(name, 0) + value
        return cls(**sums)


class _Error(BaseModel):
    code: int | str | None = None
    http_status: int | None = None
    message: AnyText = ""
    retryable: bool | None = Field(None, validation_alias=AliasPath("availability", "retryable"))
    retry_after: AnyText = Field("", validation_alias=AliasPath("availability", "retry_after"))
    limit_source: AnyText = Field("", validation_alias=AliasPath("metadata", "limit_source"))


class _Function(BaseModel):
    name: AnyText = ""
    arguments: AnyText = ""


class RequestedTool(BaseModel, extra="allow"):
    id: AnyText = ""
    type: str = "function"
    function: _Function


class ModelMessage(BaseModel, extra="allow"):
    content: str | list[dict[str, Any]] | None = None
    refusal: AnyText = ""
    tool_calls: list[RequestedTool] | None = None

    @property
    def text(self) -> str:
        if not isinstance(self.content, list):
            return clean(self.content or self.refusal)
        return "\n".join(as_text(part.get("text")) for part in self.content if part.get("type") == "text")

    def for_history(self) -> dict[str, Any]:
        """As it was received. Providers sign their reasoning, each in fields of its own."""
        message = self.model_dump(exclude={"refusal", "tool_calls"}, exclude_none=True)
        calls = {"tool_calls": [call.model_dump() for call in self.tool_calls]} if self.tool_calls else {}
        return message | calls | {"role": "assistant", "content": self.content or self.text or None}


class CompletionChoice(BaseModel):
    message: ModelMessage = Field(default_factory=ModelMessage)
    finish_reason: str | None = None
    error: _Error | str | None = None


class _Usage(BaseModel, allow_inf_nan=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    reasoning_tokens: int | None = Field(
        None, validation_alias=AliasPath("completion_tokens_details", "reasoning_tokens")
    )
    cached_tokens: int | None = Field(
        None, validation_alias=AliasPath("prompt_tokens_details", "cached_tokens")
    )
    cost: float | None = None
    upstream: float | None = Field(
        None, validation_alias=AliasPath("cost_details", "upstream_inference_cost")
    )
    is_byok: bool | None = None

    @property
    def spent(self) -> float | None:
        """On the user's own provider key, `cost` is only OpenRouter's fee, and the provider bills apart."""
        if self.is_byok:
            return (self.cost or None) if self.upstream is None else (self.cost or 0) + self.upstream
        return self.upstream if self.upstream and not self.cost else self.cost


class Body(BaseModel):
    id: AnyText = ""
    choices: list[CompletionChoice] | None = None
    error: _Error | str | None = None
    usage: _Usage | None = None

    @property
    def bill(self) -> Usage:
        usage = self.usage or _Usage()
        return Usage.model_validate(usage.model_dump(exclude_none=True) | {"cost": usage.spent})


class Completion(NamedTuple):
    choice: CompletionChoice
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
    try:
        # Keep-alive bytes would defeat httpx's timeouts, which apply to each read.
        async with asyncio.timeout(seconds):
            with network_errors():
                response = await http.post(url, json=request, headers=settings.headers, timeout=None)
    except TimeoutError:
        raise SendError(f"no reply within {seconds:g} s", "timeout") from None
    body = read_body(response)
    on_bill(body.bill)
    return Completion(answer(response, body, may_be_empty=may_be_empty), body.id, time.monotonic() - started)


def read_body(response: httpx.Response) -> Body:
    try:
        return Body.model_validate_json(response.content)
    except ValidationError:
        return Body(error="the body is not a chat completion")


def answer(response: httpx.Response, body: Body, *, may_be_empty: bool) -> CompletionChoice:
    """Raises Stop, or a SendError that says whether to try again."""
    choice = body.choices[0] if body.choices else CompletionChoice()
    if (error := body.error or choice.error) or not response.is_success:
        raise _failure(response, error if isinstance(error, _Error) else _Error(message=error or ""))
    if choice.finish_reason == "error":
        raise SendError("the provider failed in the middle of the reply", "server")
    if choice.finish_reason == "content_filter":
        raise Refusal("the provider's content filter stopped the reply", "refused", permanent=True)
    if choice.message.text or choice.message.tool_calls or (may_be_empty and choice.finish_reason == "stop"):
        return choice
    if choice.finish_reason == "length":
        raise SendError("reasoning used all of max_tokens, leaving no reply", "refused", permanent=True)
    raise SendError("the reply is empty", "server")


def _failure(response: httpx.Response, error: _Error) -> Exception:
    status = response.status_code
    if response.is_success:
        code = str(error.code or error.http_status)
        status = int(code) if code.isdecimal() else 502
    wait = max(retry_after(response.headers.get("retry-after")), retry_after(error.retry_after))
    if status == 402 and error.limit_source == _IN_FLIGHT_BUDGET:
        message = "HTTP 402: requests in flight have reserved the account's credit"
        return SendError(message, "rate_limited", retry_after=wait, status=status)
    if status in _FATAL:
        return Stop(_FATAL[status])
    permanent = status < 500 and status not in (408, 429)
    if error.retryable is not None:
        permanent = not error.retryable
    inside = f"with an error inside ({error.code or 'no code'}): " if response.is_success else ""
    failure = status_error(response, inside + error.message, permanent=permanent)
    failure.retry_after = wait
    return failure
