"""The SMTP client: its TLS modes, its errors, and a few connections that are reused during a burst."""

import asyncio
import re
import ssl
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from typing import Annotated, Literal, Self

import aiosmtplib
from pydantic import AfterValidator, Field, model_validator

from griot.config.env import EnvSettings, Lower
from griot.notifications.channels.semaphore import PrioritySemaphore
from griot.notifications.retry import SendError

LANE = "smtp"

_PORTS = {"starttls": 587, "tls": 465, "none": 25}
_IDLE_SECONDS = 2
_SIGN_IN_SECONDS = 20
_WAIT_SECONDS = 4  # With one slow step of 15 s, still within an attempt's time.
_DOMAIN = re.compile(r"([a-z0-9]([a-z0-9-]*[a-z0-9])?\.)+[a-z][a-z0-9-]*[a-z0-9]", re.IGNORECASE)
# A spent quota or a full mailbox gets a 5xx, and passes all the same. Gmail's daily quota is 5.4.5.
_LIMIT_THAT_PASSES = re.compile(
    r"\b5\.(4\.5|2\.2)\b|quota ?exceeded|over quota|(rate|daily|hourly|sending) (limit|quota)", re.IGNORECASE
)


def _host(host: str) -> str:
    if host.count(":") == 1:  # An IPv6 address has more.
        raise ValueError("should have no port; give that in SMTP_PORT")
    return host


class SmtpSettings(EnvSettings):
    host: Annotated[str, AfterValidator(_host)] = Field(alias="SMTP_HOST", pattern=r"^[\w.:-]+$")
    """The mail server. `SSL_CERT_FILE` names a private authority for its certificate."""
    port: int | None = Field(None, alias="SMTP_PORT", ge=1, le=65535)
    """587, 465 or 25 by default, according to `SMTP_SECURITY`."""
    security: Annotated[Literal["starttls", "tls", "none"] | None, Lower] = Field(None, alias="SMTP_SECURITY")
    """`starttls`, which is the default, `tls` or `none`."""
    username: str | None = Field(None, alias="SMTP_USERNAME")
    """The account at that server."""
    password: str | None = Field(None, alias="SMTP_PASSWORD")
    """Its password."""
    max_connections: int = Field(3, alias="SMTP_MAX_CONNECTIONS", ge=1, le=100)
    """For each process. Office 365 allows a mailbox three in all."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("SMTP_USERNAME and SMTP_PASSWORD: set both or neither")
        return self


class SmtpClient:
    def __init__(self, settings: SmtpSettings) -> None:
        self._settings = settings
        self._security = settings.security or ("tls" if settings.port == _PORTS["tls"] else "starttls")
        self._tls = None if self._security == "none" else ssl.create_default_context()
        self._idle: dict[aiosmtplib.SMTP, asyncio.TimerHandle] = {}
        self._quitting: set[asyncio.Task[None]] = set()
        self._connections = PrioritySemaphore(settings.max_connections)
        self.jobs = PrioritySemaphore(settings.max_connections)
        """A job waits here before its attempt starts, so that the wait costs the attempt nothing."""

    async def send(self, sender: str, recipient: str, message: bytes, *, urgent: bool) -> None:
        async with AsyncExitStack() as stack:
            try:
                await stack.enter_async_context(self._connections.take(urgent=urgent, seconds=_WAIT_SECONDS))
            except TimeoutError:
                raise SendError("SMTP: all of SMTP_MAX_CONNECTIONS are busy", "rate_limited") from None
            with _classified():
                await self._send(sender, recipient, message)

    async def sign_in(self, sender: str) -> None:
        with _classified():
            async with asyncio.timeout(_SIGN_IN_SECONDS):  # aiosmtplib's own timeout is for each step.
                await _quit(await self._connect(sender))

    async def aclose(self) -> None:
        for client in list(self._idle):
            self._retire(client)
        await asyncio.gather(*self._quitting)

    async def _send(self, sender: str, recipient: str, message: bytes) -> None:
        if self._idle:
            client, timer = self._idle.popitem()
            timer.cancel()
            # Servers drop idle connections, and cap the messages on each.
            with suppress(aiosmtplib.SMTPServerDisconnected, aiosmtplib.SMTPSenderRefused):
                await self._send_on(client, sender, recipient, message)
                return
        await self._send_on(await self._connect(sender), sender, recipient, message)

    async def _connect(self, sender: str) -> aiosmtplib.SMTP:
        if self._quitting:  # The server still counts them.
            await asyncio.wait(self._quitting)
        settings = self._settings
        client = aiosmtplib.SMTP(
            hostname=settings.host,
            port=settings.port or _PORTS[self._security],
            username=settings.username,
            password=settings.password,
            # Both flags, always: left unset, a server without STARTTLS would get the password in clear.
            use_tls=self._security == "tls",
            start_tls=self._security == "starttls",
            tls_context=self._tls,
            local_hostname=_greeting(sender),
            timeout=15,
        )
        with _closed_on_failure(client):
            await client.connect()
        return client

    async def _send_on(self, client: aiosmtplib.SMTP, sender: str, recipient: str, message: bytes) -> None:
        with _closed_on_failure(client):
            await client.sendmail(sender, [recipient], message)
        self._idle[client] = asyncio.get_running_loop().call_later(_IDLE_SECONDS, self._retire, client)

    def _retire(self, client: aiosmtplib.SMTP) -> None:
        self._idle.pop(client).cancel()
        task = asyncio.create_task(_quit(client))
        self._quitting.add(task)
        task.add_done_callback(self._quitting.discard)


def _greeting(sender: str) -> str:
    """Strict relays refuse a bare host name, such as a container's. An address literal always passes."""
    domain = sender.rpartition("@")[2]
    return domain if _DOMAIN.fullmatch(domain) else "[127.0.0.1]"


