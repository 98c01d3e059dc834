"""The few requests that Griot makes of Twilio, and what its errors mean.

The SDK's REST client is slow to import, ignores its timeout when async, and drops `Retry-After`.
Its TwiML classes are imported at first use, since they are large and many deployments never answer Twilio.
"""

from collections.abc import Mapping
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal
from urllib.parse import quote, urlencode

from pydantic import BaseModel, Field
from twilio.request_validator import RequestValidator

from griot.config.env import BaseUrl, EnvSettings
from griot.notifications.http import ClientPool, network_errors, status_error
from griot.notifications.retry import SendError

LANE = "twilio"
_API = "https://api.twilio.com"
_CONTENT_API = "https://content.twilio.com"
_RETRY = "#rc=3&rp=all"
"""Ends a URL of ours, to make Twilio retry a 5xx reply, which by default it does not."""

_WORTH_A_NEW_MESSAGE = {"20429", "63018", "63010", "63012", "30001", "30003", "30008"}
_ADVICE = {
    "20003": "check TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN",
    "21609": "GRIOT_PUBLIC_URL must be public, with no underscore in its host",
    "21655": "check TWILIO_WHATSAPP_CONTENT_SID",
    "63007": "check TWILIO_WHATSAPP_FROM",
    "63015": "the recipient has not joined Twilio's sandbox",
    "63016": "outside WhatsApp's 24-hour window; set TWILIO_WHATSAPP_CONTENT_SID",
    "63038": "the account's daily message cap is reached",
    "63040": "WhatsApp rejected the template; griot doctor gives the reason",
    "63041": "WhatsApp paused the template; wait, or submit a new one",
    "63042": "WhatsApp disabled the template; submit a new one",
    "63049": "Meta withheld it as marketing; appeal the template's category, or submit a new one as UTILITY",
}


_SPOKEN = (
    *("ca-ES", "cy-GB", "da-DK", "de-DE", "en-US", "en-AU", "en-CA", "en-GB", "en-IN", "es-ES", "es-MX"),
    *("es-US", "fi-FI", "fr-FR", "fr-CA", "hi-IN", "is-IS", "it-IT", "ja-JP", "ko-KR", "nb-NO", "nl-NL"),
    *("pl-PL", "pt-PT", "pt-BR", "ro-RO", "ru-RU", "sv-SE", "tr-TR", "zh-CN", "zh-HK", "zh-TW"),
)
"""The locales that `<Say>` has a voice for. The first of each language stands in for its others."""


class Approval(BaseModel):
    """What WhatsApp made of a template."""

    status: str | None = None
    category: str | None = None
    rejection_reason: str | None = None


class TwilioSettings(EnvSettings):
    account_sid: str = Field(alias="TWILIO_ACCOUNT_SID", pattern=r"^\w+$")
    """The account, for all that uses Twilio."""
    auth_token: str = Field(alias="TWILIO_AUTH_TOKEN")
    """Its primary token, with which Twilio signs webhooks."""
    base_url: BaseUrl = Field(_API, alias="TWILIO_BASE_URL")
    """Twilio's address."""


def spoken_in(locale: str) -> str | None:
    """The `language` of a `<Say>`, which may fail on one that it lacks. None leaves the account's default."""
    same_language = [each for each in _SPOKEN if each.partition("-")[0] == locale.partition("-")[0]]
    return max(same_language, key=lambda each: each.lower() == locale.lower(), default=None)


def voice_twiml(sentence: str | None = None, locale: str = "") -> Any:
    """A `VoiceResponse`, which begins by saying the sentence if there is one."""
    from twilio.twiml.voice_response import VoiceResponse

    twiml = VoiceResponse()
    if sentence:
        twiml.say(sentence, language=spoken_in(locale))
    return twiml


def message_twiml(answer: str | None) -> Any:
    from twilio.twiml.messaging_response import MessagingResponse

    twiml = MessagingResponse()
    if answer:
        twiml.message(answer)
    return twiml


