"""A page of a list that is in order of time. A position in such a list is a `stamp`, then an id."""

import re
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any

from pydantic import BaseModel, Field, ValidationInfo, ValidatorFunctionWrapHandler, field_validator

from griot.notifications.clock import ms

_YEAR = re.compile(r"\d{4}")
_DAY = re.compile(r"\d{8}|\d{4}-\d\d-\d\d")
_SECOND = re.compile(r"[Tt _]\d\d:\d\d:\d\d")


def stamp(moment: datetime, plus_ms: int = 0) -> str:
    return f"{min(max(ms(moment) + plus_ms, 0), 10**13 - 1):013d}"


class Period(BaseModel, frozen=True, defer_build=True):
    """The console validates it with its time zone as the context. `until` then includes what it names."""

    since: datetime | None = Field(None, description="A year, a date or a time; UTC if it has no zone")
    until: datetime | None = Field(
        None, description="Not included. If it equals `since`, that year, day, minute or second is meant"
    )
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(
        None, pattern=r"^[0-9]{13}[0-9A-Za-z]{1,20}$", description="The previous page's `next`"
    )

    @field_validator("since", "until", mode="wrap")
    @classmethod
    def _read(cls, typed: Any, parse: ValidatorFunctionWrapHandler, info: ValidationInfo) -> datetime | None:
        if typed is None:
            return None
        if info.context and str(typed).strip().isdecimal() and int(typed) < 1970:  # 1800 was meant as a time.
            raise ValueError("should be a date or time such as 2026-12-25 or 2026-12-25T08:00")
        start, length = _span(typed.strip() if isinstance(typed, str) else typed, parse, info.context or UTC)
        if info.field_name == "until" and (info.context or start == info.data.get("since")):
            return start + length if start.year < date.max.year else start
        return start

    @property
    def oldest(self) -> str:
        """The first position that is wanted."""
        return stamp(self.since) if self.since else "0"

    @property
    def before(self) -> str:
        """The first position that is too new."""
        return min(self.cursor or "~", stamp(self.until) if self.until else "~")

    @property
    def is_backwards(self) -> bool:
        return bool(self.since and self.until and self.since >= self.until)


def _span(typed: Any, parse: ValidatorFunctionWrapHandler, zone: tzinfo) -> tuple[datetime, timedelta]:
    """The start and the length of what is named. pydantic would take `2026` for a Unix time."""
    if _YEAR.fullmatch(str(typed)):
        first, last = date(int(typed), 1, 1), date(int(typed), 12, 31)
    elif _DAY.fullmatch(str(typed)):
        first = last = date.fromisoformat(str(typed))
    else:
        moment: datetime = parse(typed)
        length = timedelta(seconds=1 if _SECOND.search(str(typed)) else 60)
        return moment.replace(tzinfo=moment.tzinfo or zone), length
    return datetime.combine(first, time(), zone), last - first + timedelta(days=1)
