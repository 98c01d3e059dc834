"""Whether SMTP, Twilio and Ultravox accept our settings, and have the template, voices and models we use."""

from collections.abc import AsyncIterator, Awaitable
from typing import Any

from pydantic import ValidationError

from griot.app.diagnosis import Diagnosis
from griot.app.service import Service
from griot.config.pool import Pool
from griot.notifications.channels.twilio import Twilio
from griot.notifications.channels.whatsapp import WhatsApp
from griot.notifications.retry import SendError
from griot.voice_tools.ultravox.client import Ultravox
from griot.voice_tools.ultravox.sync import UNHEALTHY

_SMTP_FIX = "check SMTP_HOST, SMTP_PORT, SMTP_SECURITY, SMTP_USERNAME and SMTP_PASSWORD"
_TEMPLATE = "WhatsApp template"
_SUBMIT = "submit what griot profile whatsapp-template prints, in the category UTILITY"
_UNUSABLE = ("unsubmitted", "rejected", "paused", "disabled")
_MAX_LISTED = 12


async def _credentials(subject: str, check: Awaitable[object], fix: str) -> Diagnosis:
    try:
        await check
    except SendError as error:
        return Diagnosis("FAIL", subject, str(error).removeprefix(f"{subject}: "), fix)
    return Diagnosis("ok", subject, "accepts our settings")


async def check_smtp(service: Service) -> AsyncIterator[Diagnosis]:
    contacts = (each for each in service.notifier.destinations.values() if each.lane == "smtp")
    if contact := next(contacts, None):
        yield await _credentials("SMTP", contact.check(service.clients), _SMTP_FIX)


async def check_twilio(service: Service) -> AsyncIterator[Diagnosis]:
    if not (twilio := service.twilio):
        return
    try:
        account = await twilio.check()
    except SendError as error:
        yield Diagnosis("FAIL", "Twilio", str(error), "check TWILIO_ACCOUNT_SID and TWILIO_AUTH_TOKEN")
        return
    yield _twilio_account(service, account)
    contacts = (each for each in service.notifier.destinations.values() if isinstance(each, WhatsApp))
    if (contact := next(contacts, None)) and contact.content_sid:
        yield await _template(twilio, contact.content_sid)


def _twilio_account(service: Service, account: dict[str, Any]) -> Diagnosis:
    if (status := str(account.get("status")).lower()) in ("suspended", "closed"):
        return Diagnosis("FAIL", "Twilio", f"the account is {status}", "see Twilio's console")
    if str(account.get("type")).lower() == "trial" and service.ultravox.configured:
        detail = "this is a trial account, which cannot connect a telephone call to an agent"
        profile, dials = service.profile, service.dialler and service.dialler.settings.is_on
        has_line = (
            dials
            or "transfer_call" in profile.tools
            or any(each.before_call for each in profile.agents.values())
        )
        return Diagnosis("FAIL" if has_line else "warn", "Twilio", detail, "upgrade it in Twilio's console")
    return Diagnosis("ok", "Twilio", "accepts our settings")


async def _template(twilio: Twilio, content_sid: str) -> Diagnosis:
    try:
        approval = await twilio.approval(content_sid)
    except ValidationError:
        return Diagnosis("warn", _TEMPLATE, "cannot be checked: Twilio's reply has an unknown form")
    except SendError as error:
        if str(error).startswith("HTTP 404") and error.permanent:
            detail = "this account has no such template, or has not submitted it"
            return Diagnosis("FAIL", _TEMPLATE, detail, f"check TWILIO_WHATSAPP_CONTENT_SID, or {_SUBMIT}")
        return Diagnosis("warn", _TEMPLATE, f"cannot be checked: {error}")

    status, category = (approval.status or "unsubmitted").lower(), (approval.category or "").upper()
    if status in _UNUSABLE:
        reason = f" ({approval.rejection_reason})" if approval.rejection_reason else ""
        return Diagnosis("FAIL", _TEMPLATE, f"is {status}{reason}, so alerts will not arrive", _SUBMIT)
    if category == "MARKETING":
        detail = f"is {status} as marketing, which Meta rations, and withholds from US numbers (error 63049)"
        return Diagnosis("warn", _TEMPLATE, detail, f"appeal its category at Meta, or {_SUBMIT}")
    if status != "approved":
        detail = f"is {status}, and alerts may not arrive until it is approved"
        return Diagnosis("warn", _TEMPLATE, detail, "allow a day, then run this again")
    return Diagnosis("ok", _TEMPLATE, f"approved as {category}" if category else "approved")


