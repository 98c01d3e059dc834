"""The kinds of record, and the rules that differ between them. Other modules ask the policy, not the kind."""

from dataclasses import dataclass
from typing import Literal, get_args

ReportKind = Literal["bug", "distress"]
Kind = Literal[ReportKind, "summary", "event"]
REPORT_KINDS: tuple[ReportKind, ...] = get_args(ReportKind)

SAFEGUARDING = "safeguarding"
"""The group of contacts who are told of distress."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    title: str | None = None
    """Its name in the console. With none, the report's category is shown."""
    group: str | None = None
    """The only contacts who are told, and who may reply. With none, the profile's on-call policy decides."""
    withheld: bool = False
    """Its words are for the safeguarding role only. Other reports from its conversation then quote none."""
    max_note: int = 1000
    urgent: bool = False
    """Its alerts go before the ordinary ones, whatever its severity."""
    may_wait: bool = False
    """Flood control and quiet hours apply."""
    falls_back: bool = False
    escalates: bool = False
    announced: bool = False
    """Subscribers hear of it."""


POLICIES: dict[str, Policy] = {
    "bug": Policy(may_wait=True, falls_back=True, escalates=True, announced=True),
    "distress": Policy(
        title="Safeguarding report", group=SAFEGUARDING, withheld=True, urgent=True, max_note=10_000
    ),
    "summary": Policy(title="Summary", urgent=True, may_wait=True, falls_back=True),
    "event": Policy(title="Event", announced=True),
}
