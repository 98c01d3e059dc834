"""Telling whether two requests to a tool have the same arguments."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, Secret, SecretBytes, SecretStr
from pydantic_core import to_json

from griot.notifications.reports.report import fingerprint
from griot.notifications.storage.keys import digest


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
    if isinstance(value, Secret | SecretStr | SecretBytes):
        return digest(repr(value.get_secret_value()))
    if isinstance(value, Decimal):
        return value.normalize()
    if isinstance(value, set | frozenset):
        return sorted(map(_as_sent, value), key=str)
    return list(map(_as_sent, value)) if isinstance(value, list | tuple) else value
