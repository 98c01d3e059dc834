"""Ultravox's REST API, and the signature on its webhooks."""

import asyncio
import hmac
import json
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

import httpx

from griot.config.call_fields import REQUEST_ID
from griot.config.settings import Settings
from griot.config.text import cut, one_line
from griot.notifications.clock import now
from griot.notifications.http import network_errors, status_error
from griot.notifications.reports.report import as_text
from griot.notifications.retry import SendError, retry_after
from griot.voice_tools.conversations.agents import NotConfigured

MAX_PAGES = 200
_PATIENCE_SECONDS = 4
_REFUSALS = {
    400: "Ultravox refused the call's settings",
    401: "Ultravox refused ULTRAVOX_API_KEY",
    402: "the Ultravox account has no subscription or credit",
    403: "Ultravox refused ULTRAVOX_API_KEY",
}


class CallNotCreated(Exception):
    def __init__(
        self, status: int, cause: str, retry_after: float = 0, said: str = "", *, is_fault: bool = True
    ) -> None:
        super().__init__(f"{cause}. It said: {said}" if said else cause)
        self.cause = cause
        """Without Ultravox's own words, which may quote the user's details."""
        self.status = status
        """The HTTP status to give our own caller."""
        self.retry_after = retry_after
        self.is_fault = is_fault
        """If not, it is Griot that held the call back."""


def signed(
    body: bytes, timestamp: str, signatures: str, secrets: Sequence[str], window: int, at: datetime
) -> bool:
    """Whether a webhook is Ultravox's and fresh. A timestamp with no zone is UTC."""
    try:
        sent = datetime.fromisoformat(timestamp)
        if abs((at - sent.replace(tzinfo=sent.tzinfo or UTC)).total_seconds()) > window:
            return False
    except (ValueError, OverflowError):
        return False
    expected = [
        hmac.digest(secret.encode(), body + timestamp.encode(), "sha256").hex().encode() for secret in secrets
    ]
    given = [signature.strip().lower().encode() for signature in signatures.split(",")]
    return any(hmac.compare_digest(one, other) for one in expected for other in given)


class CallNotLive(Exception):
    """The call has not been joined, has ended, or does not exist."""


