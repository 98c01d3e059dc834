"""The environment and the `.env` file, read into typed settings."""

import difflib
import io
import logging
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

import httpx
from dotenv import dotenv_values
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo

from griot.config.files import ConfigError, faults, read_text
from griot.config.guessable import weakness

# "#Xy7" is left alone: a generated password may start so.
_COMMENT = re.compile(r"#+$|#.*\s|//\s|(#+|//)(?i:todo|fixme)\b")
# A line that is not a comment. It goes on to later lines while its value's quotes are open.
_STATEMENT = re.compile(r"""^[^\S\n]*[^\s#][^=\n]*(=[ \t]*(["'])(\\.|[^\\])*?\2)?.*""", re.MULTILINE)
_MAKE_SECRET = 'python3 -c "import secrets; print(secrets.token_urlsafe())"'

logging.getLogger("dotenv").addHandler(logging.NullHandler())  # What it would warn of is refused below.


class EnvSettings(BaseModel):
    """Settings that belong together. A field `api_key` reads `GRIOT_API_KEY` unless it has an alias."""

    model_config = ConfigDict(
        frozen=True,
        alias_generator=lambda name: f"GRIOT_{name.upper()}",
        regex_engine="python-re",  # Pydantic's own takes 5 MB for a few patterns with \w.
    )

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return []  # Secrets stay out of tracebacks.


S = TypeVar("S", bound=EnvSettings)


class Env:
    """Hands out settings and collects every problem, so that start-up can list them all at once."""

    def __init__(self, values: Mapping[str, str]) -> None:
        tidy = {name: _unquote(value.strip()) for name, value in values.items()}
        self.values = {name: value for name, value in tidy.items() if value}
        self.blank = tidy.keys() - self.values.keys()
        """Set, but to nothing. For most settings that is the same as unset."""
        self.problems: list[str] = []
        self.warnings: list[str] = []
        self.guessable: list[str] = []
        """Weak secrets. They are problems only for a process that would rely on them."""
        self._known: set[str] = set()

    @classmethod
    def load(cls, path: Path = Path(".env")) -> Self:
        env = cls(os.environ)
        if path.is_file():
            with env.collecting():
                from_file = cls(_read_dotenv(path))
                env.values = from_file.values | env.values
                env.blank = (from_file.blank | env.blank) - env.values.keys()
        return env

    def get(self, name: str) -> str | None:
        self._known.add(name)
        value = self.values.get(name)
        if value and _COMMENT.match(value):
            self.problems.append(f"{name}: holds a comment in place of a value; fill it in, or empty it")
            return None
        if value and re.search(r"\s#\s", value):
            self.warn(f"{name} seems to end with a comment, which counts as part of its value")
        return value

    def any_set(self, model: type[EnvSettings]) -> bool:
        return bool(self._values_of(model))

    def read(self, model: type[S]) -> S | None:
        """The settings, or None after noting what is wrong with it."""
        values = self._values_of(model)
        try:
            return model.model_validate(values, context=_Reading(self, model, values))
        except ValidationError as error:
            self.problems += [f"{name}: {cause}" if name else cause for name, cause in faults(error)]
            return None

    def optional(self, model: type[S]) -> S | None:
        """Like `read`, but a model with none of its settings given is simply off."""
        return self.read(model) if self.any_set(model) else None

    @contextmanager
    def collecting(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            self.problems += error.problems

    def check(self) -> None:
        if self.problems:
            raise ConfigError(*dict.fromkeys(self.problems))

    def warn_of_misspellings(self) -> None:
        for name in sorted(self.values.keys() - self._known):
            if close := difflib.get_close_matches(name, self._known, n=1, cutoff=0.9):
                self.warnings.append(f"{name} is not a setting; did you mean {close[0]}?")

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)

    def _values_of(self, model: type[EnvSettings]) -> dict[str, str]:
        names = (field.alias or name for name, field in model.model_fields.items())
        return {name: value for name in names if (value := self.get(name))}