async def _quit(client: aiosmtplib.SMTP) -> None:
    with suppress(aiosmtplib.SMTPException, OSError), _closed_on_failure(client):
        await client.quit(timeout=1)


@contextmanager
def _closed_on_failure(client: aiosmtplib.SMTP) -> Iterator[None]:
    try:
        yield
    except BaseException:
        client.close()
        raise


@contextmanager
def _classified() -> Iterator[None]:
    try:
        yield
    except (aiosmtplib.SMTPException, OSError, ValueError) as caught:
        error = caught.recipients[0] if isinstance(caught, aiosmtplib.SMTPRecipientsRefused) else caught
        if isinstance(error, aiosmtplib.SMTPResponseException):
            raise _refusal(error) from None
        if isinstance(error, TimeoutError):
            connected = not isinstance(error, aiosmtplib.SMTPConnectTimeoutError)
            raise SendError(
                f"SMTP: {str(error) or 'no answer in time'}", "timeout", may_have_arrived=connected
            ) from None
        misconfigured = "CERTIFICATE_VERIFY_FAILED" in str(error) or "WRONG_VERSION_NUMBER" in str(error)
        if isinstance(error, OSError) and not misconfigured:
            raise SendError(f"SMTP: {error}", "network") from None
        hint = "" if "CERTIFICATE" in str(error) else " (does SMTP_SECURITY suit this server?)"
        raise SendError(f"SMTP: {error}{hint}", "setup", permanent=True) from None


def _refusal(error: aiosmtplib.SMTPResponseException) -> SendError:
    """Go by the reply, not the exception's class: 4xx is temporary, and 5xx permanent unless a limit."""
    text = f"SMTP {error.code} {error.message}"
    if error.code == 432 and "concurrent" in error.message.lower():
        return SendError(f"lower SMTP_MAX_CONNECTIONS: {text}", "rate_limited")
    if _LIMIT_THAT_PASSES.search(error.message):
        return SendError(text, "rate_limited")
    signing_in = isinstance(error, aiosmtplib.SMTPAuthenticationError)
    return SendError(text, "setup" if signing_in else "refused", permanent=error.code >= 500)
