"""Who is at the other end, from an address as Twilio gives it."""

import hmac
import re
from urllib.parse import unquote

from griot.config.numbers import international
from griot.config.settings import Settings
from griot.voice_tools.conversations.users import CALLER

_ADDRESS = re.compile(r"(?:sips?:|client:|(?=.*@))([^@;]+)(?:;[^@]*)?(@[^;:>?]+)?.*")
# Twilio gives a withheld number as one of these words, or as that word spelt on a keypad.
_WITHHELD = {
    *("anonymous", "restricted", "blocked", "unknown", "unavailable"),
    *("266696687", "7378742833", "2562533", "8656696", "86282452253"),
}


def identity(address: str) -> dict[str, str]:
    """Their `phone`, or else their SIP or client `address`. Nothing if it is withheld."""
    named = _ADDRESS.fullmatch(address.strip().lower().removeprefix("<"))
    who = unquote(named[1]) if named else address.strip()
    number = international(who)
    if (number or who).lstrip("+").lower() in _WITHHELD:
        return {}
    return {"phone": number} if number else {"address": who + (named[2] or "")} if named else {}


def caller_ids(settings: Settings, address: str) -> list[str]:
    """Their user id under each key of a rotation, the present one first. None if it is withheld."""
    return [
        f"{CALLER}{hmac.digest(key.encode(), f'caller:{known}'.encode(), 'sha256').hex()[:16]}"
        for known in identity(address).values()
        for key in settings.signing_key or settings.tool_secret
    ]


def user_at(settings: Settings, address: str) -> dict[str, str] | None:
    ids = caller_ids(settings, address)
    return {"id": ids[0]} | identity(address) if ids else None


def shown_in_transfer(theirs: str, ours: str, dial_from: str | None) -> str | None:
    """A transfer's `callerId`. None leaves the caller's own, which Twilio takes only from a telephone.

    It is empty if there is no number to give.
    """

    def telephone(address: str) -> str | None:
        return None if _ADDRESS.fullmatch(address.strip().lower()) else identity(address).get("phone")

    if telephone(theirs):
        return None
    return telephone(ours) or dial_from or identity(ours).get("phone", "")