def receipt_error(status: str, code: str | None) -> SendError:
    """The failure that a status callback reports."""
    detail = " ".join(filter(None, [code, _ADVICE.get(code or "")]))
    return SendError(
        f"Twilio receipt: {status} {detail}", "refused", permanent=code not in _WORTH_A_NEW_MESSAGE
    )


class Twilio:
    def __init__(self, settings: TwilioSettings, http: ClientPool, public_url: str | None) -> None:
        self.public_url = public_url
        self._settings = settings
        self._http = http
        self._validator = RequestValidator(settings.auth_token)
        self._account = f"{settings.base_url}/2010-04-01/Accounts/{settings.account_sid}"

    async def create(
        self, what: Literal["Messages", "Calls"], callback_query: str, **form: str
    ) -> str | None:
        """Returns its SID."""
        if self.public_url:
            form["StatusCallback"] = f"{self.public_url}/webhooks/twilio/status?{callback_query}{_RETRY}"
        sid = (await self._request(f"{self._account}/{what}.json", form)).get("sid")
        return str(sid) if sid else None

    def webhook(self, name: str, *, retried: bool = True, **query: str) -> str:
        return f"{self.public_url}/webhooks/twilio/{name}?{urlencode(query)}{_RETRY if retried else ''}"

    async def dial(self, form: dict[str, Any]) -> str:
        """Returns the call's SID."""
        return str((await self._request(f"{self._account}/Calls.json", form)).get("sid") or "")

    async def update_call(self, sid: str, twiml: str) -> None:
        await self._request(f"{self._account}/Calls/{quote(sid, safe='')}.json", {"Twiml": twiml})

    async def calls_since(self, sender: str, to: str, since: datetime) -> list[str]:
        """Their SIDs."""
        page = await self._request(f"{self._account}/Calls.json?{urlencode({'From': sender, 'To': to})}")
        try:
            return [
                each["sid"] for each in page["calls"] if parsedate_to_datetime(each["date_created"]) >= since
            ]
        except (KeyError, TypeError, ValueError):
            raise SendError("Twilio's reply is not a list of calls", "server") from None

    async def status(self, sid: str) -> tuple[str, str | None]:
        """A message's or call's status and error code, for when its callback was lost."""
        found = await self._request(
            f"{self._account}/{'Calls' if sid.startswith('CA') else 'Messages'}/{sid}.json"
        )
        code = found.get("error_code")
        return str(found.get("status")), str(code) if code else None

    async def check(self) -> dict[str, Any]:
        """Returns the account."""
        return await self._request(f"{self._account}.json")

    async def approval(self, content_sid: str) -> Approval:
        # A stand-in or a proxy gets every request.
        host = _CONTENT_API if self._settings.base_url == _API else self._settings.base_url
        found = await self._request(f"{host}/v1/Content/{content_sid}/ApprovalRequests")
        return Approval.model_validate(found.get("whatsapp") or {})

    async def _request(self, url: str, form: dict[str, Any] | None = None) -> dict[str, Any]:
        auth = self._settings.account_sid, self._settings.auth_token
        with network_errors(), self._http.borrow() as client:
            response = await client.request("POST" if form else "GET", url, data=form, auth=auth)
        try:
            body = dict(response.json())
        except (ValueError, TypeError):
            raise status_error(response, "from Twilio, not JSON", permanent=False) from None
        if response.is_success:
            return body
        code = str(body.get("code"))
        permanent = False if code in _WORTH_A_NEW_MESSAGE else True if code == "63038" else None
        detail = f"Twilio {code}: {_ADVICE.get(code) or body.get('message')}"
        error = status_error(response, detail, permanent=permanent)
        if response.status_code == 503 and "StatusCallback" in (form or {}):
            # Twilio says that it did not handle the request. If it did after all, its callback will tell us.
            error.may_have_arrived = False
        raise error

    def signed(self, path_and_query: str, form: Mapping[str, str], signature: str) -> bool:
        """Twilio signs the URL it was given, which a proxy hides from us: rebuild it from the public one."""
        if not (self.public_url and signature.isascii()) or "bodySHA256" in path_and_query:
            return False
        return bool(self._validator.validate(self.public_url + path_and_query, form, signature))
