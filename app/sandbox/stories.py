"""What the mocks received, sorted into the story of each call: what was said, the pings, the emails."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from urllib.parse import parse_qs, urlsplit

from griot.app.sandbox.mail import Mail
from griot.app.sandbox.stage import Stage
from griot.app.sandbox.twilio import Sent
from griot.config.schema import SEVERITIES
from griot.notifications.oncall.escalation import escalates
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.record import Record, split_ref
from griot.notifications.reports.report import STATES, Report
from griot.notifications.reports.summaries import covered
from griot.notifications.reports.turns import Turn, read_history
from griot.notifications.storage.keys import Conversation

MAX_REPORTS = 20


@dataclass
class SentPing:
    sent: Sent
    is_summary: bool
    before_link: str
    link: str
    after_link: str


@dataclass
class Unsent:
    """A ping that has not gone out."""

    record: Record
    delivery: Delivery
    summary: Delivery | None
    """Of the summary that flood control left it to."""

    @property
    def waits_for_morning(self) -> bool:
        """Only quiet hours make a report's first alert due later than the report."""
        delivery = self.delivery
        return delivery.cause == "alert" and not delivery.attempts and delivery.due > self.record.created


@dataclass
class Story:
    """All the reports of one call. A chat, or an app's report, is told likewise."""

    records: list[Record]
    turns: list[Turn]
    pings: list[SentPing]
    unsent: list[Unsent]
    mails: list[Mail]
    is_escalating: bool

    @property
    def first(self) -> Report:
        return self.records[0].report

    @property
    def by_urgency(self) -> list[Record]:
        """What is still open comes first, and then the worst."""
        return sorted(
            self.records, key=lambda each: (STATES.index(each.state), -SEVERITIES.index(each.report.severity))
        )

    @property
    def updated(self) -> datetime:
        alerts = [*(ping.sent.at for ping in self.pings), *(mail.at for mail in self.mails)]
        return max([self.records[-1].created, *alerts])


async def recent_stories(stage: Stage) -> list[Story]:
    """Those of the latest reports. The subscriber hears of every bug, but distress is known by its alerts."""
    mails, pings = stage.sandbox.mail.mails[-MAX_REPORTS:], stage.sandbox.twilio.sent[-3:]
    ids = {*stage.announced[-MAX_REPORTS:], *map(_mail_ref, mails), *map(_ping_ref, pings)}
    recent = [each for each in await stage.service.notifier.records.get_many(ids) if each.is_report]
    conversations = {conversation for each in recent if (conversation := each.report.conversation)}
    alone = [[each] for each in recent if not each.report.conversation]
    return await _stories(stage, [*alone, *[await _filed_from(stage, each) for each in conversations]])


async def stories_of(stage: Stage, conversations: Collection[Conversation]) -> list[Story]:
    return await _stories(stage, [await _filed_from(stage, each) for each in conversations])


async def _filed_from(stage: Stage, conversation: Conversation) -> list[Record]:
    """Oldest first."""
    filed = await stage.service.notifier.records.filed_from(conversation)
    own = [each for each in filed if each.report.conversation == conversation]
    return sorted(own, key=lambda record: record.created)


async def _stories(stage: Stage, groups: list[list[Record]]) -> list[Story]:
    """The first has the newest alert."""
    pinged = await stage.service.notifier.records.get_many(set(map(_ping_ref, stage.sandbox.twilio.sent)))
    store = stage.service.store
    summaries = {each.id: await covered(store, each.id) for each in pinged if each.kind == "summary"}
    stories = [await _story(stage, records, summaries) for records in groups if records]
    return sorted(stories, key=lambda story: story.updated, reverse=True)


async def _story(stage: Stage, records: list[Record], summaries: dict[str, dict[str, int]]) -> Story:
    sandbox, notifier = stage.sandbox, stage.service.notifier
    ids = {record.id for record in records}
    summary_ids = {id for id, reports in summaries.items() if ids.intersection(reports)}
    still_open = [record.report for record in records if record.state == "open"]
    return Story(
        records=records,
        turns=_turns(stage, records[-1].report),
        pings=[
            _ping(stage, sent, is_summary=ref in summary_ids)
            for sent in sandbox.twilio.sent
            if (ref := _ping_ref(sent)) in ids | summary_ids
        ],
        unsent=[unsent for record in records for unsent in await _unsent(stage, record)],
        mails=[mail for mail in sandbox.mail.mails if _mail_ref(mail) in ids],
        is_escalating=bool(notifier.steps) and any(escalates(notifier.profile, each) for each in still_open),
    )


def _turns(stage: Stage, report: Report) -> list[Turn]:
    """The whole call if it went through the mock, else what the report holds."""
    call = stage.sandbox.ultravox.calls.get(report.call_id or "")
    return read_history(call.messages if call else []) or report.turns


def _ping(stage: Stage, sent: Sent, *, is_summary: bool) -> SentPing:
    """Only Griot's own link is picked out. An address that a caller gave stays text."""
    links = re.findall(re.escape(stage.url) + r"/console/link/[\w.-]*[\w-]", sent.text)
    parts = sent.text.rpartition(links[-1]) if links else (sent.text, "", "")
    return SentPing(sent, is_summary, *parts)


async def _unsent(stage: Stage, record: Record) -> list[Unsent]:
    notifier, found = stage.service.notifier, []
    for delivery in record.deliveries:
        if notifier.rings(delivery) and not delivery.provider_id:
            summary = await notifier.records.get(delivery.summary) if delivery.summary else None
            found.append(Unsent(record, delivery, summary.deliveries[0] if summary else None))
    return found


def _ping_ref(sent: Sent) -> str:
    """The record that it is about, which its receipt's address names."""
    query = parse_qs(urlsplit(sent.form.get("StatusCallback", "")).query)
    return split_ref(query.get("delivery", [""])[0])[0]


def _mail_ref(mail: Mail) -> str:
    """A subject starts with the reference, in square brackets."""
    return str(mail.message["Subject"]).removeprefix("[").partition("]")[0]
