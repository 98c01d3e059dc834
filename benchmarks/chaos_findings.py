"""What a chaos run saw, and whether the guarantees held."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

QUOTA = 3
SPARED = "web-1"
"""It is not killed in the run in which Redis restarts empty."""

Copies = list[tuple[str, str]]
"""A report's id and its call, once for each copy seen."""


@dataclass
class Findings:
    confirmed: Mapping[str, str]
    """The call of each report that a caller heard confirmed."""
    stored: Copies
    email: Copies
    whatsapp: Copies

    def missing_from(self, copies: Copies) -> set[str]:
        return self.confirmed.keys() - dict(copies).keys()

    def over_quota(self) -> set[str]:
        ids = defaultdict(set)
        for id, call in (*self.confirmed.items(), *self.stored, *self.email, *self.whatsapp):
            ids[call].add(id)
        return {call for call, reports in ids.items() if len(reports) > QUOTA}

    def holds(self, direct: bool) -> bool:
        """The direct path promises less: that a confirmed report reached someone."""
        if direct:
            return bool(self.confirmed) and not self.missing_from(self.email + self.whatsapp)
        missing = any(map(self.missing_from, (self.stored, self.email, self.whatsapp)))
        return bool(self.confirmed) and not missing and not self.over_quota()

    def __str__(self) -> str:
        lines = [f"{'confirmed':10}{len(self.confirmed)} reports"]
        for name, copies in (("store", self.stored), ("email", self.email), ("whatsapp", self.whatsapp)):
            distinct, missing = len(set(copies)), sorted(self.missing_from(copies))
            extra = len(copies) - distinct
            lines.append(
                f"{name:10}{distinct} reports, {len(missing)} missing, "
                f"{extra} duplicates ({extra / max(distinct, 1):.2%}) {' '.join(missing[:10])}".rstrip()
            )
        return "\n".join([*lines, f"{'quota':10}{len(self.over_quota())} calls over"])


@dataclass
class Statements:
    """Of distress, by where each was seen."""

    confirmed: set[str]
    stored: set[str]
    emailed: set[str]
    leaked: set[str]

    def holds(self, direct: bool) -> bool:
        kept = self.emailed if direct else self.emailed & self.stored
        return bool(self.confirmed) and self.confirmed <= kept and not self.leaked

    def __str__(self) -> str:
        return (
            f"{'distress':10}{len(self.confirmed)} statements, "
            f"{len(self.confirmed - self.stored)} not stored, "
            f"{len(self.confirmed - self.emailed)} not emailed, {len(self.leaked)} told to the team"
        )


@dataclass
class Untold:
    """When Redis restarts empty, only the process that confirmed something still has it."""

    confirmed_by: Mapping[str, set[str]]
    """The web processes that confirmed each report, by its id, and each statement."""
    told: set[str]

    @property
    def owed(self) -> set[str]:
        return {each for each, webs in self.confirmed_by.items() if SPARED in webs}

    def holds(self) -> bool:
        return bool(self.owed) and self.owed <= self.told

    def __str__(self) -> str:
        owed, rest = self.owed, self.confirmed_by.keys() - self.owed
        return (
            f"{'untold':10}{len(owed - self.told)} of {len(owed)} whose process lived, "
            f"{len(rest - self.told)} of {len(rest)} whose process was killed too"
        )
