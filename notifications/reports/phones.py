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
    typed = _digits(number)
    return any(typed.endswith(known) or known.endswith(typed) for known in map(_digits, of_user(user)))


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


def _has_code(number: str) -> bool:
    return "+" in number or phonenumbers.normalize_digits_only(number).startswith("00")


def _digits(number: str) -> str:
    return phonenumbers.normalize_digits_only(number.replace("(0)", "")).lstrip("0")
