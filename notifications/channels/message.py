"""What a delivery says: an alert for people, or an event for a subscriber."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from griot.config.profile import Profile, fill
from griot.config.schema import Severity
from griot.config.text import cut_bytes, one_line
from griot.notifications.channels.masking import mask, mask_id
from griot.notifications.reports.delivery import ERASURE, Delivery
from griot.notifications.reports.record import Record
from griot.notifications.reports.report import STATES, Report
from griot.notifications.reports.screenshot import Screenshot
from griot.notifications.reports.summaries import Tally
from griot.notifications.reports.turns import Turn
from griot.notifications.signing import Links
from griot.notifications.storage.keys import digest

_NOT_FOR_SUBSCRIBERS = {"turns", "user", "kind", "further_words", "safeguarding_id"}
WORDS_PER_EMAIL = 20


@dataclass(frozen=True)
class Alert:
    ref: str
    severity: Severity
    headline: str
    text: str
    facts: Sequence[tuple[str, str]]
    """Everything known, the user's name included: for email."""
    brief: str
    """The text for a subject line or a ping. If that is withheld, a sentence that stands in for it."""
    details: str
    """One line for phones and chat rooms: the user's id, never their name."""
    link: str | None = None
    turns: Sequence[Turn] = ()

    def values(self, tidy: Callable[[str], str] = str, *, room: int) -> dict[str, str]:
        """A phone template's values, each on one line and never empty. The text gets the bytes left."""
        values = {
            "ref": self.ref,
            "headline": cut_bytes(tidy(one_line(self.headline)), 120),
            "text": "",
            "details": cut_bytes(tidy(one_line(self.details)), 250) or "-",
            "link": self.link or "-",
        }
        room -= sum(len(value.encode()) for value in values.values())
        return values | {"text": cut_bytes(tidy(one_line(self.brief)), max(room, 40)) or "-"}


@dataclass
class Message:
    profile: Profile
    links: Links
    record: Record
    delivery: Delivery
    covered: Tally = field(default_factory=Tally)
    """For a summary: the reports that are still open."""
    screenshot: Screenshot | None = None

    @property
    def id(self) -> str:
        """The same on every attempt, so that receivers can drop repeats."""
        repeats = self._times[1:] if self.delivery.cause.startswith("report.") else []
        parts = map(str, (*(self.delivery.words or ()), *repeats[-1:]))
        return f"msg_{digest(self.record.fields['created'], self.record.ref(self.delivery), *parts)}"

    @property
    def _times(self) -> list[datetime]:
        """When its event happened. A report that is reopened can be resolved again."""
        return [entry.at for entry in self.record.timeline if f"report.{entry.event}" == self.delivery.cause]

    @property
    def callback_query(self) -> str:
        return f"delivery={self.record.ref(self.delivery)}&attempt={len(self.delivery.attempts)}"

    @cached_property
    def alert(self) -> Alert:
        record, labels, words = self.record, self.profile.labels, self.delivery.words
        if record.kind == "summary":
            alert = summary_alert(self.profile, record.id, self.covered)
        else:
            alert = report_alert(self.profile, record.report)
        if record.is_report:
            alert = replace(alert, text=_statements(self.profile, record.report, words))
        if self.delivery.cause == ERASURE:
            held = self.profile.page_words.erased
            alert = replace(alert, text=held, brief=held, turns=())
        elif self.delivery.is_escalation:
            alert = replace(alert, headline=f"{labels.reminder} · {alert.headline}")
        elif words and words[0]:
            alert = replace(alert, headline=f"{labels.further_words} · {alert.headline}")
        return replace(alert, link=self.links.to(record.id, self.delivery.destination))

    @cached_property
    def masked_alert(self) -> Alert:
        """The alert for phones and chat rooms."""
        alert = self.alert
        if not self.record.is_report:
            return alert
        report = self.record.report
        details = (
            alert.details.replace(report.user_id, mask_id(report.user_id))
            if report.user_id
            else alert.details
        )
        return replace(alert, brief=mask(alert.brief, report.user), details=details)

    @property
    def event(self) -> dict[str, Any]:
        record, type = self.record, self.delivery.cause
        happened = type.removeprefix("report.")
        at = max(self._times, default=record.created)
        if record.is_report:
            data = record.report.model_dump(mode="json", exclude=_NOT_FOR_SUBSCRIBERS)
            data |= {"user_id": record.report.user_id, "state": happened if happened in STATES else "open"}
            if happened == "resolved":
                data["note"] = record.notes(since=at)
        else:
            data = record.data | record.words
        return {"type": type, "timestamp": at, "data": data}


