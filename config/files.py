"""Reading the files that people edit, and saying what is wrong with them."""

import codecs
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pydantic import ValidationError


class ConfigError(Exception):
    """Everything that is wrong with the settings or the profile, one problem per line."""

    def __init__(self, *problems: str) -> None:
        super().__init__("\n".join(problems))
        self.problems = problems


def read_text(path: Path) -> str:
    """UTF-8, or UTF-16 as Windows saves it, with LF line ends. Other encodings are refused, not guessed."""
    try:
        raw = path.read_bytes()
        wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        text = raw.decode("utf-16" if wide else "utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    if "\x00" in text:
        raise ConfigError(f"{path}: holds NUL bytes; save the file as UTF-8")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: {error}") from None


def faults(error: ValidationError) -> Iterable[tuple[str, str]]:
    """Each field and its cause. The value is left out: it may be a secret or a user's words."""
    causes = {
        "missing": "is required",
        "extra_forbidden": "is not a known key",
        "datetime_from_date_parsing": "should be a date or time such as 2026-12-25 or 2026-12-25T08:00Z",
    }
    for fault in error.errors(include_url=False, include_input=False):
        cause = causes.get(fault["type"]) or fault["msg"].removeprefix("Value error, ")
        yield ".".join(map(str, fault["loc"])), cause
