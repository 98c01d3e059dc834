"""Telling whether two requests to a tool have the same arguments, and which of those are secret."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_json

from griot.notifications.reports.report import fingerprint
from griot.notifications.storage.keys import digest

_SECRETS = (Secret, SecretStr, SecretBytes)


def fingerprints(arguments: BaseModel | Mapping[str, object]) -> dict[str, str]:
    """By name. The same for the same values, whatever their case and spacing. A secret must match exactly."""
    sent = _as_sent(arguments).items()
    return {name: fingerprint(to_json(value, serialize_unknown=True).decode()) for name, value in sent}


def _as_sent(value: Any) -> Any:
    """A model's own JSON would mask its secrets and drop its excluded fields, and may hold a new id."""
    if isinstance(value, str | int | float | date | None):  # Most are, and the other tests are slow.
        return value
    if isinstance(value, BaseModel):
        made = {name for name, field in type(value).model_fields.items() if field.default_factory}
        value = {name: each for name, each in value if name not in made - value.model_fields_set}
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, Mapping):
        named = ((str(name), _as_sent(value[name])) for name in sorted(value, key=str))
        return {name: each for name, each in named if each not in (None, "", [], {})}
    if isinstance(value, _SECRETS):
        return digest(repr(value.get_secret_value()))
    if isinstance(value, Decimal):
        return value.normalize()
    if isinstance(value, set | frozenset):
        return sorted(map(_as_sent, value), key=str)
    return list(map(_as_sent, value)) if isinstance(value, list | tuple) else value


def secret_names(hint: Any, within: tuple[Any, ...] = ()) -> set[str]:
    """The names of a type's secret fields, at any depth."""
    if get_origin(hint) is Annotated:
        hint = get_args(hint)[0]
    if hint in within:
        return set()
    hints: dict[Any, Any] = {}
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        named = hint.model_fields.items()
        hints = {name: field.annotation for own, field in named for name in (own, field.alias)}
    elif is_dataclass(hint) or (isinstance(hint, type) and issubclass(hint, dict)):  # Or a TypedDict.
        with suppress(NameError):  # Its fields name a class that is local to a function.
            hints = get_type_hints(hint)
    own = {name for name, each in hints.items() if name and _is_secret(each)}
    return own.union(*(secret_names(each, (*within, hint)) for each in (*hints.values(), *get_args(hint))))


def _is_secret(hint: Any) -> bool:
    kind = get_origin(hint) or hint
    return (isinstance(kind, type) and issubclass(kind, _SECRETS)) or any(map(_is_secret, get_args(hint)))