class Ultravox:
    def __init__(self, settings: Settings, http: httpx.AsyncClient) -> None:
        self.configured = settings.ultravox_api_key is not None
        self.sends_webhooks = bool(settings.ultravox_webhook_secret)
        self._settings = settings
        self._http = http

    async def create_call(
        self, body: dict[str, Any], request_id: str, prior_id: str | None = None
    ) -> dict[str, Any]:
        """There is no idempotency key, so a request is repeated only if it surely created nothing."""
        body = body | {"metadata": body["metadata"] | {REQUEST_ID: request_id}}
        start, params = now(), {"priorCallId": prior_id} if prior_id else None
        for attempt in range(3):
            try:
                async with asyncio.timeout(self._settings.ultravox_timeout):
                    response = await self._send(
                        "POST", "calls", json=body, params=params, timeout=httpx.Timeout(None, connect=2)
                    )
            except (httpx.ConnectError, httpx.ConnectTimeout):
                refusal = CallNotCreated(502, "Ultravox cannot be reached")
            except (httpx.HTTPError, TimeoutError):
                return await self._recover(request_id, CallNotCreated(504, "Ultravox did not answer in time"))
            else:
                status = response.status_code
                if response.is_success and (call := _object(response)).get("callId"):
                    return call
                said = self._said(response)
                failed = CallNotCreated(
                    502, _REFUSALS.get(status, f"Ultravox answered HTTP {status}"), said=said
                )
                if status not in (429, 503):
                    if 300 <= status < 500:
                        raise failed
                    return await self._recover(request_id, failed)
                asked = retry_after(response.headers.get("retry-after"))
                refusal = CallNotCreated(
                    status, "Ultravox has no room for another call just now", asked or 1, said
                )
            wait = refusal.retry_after or 0.25
            if attempt == 2 or (now() - start).total_seconds() + wait > _PATIENCE_SECONDS:
                break
            await asyncio.sleep(wait)
        raise refusal

    async def calls_with(self, key: str, value: str) -> AsyncIterator[dict[str, Any]]:
        """The calls whose metadata has this value. Checked again here, since callers act on what is found."""
        async for call in self.pages("calls", {f"metadata.{key}": value}):
            if (
                isinstance(metadata := call.get("metadata"), dict)
                and metadata.get(key) == value
                and call.get("callId")
            ):
                yield call

    async def messages(self, call_id: str) -> list[dict[str, Any]]:
        """The default mode would give the final stage only."""
        return [
            each
            async for each in self.pages(f"calls/{quote(call_id, safe='')}/messages", {"mode": "in_call"})
        ]

    async def call(self, call_id: str) -> dict[str, Any]:
        return await self._get(f"calls/{quote(call_id, safe='')}")

    async def call_summary(self, call_id: str) -> str | None:
        call = await self.call(call_id)
        return as_text(call.get("summary") or call.get("shortSummary")) or None

    async def places(self) -> tuple[int, int]:
        """How many calls the account may have at once, or 0 for any number, and how many it has."""
        account = await self._get("accounts/me")
        allowed, active = (account.get(name) for name in ("allowedConcurrentCalls", "activeCalls"))
        return max(allowed, 0) if isinstance(allowed, int) else 0, active if isinstance(active, int) else 0

    async def find_call(self, request_id: str) -> dict[str, Any] | None:
        """The call that `create_call` made for this request id."""
        return await anext(self.calls_with(REQUEST_ID, request_id), None)

    async def delete_call(self, call_id: str) -> None:
        with network_errors():
            response = await self._send("DELETE", f"calls/{quote(call_id, safe='')}")
        if not response.is_success and response.status_code != 404:
            raise status_error(response, "from Ultravox")

    async def send_into_call(self, call_id: str, message: dict[str, str]) -> None:
        """Raises CallNotLive or SendError."""
        with network_errors():
            path = f"calls/{quote(call_id, safe='')}/send_data_message"
            response = await self._send("POST", path, json=message, timeout=5)
        if response.status_code in (404, 422):
            raise CallNotLive
        if not response.is_success:
            error = status_error(response, f"from Ultravox: {self._said(response)}")
            error.may_have_arrived &= response.status_code != 503  # That one says that it had no room.
            raise error

    async def change(self, method: str, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """Create, update or delete a tool, an agent or a webhook."""
        with network_errors():
            response = await self._send(method, path, json=body)
        if not response.is_success:
            raise status_error(response, f"from Ultravox: {self._said(response)}")
        return _object(response)

    async def check(self) -> None:
        await self._page("calls", {"pageSize": "1"})

    async def _recover(self, request_id: str, failure: CallNotCreated) -> dict[str, Any]:
        """The call may exist although its reply was lost: look for it rather than create another."""
        with suppress(TimeoutError):
            async with asyncio.timeout(3):
                for pause in (0, 0.5, 1):
                    await asyncio.sleep(pause)
                    with suppress(SendError):
                        if call := await self.find_call(request_id):
                            return call
        raise failure

    async def pages(self, path: str, params: dict[str, str] | None = None) -> AsyncIterator[dict[str, Any]]:
        params = (params or {}) | {"pageSize": "100"}
        for _ in range(MAX_PAGES):
            page = await self._page(path, params)
            for result in page["results"]:
                if isinstance(result, dict):
                    yield result
            # Only the cursor is taken from `next`: our key goes to no host but the configured one.
            cursor = httpx.URL(str(page.get("next") or "")).params.get("cursor")
            if not cursor or cursor == params.get("cursor"):
                return
            params["cursor"] = cursor
        raise SendError(f"Ultravox gave more than {MAX_PAGES} pages", "refused", permanent=True)

    async def _page(self, path: str, params: dict[str, str]) -> dict[str, Any]:
        if not isinstance((page := await self._get(path, params)).get("results"), list):
            raise SendError("Ultravox's reply is not a page of results", "server")
        return page

    async def _get(self, path: str, params: dict[str, str] | None = None) -> dict[str, Any]:
        with network_errors():
            response = await self._send("GET", path, params=params)
        if not response.is_success:
            raise status_error(response, "from Ultravox")
        return _object(response)

    def _said(self, response: httpx.Response) -> str:
        """Its explanation, on one line, without any secret of ours that it quotes."""
        body, settings = _object(response), self._settings
        text = (
            str(body.get("detail") or json.dumps(body, ensure_ascii=False)) if body else response.text[:2000]
        )
        for secret in (*settings.tool_secret, *settings.ultravox_webhook_secret, settings.ultravox_api_key):
            text = text.replace(str(secret), "<secret>")
        return cut(one_line(text), 300)

    async def _send(self, method: str, path: str, **request: Any) -> httpx.Response:
        if not (key := self._settings.ultravox_api_key):
            raise NotConfigured("ULTRAVOX_API_KEY is not set")
        url = f"{self._settings.ultravox_base_url}/api/{path}"
        return await self._http.request(method, url, headers={"X-API-Key": key}, **request)


def _object(response: httpx.Response) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(body := response.json(), dict):
            return body
    return {}