def report_alert(profile: Profile, report: Report) -> Alert:
    labels, policy = profile.labels, report.policy
    category = profile.reports.categories.get(report.category, report.category)
    topic = labels.distress if policy.withheld else category
    source = getattr(labels, report.source)
    who = report.user_id or labels.unidentified
    others = [f"{name}: {value}" for name, value in (report.user or {}).items() if name not in ("id", "name")]
    facts = [
        (labels.user, _join([(report.user or {}).get("name"), who, *others])),
        (labels.source, source),
        (labels.time, _local(profile, report.created_at)),
        (labels.occurred, report.occurred_at and _local(profile, report.occurred_at)),
        (labels.agent, report.agent),
        (labels.model, report.model),
        (labels.prompt_version, report.prompt_version),
        (labels.call, report.call_id),
        (labels.conversation, report.conversation_id),
        (labels.generation, report.generation_id),
        (labels.app, _join([report.platform, report.app_version, report.screen])),
        (labels.as_given, _join([report.original_severity, report.original_category])),
    ]
    return Alert(
        ref=report.id,
        severity=report.severity,
        headline=f"{getattr(labels, report.severity)} · {topic}",
        text=report.description,
        facts=[(label, value) for label, value in facts if value],
        brief=labels.distress_text if policy.withheld else report.description,
        details=_join([f"{labels.user} {who}", source, report.agent, report.model]),
        turns=report.turns,
    )


def _statements(profile: Profile, report: Report, words: tuple[int, int] | None) -> str:
    """Those that a delivery tells of. Any other alert has the description and the latest further words."""
    first, last = words or (report.last_number - WORDS_PER_EMAIL + 2, report.last_number)
    speakers = {False: profile.labels.user_turn, True: profile.labels.agent_turn}
    parts = [] if words and first else [report.description]
    parts += [
        f"{each.at.astimezone(profile.time_zone):%H:%M} · {speakers[each.flagged]}\n{each.text}"
        for each in report.further_words
        if first <= each.number <= last
    ]
    if report.words_dropped:
        parts.append(fill(profile.labels.words_dropped, count=report.words_dropped))
    return "\n\n".join(parts)


def summary_alert(profile: Profile, ref: str, reports: Tally) -> Alert:
    labels = profile.labels
    severity, category = reports.worst, reports.commonest("category") or ""
    topic = profile.reports.categories.get(category, category)
    text = fill(labels.summary_text, severity=getattr(labels, severity), category=topic)
    shared = {
        labels.model: reports.commonest("model"),
        labels.prompt_version: reports.commonest("prompt_version"),
    }
    facts = [(label, value) for label, value in shared.items() if value]
    return Alert(
        ref=ref,
        severity=severity,
        headline=f"{getattr(labels, severity)} · {fill(labels.summary, count=reports.count)}",
        text=text,
        facts=facts,
        brief=text,
        details=_join(f"{label} {value}" for label, value in facts) or topic,
    )


def _local(profile: Profile, moment: datetime) -> str:
    return f"{moment.astimezone(profile.time_zone):%Y-%m-%d %H:%M %Z}"


def _join(parts: Iterable[str | None]) -> str:
    return " · ".join(filter(None, parts))
