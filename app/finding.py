from typing import Literal, NamedTuple


class Finding(NamedTuple):
    level: Literal["ok", "warn", "FAIL", "..."]
    subject: str
    detail: str
    fix: str = ""
