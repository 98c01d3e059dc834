"""Fields and query parameters that were accepted but not used. Each is named in a header, and logged once."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from urllib.parse import quote

from pydantic import BaseModel
from starlette.requests import Request

from griot.config.log import log
from griot.notifications.reports.turns import unread

HEADER = "X-Griot-Ignored"
_MAX_NAMED = 20
_MAX_LOGGED = 1000
_PLAIN_NAME = re.compile(r"[A-Za-z_][\w.-]{0,39}", re.ASCII)


def note(request: Request, names: Iterable[str]) -> None:
    request.scope.setdefault(HEADER, set()).update(names)


def note_unused(request: Request, given: Mapping[str, object], used: Iterable[str]) -> None:
    note(request, given.keys() - used)


def note_unread(request: Request, given: Mapping[str, object], histories: Iterable[str]) -> None:
    """The messages from which no text could be read, as `turns.3`."""
    note(request, (f"{name}.{index}" for name in given.keys() & histories for index in unread(given[name])))


@cache
def field_names(model: type[BaseModel]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in model.model_fields.items())


class IgnoredNames:
    def __init__(self) -> None:
        self._logged: set[tuple[str, str]] = set()

    def header(self, request: Request, route: str, *, logged: bool) -> str | None:
        names = sorted(request.scope.get(HEADER, ()))[:_MAX_NAMED]
        for name in names if logged else ():
            field = name if _PLAIN_NAME.fullmatch(name) else "?"  # Anything else may be a user's words.
            if (route, field) not in self._logged and len(self._logged) < _MAX_LOGGED:
                self._logged.add((route, field))
                log.warning("request.ignored", extra={"route": route, "field": field})
        return ", ".join(quote(name[:40], safe="", errors="replace") or "%20" for name in names) or None
