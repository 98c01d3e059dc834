"""Time, to the millisecond that Redis keeps."""

import time
from datetime import UTC, datetime, timedelta


def now() -> datetime:
    return from_ms(time.time_ns() // 1_000_000)


def later(seconds: float, since: datetime | None = None) -> datetime:
    return (since or now()) + timedelta(milliseconds=round(seconds * 1000))


def ms(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def from_ms(milliseconds: float) -> datetime:
    return datetime.fromtimestamp(milliseconds / 1000, UTC)
