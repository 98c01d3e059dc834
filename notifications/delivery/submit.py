"""The one way in for a report: from a call, a chat, an app, or Griot itself.

Without Redis, a bug report is confirmed only if a channel takes it.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

from griot.config.log import log
from griot.notifications.delivery.direct import CAP_SECONDS, DirectSender, Sends
from griot.notifications.delivery.save import keep_text, save
from griot.notifications.delivery.submission import (
    Distress,
    NobodyTold,
    Submission,
    Submitted,
    past_limit,
    with_policy,
)
from griot.notifications.delivery.submit_distress import DistressIntake
from griot.notifications.notifier import Notifier
from griot.notifications.storage import privacy
from griot.notifications.storage.keys import Place
from griot.notifications.storage.quota import Duplicate, LimitReached, LocalQuotas, Quota
from griot.notifications.storage.store import in_time, keep_trying
from griot.notifications.storage.transaction import Transaction


class Intake:
    def __init__(self, notifier: Notifier) -> None:
        self.notifier = notifier
        self._direct = DirectSender(notifier)
        self._distress = DistressIntake(self._direct)
        self._quotas = LocalQuotas()
        self._sending: dict[str, Sends] = {}

    async def is_private(self, places: Collection[Place]) -> bool:
        """Whether there has been distress in any of them."""
        known_here = self._distress.private_places.intersection(places)
        return bool(known_here) or await privacy.any_marked(Transaction(self.notifier.store), places)

    async def aclose(self) -> None:
        await self._direct.aclose()

    async def submit(self, submission: Submission) -> Submitted:
        """Returns once someone is sure to be told. Else raises LimitReached, UserErased or StoreError."""
        if isinstance(submission, Distress):
            return await self._distress.submit(submission)
        if self._distress.private_places.intersection(submission.report.places):
            submission = submission.without_turns()
        given, submission = submission, with_policy(submission, self.notifier.profile, self.notifier.keys)
        try:
            return Submitted("reported", await self._save_or_send(submission))
        except Duplicate as duplicate:
            if await self._was_resolved(submission, duplicate.original):
                return await self.submit(replace(given, after=duplicate.original))
            return Submitted("duplicate", duplicate.original)
        except LimitReached as limited:
            await asyncio.gather(self._keep_text(submission), self._pass_critical(submission, limited.quota))
            raise

    async def _was_resolved(self, repeat: Submission, id: str) -> bool:
        """If so, a person who says it again is telling us that it is not mended."""
        if repeat.report.automatic or not repeat.origin or id == repeat.after:
            return False
        original = await in_time(self.notifier.records.get(id, extent="head"), 0.3)
        return bool(original and original.state == "resolved")

    async def _keep_text(self, submission: Submission) -> None:
        if submission.limit and (place := submission.report.place):
            await in_time(keep_text(self.notifier.store, submission, place), 0.5)

    async def _pass_critical(self, submission: Submission, full: Quota) -> None:
        if extra := past_limit(submission, full, self.notifier.keys):
            with suppress(Duplicate):  # An earlier one has gone through.
                log.info("report.past_limit", extra={"report": await self._save_or_send(extra)})

    async def _save_or_send(self, submission: Submission) -> str:
        stored = await submission.in_time(partial(save, self.notifier, submission))
        return stored or await self._send(submission.without_turns())  # Distress cannot be ruled out.

    async def _send(self, submission: Submission) -> str:
        """As `save`, but raises NobodyTold unless a channel takes it in time."""
        notifier, report = self.notifier, submission.report
        if not (limit := notifier.store.storage.direct_cap):
            raise NobodyTold("direct sends are off")
        cap = Quota(notifier.keys.quota("direct"), report.id, limit, CAP_SECONDS)
        try:
            self._quotas.spend([*submission.quotas, cap], report.id)
        except Duplicate as duplicate:
            await self._wait_until_accepted(duplicate.original, submission.deadline)
            raise
        except LimitReached as limited:
            if limited.quota == cap:
                raise NobodyTold("the cap on direct sends is reached") from None
            raise

        self._sending[report.id] = Sends(notifier.audience(report))
        self._direct.start(report.id, partial(self._send_then_store, submission, cap))
        await self._wait_until_accepted(report.id, submission.deadline)
        return report.id

    async def _wait_until_accepted(self, id: str, deadline: float) -> None:
        # If it is no longer being sent and its quotas are still spent, it was accepted earlier.
        if (sends := self._sending.get(id)) and not await sends.is_accepted_by(deadline):
            raise NobodyTold("no channel took the report in time")

    async def _send_then_store(self, submission: Submission, cap: Quota) -> None:
        report = submission.report
        await self._direct.send(report, sends := self._sending[report.id])
        del self._sending[report.id]
        if not sends.accepted:
            for quota in submission.quotas:
                self._quotas.refund(quota)
            if not any(error.may_have_arrived for error in sends.failed.values()):
                self._quotas.refund(cap)
        await keep_trying(self._direct.count_pings)
        if sends.accepted:
            await keep_trying(partial(self._store, submission, sends))

    async def _store(self, submission: Submission, sends: Sends) -> None:
        """Give a report its history, its escalation and the deliveries that it missed."""
        if await self._direct.was_stored(submission.report, sends):
            return
        mark_sent = partial(self._direct.mark_sent, sends)
        try:
            await save(self.notifier, submission, mark_sent)
        except (Duplicate, LimitReached):  # People hold its reference, so it is kept all the same.
            await save(self.notifier, replace(submission, quotas=()), mark_sent)