@dataclass(frozen=True)
class _Reading:
    """The context of the validators, through which they note what is not an error."""

    env: Env
    model: type[EnvSettings]
    values: Mapping[str, str]

    def setting(self, field: str) -> str:
        known = self.model.model_fields.get(field)  # Else it is a field inside a setting's JSON.
        return str(known.alias) if known else ", ".join(self.values)


def _read_dotenv(path: Path) -> dict[str, str]:
    """One statement at a time: in a whole file, python-dotenv skips a bad one and lets a repeat win."""
    text = read_text(path)
    values: dict[str, str] = {}
    problems = []
    for statement in _STATEMENT.finditer(text):
        line = text.count("\n", 0, statement.start()) + 1
        parsed = dotenv_values(stream=io.StringIO(statement[0]), interpolate=False)
        name, value = parsed.popitem() if parsed else ("", None)
        name = name.upper()
        if value is None or not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
            problems.append(f"{path}: line {line} is not NAME=value; check its name and its quotes")
        elif values.get(name, "") not in ("", value):
            problems.append(f"{path}: line {line} gives {name} a second, different value")
        else:
            values[name] = value
    if problems:
        raise ConfigError(*problems)
    return values


def _unquote(value: str) -> str:
    """Dashboards and `docker --env-file` keep the quotes that a shell would drop."""
    quoted = len(value) > 1 and value[0] + value[-1] in ('""', "''", "“”", "‘’")
    return value[1:-1].strip() if quoted and value[0] not in value[1:-1] else value


def split(value: object) -> object:
    return tidy_items(value.split(",")) if isinstance(value, str) else value


def tidy_items(parts: Iterable[str]) -> tuple[str, ...]:
    """A list's items without their spaces and quotes. Empty ones and repeats are dropped."""
    return tuple(dict.fromkeys(item for part in parts if (item := _unquote(part.strip()))))


def split_secrets(value: object) -> object:
    """As `split`, but no part of a comment may become a secret of its own."""
    secrets = split(value)
    if isinstance(value, str) and isinstance(secrets, tuple):
        comma_in_comment = re.search(r"\s#\s.*,", value)
        if comma_in_comment or any(map(_COMMENT.match, secrets)):
            raise ValueError("holds a comment, which would be accepted as a secret; remove it")
    return secrets


def visible(text: str) -> str:
    """Without the direction marks and zero-width characters that come along with copied text."""
    return "".join(char for char in text if unicodedata.category(char) != "Cf")


def warn(info: ValidationInfo, doubt: str) -> None:
    """For a validator that accepts a value which is probably a mistake. `doubt` follows the name."""
    if reading := info.context:
        reading.env.warn(f"{reading.setting(info.field_name)} {doubt}")


def note_guessable(info: ValidationInfo, fault: str | None, command: str) -> None:
    """For the validator of a secret that the operator chooses. `command` makes a good one."""
    if fault and (reading := info.context):
        name = reading.setting(info.field_name)
        reading.env.guessable.append(f"{name}: holds {fault}, which can be guessed. Make one with: {command}")


def _chosen_secret(secret: str, info: ValidationInfo) -> str:
    note_guessable(info, weakness(secret), _MAKE_SECRET)
    return secret


def _http_url(typed: str) -> str:
    url = visible(typed)
    try:
        parts = urlsplit(url)
        sound = parts.scheme in ("http", "https") and httpx.URL(url).host and parts.port != 0
    except (ValueError, httpx.InvalidURL):  # Their messages quote the URL, which may hold a secret.
        sound = False
    if not sound or re.search(r"\s", url):
        raise ValueError("should be an http:// or https:// URL")
    return url


def _base_url(url: str) -> str:
    if "?" in url or "#" in url:
        raise ValueError("should have no ? or #, since paths are added to it")
    return url.rstrip("/")


Commas = BeforeValidator(split)
Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Secrets = Annotated[
    tuple[Annotated[str, AfterValidator(_chosen_secret)], ...], BeforeValidator(split_secrets)
]
"""Chosen by the operator, not by a provider. The first is used, all are accepted."""
Url = Annotated[str, AfterValidator(_http_url)]
BaseUrl = Annotated[Url, AfterValidator(_base_url)]