async def check_ultravox(service: Service) -> AsyncIterator[Diagnosis]:
    ultravox = service.ultravox
    if not ultravox.configured:
        return
    key = await _credentials("Ultravox", ultravox.check(), "check ULTRAVOX_API_KEY")
    yield key
    if key.level != "ok":
        return
    try:
        models = {each.get("name") async for each in ultravox.pages("models")}
        voices = [each async for each in ultravox.pages("voices")]
        for agent, pool in service.pools.of_mode("voice").items():
            yield _voice_models(agent, pool, models)
            yield await _voice(ultravox, agent, service.profile.call_fields(agent), voices)
        async for hook in ultravox.pages("webhooks"):
            if hook.get("status") == "unhealthy" and str(hook.get("url")).startswith(
                f"{service.settings.public_url}/"
            ):
                fix = "check that GRIOT_PUBLIC_URL is reachable, then run griot ultravox sync"
                yield Diagnosis("warn", "Ultravox", UNHEALTHY, fix)
    except SendError as error:
        yield Diagnosis("warn", "Ultravox", f"its voices, models and webhooks could not be listed: {error}")


def _voice_models(agent: str, pool: Pool, models: set[Any]) -> Diagnosis:
    subject = f"{agent} models"
    if unlisted := [model for model in pool.models if model not in models]:
        # An account can have usable models that its list leaves out.
        listed = ", ".join(sorted(map(str, models)))
        return Diagnosis(
            "warn", subject, f"Ultravox does not list {', '.join(unlisted)}", f"it lists {listed}"
        )
    return Diagnosis("ok", subject, ", ".join(pool.models))


async def _voice(
    ultravox: Ultravox, agent: str, fields: dict[str, Any], voices: list[dict[str, Any]]
) -> Diagnosis:
    subject, wanted = f"{agent} voice", fields.get("voice")
    if "externalVoice" in fields:
        return Diagnosis("ok", subject, "an external voice, which cannot be checked here")
    matches = [each for each in voices if wanted and wanted in (each.get("voiceId"), each.get("name"))]
    if len(matches) == 1:
        return Diagnosis("ok", subject, str(wanted))
    if matches:
        ids = ", ".join(str(each.get("voiceId")) for each in matches)
        return Diagnosis("FAIL", subject, f"several voices are called {wanted}", f"give one's id: {ids}")
    locale = str(fields.get("languageHint", ""))
    fix = f"set agents.{agent}.voice; for {locale} the account has {await _voices_for(ultravox, locale)}"
    if wanted:
        return Diagnosis("FAIL", subject, f"the account has no voice {wanted}", fix)
    return Diagnosis("warn", subject, "none is set, so Ultravox's default speaks, in whatever accent", fix)


async def _voices_for(ultravox: Ultravox, locale: str) -> str:
    # Which form it takes is not documented.
    for language in dict.fromkeys((locale, locale.partition("-")[0])):
        if found := [
            str(each.get("name")) async for each in ultravox.pages("voices", {"primaryLanguage": language})
        ]:
            more = f" and {len(found) - _MAX_LISTED} more" if len(found) > _MAX_LISTED else ""
            return ", ".join(found[:_MAX_LISTED]) + more
    return "none"
