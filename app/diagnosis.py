from typing import Literal, NamedTuple


class Diagnosis(NamedTuple):
    level: Literal["ok", "warn", "FAIL", "..."]
    subject: str
    detail: str
    fix: str = ""
