"""Recognising a telephone number however it is typed: with spaces, a trunk prefix, or no country code."""

import re
from collections.abc import Iterable, Mapping

import phonenumbers

FEWEST_DIGITS = 7
_PHONE_NAME = re.compile("phone|^tel|mobile|whatsapp|msisdn", re.IGNORECASE)
_NUMBER = re.compile(r"(tel:|whatsapp:)?[\d\s+().\\/‐-―−\"'«»“”-]+", re.IGNORECASE)


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text)) and len(_digits(text)) >= FEWEST_DIGITS


def of_user(user: Mapping[str, str] | None) -> list[str]:
    """Any detail may hold one, whatever the backend calls it."""
    return [value for value in (user or {}).values() if is_number(value)]


def certain(user: Mapping[str, str]) -> list[str]:
    """Those that cannot be a date or a code instead: they have a country code, or are named as telephones."""
    return [
        value
        for name, value in user.items()
        if is_number(value) and ("+" in value or _PHONE_NAME.search(name))
    ]


def ending(number: str) -> str:
    """What every way of writing it has in common."""
    return _digits(number)[-FEWEST_DIGITS:]


def belongs_to(number: str, user: Mapping[str, str] | None) -> bool:
    """Part of a number is enough. An id that may be no telephone number must be given whole."""
    typed, details = _digits(number), dict(user or {})
    if is_number(id := details.get("id", "")) and not _is_international(id):
        del details["id"]
        if is_same(number, id):
            return True
    return any(typed.endswith(known) or known.endswith(typed) for known in map(_digits, of_user(details)))


def is_same(one: str, other: str) -> bool:
    """Whether they are one whole number, which either may give without its country code."""
    return _digits(one) in (_digits(other), _national(other)) or _national(one) == _digits(other)


def are_one(numbers: Iterable[str]) -> bool:
    """Whether at most one country's number is among them."""
    return len({_digits(number) for number in numbers if _has_code(number)}) <= 1


def _national(number: str) -> str | None:
    try:
        return str(phonenumbers.parse(f"+{_digits(number)}").national_number) if _has_code(number) else None
    except phonenumbers.NumberParseException:
        return None


def _is_international(number: str) -> bool:
    """With its `+`, or valid once it has one."""
    try:
        return "+" in number or phonenumbers.is_valid_number(phonenumbers.parse(f"+{_digits(number)}"))
    except phonenumbers.NumberParseException:
        return False


def _has_code(number: str) -> bool:
    return "+" in number or phonenumbers.normalize_digits_only(number).startswith("00")


def _digits(number: str) -> str:
    return phonenumbers.normalize_digits_only(number.replace("(0)", "")).lstrip("0")
