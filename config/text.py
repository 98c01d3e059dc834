"""Making people's text safe to store, compare and fit."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

_CONTROLS = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069\ufeff\ufffe\uffff]"
)
_ACCENTS = re.compile("[\u0300-\u036f]")
_LIGATURES = str.maketrans({"œ": "oe", "Œ": "OE", "æ": "ae", "Æ": "AE"})
_JOINER = re.compile(r"(?<=[^\W\d_])[\s_'’-]+(?=[^\W\d_])")
"""Between two letters."""
_PUNCTUATION = re.compile(r"[\W_]+")


def clean(text: str) -> str:
    """Trimmed, with LF line ends, and a space for each control, lone surrogate or direction override."""
    return _CONTROLS.sub(" ", text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def one_line(text: str) -> str:
    return " ".join(_CONTROLS.sub(" ", text).split())


@lru_cache(maxsize=8)  # One message is searched for several things in a row.
def fold(text: str) -> str:
    """Lower-case words with no accents or punctuation, one space apart: the form used for matching."""
    return _PUNCTUATION.sub(" ", unaccented(text).casefold()).strip()


def chosen(given: str, choices: Collection[str]) -> str | None:
    """The one choice that a text spells, in any case, with or without accents, hyphens and a full stop.

    Any other sign counts, so that A- is never taken for A+.
    """

    def spelling(text: str) -> str:
        return _JOINER.sub("", unaccented(text).casefold().strip().removesuffix("."))

    if given in choices:
        return given
    found = [choice for choice in choices if spelling(choice) == spelling(given)]
    return found[0] if len(found) == 1 else None


def unaccented(text: str) -> str:
    """Also with two letters for each ligature, as a keyboard without them writes it."""
    plain = text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return plain if plain.isascii() else plain.translate(_LIGATURES)


def cut(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"


def cut_bytes(text: str, size: int) -> str:
    """At most `size` bytes of UTF-8, which also bounds code points and UTF-16 units."""
    raw = text.encode()
    return text if len(raw) <= size else raw[: max(size - 3, 0)].decode(errors="ignore") + "…"


def with_prefix(fields: Mapping[str, T], prefix: str) -> dict[str, T]:
    """The fields whose names start so, by the rest of their names."""
    return {name.removeprefix(prefix): value for name, value in fields.items() if name.startswith(prefix)}
