"""The one way in for a report: from a call, a chat, an app, or Griot itself.

A bug report is confirmed once Redis has it or, without Redis, once a channel has taken it.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial

from griot.config.log import log
from griot.notifications.delivery import joining, screenshots
from griot.notifications.delivery.direct import CAP_SECONDS
from griot.notifications.delivery.held import Held
from griot.notifications.delivery.holder import Holder
from griot.notifications.delivery.save import keep_text, save
from griot.notifications.delivery.submit_distress import DistressIntake
from griot.notifications.notifier import Notifier
from griot.notifications.reports.record import Record
from griot.notifications.reports.submission import NobodyTold, Submission, Submitted, past_limit, with_policy
from griot.notifications.safeguarding import removal, withholding
from griot.notifications.safeguarding.submission import DistressSubmission
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.quota import Duplicate, LimitReached, LocalQuotas, Quota
from griot.notifications.storage.store import in_time
from griot.notifications.storage.transaction import Transaction, spend

_JOINED = "is not sent, since this repeats an earlier report"
_NOT_STORED = "could not be kept, since the store is unavailable"


class Intake:
    def __init__(self, notifier: Notifier) -> None:
        self.notifier = notifier
        self.holder = Holder(notifier)
        self._distress = DistressIntake(notifier, self.holder)
        self._quotas = LocalQuotas()

    async def is_withheld(self, conversations: Collection[Conversation]) -> bool:
        """Whether there has been distress in any of them, or may have been."""
        return self._distress.was_heard_in(conversations) or await withholding.applies(
            Transaction(self.notifier.store), conversations
        )

    async def until_stored(self, conversations: Collection[Conversation]) -> None:
        """Wait until Redis has all the distress that this process has heard in them."""
        while not all(held.is_stored for held in self.holder.distress_in(conversations)):
            await asyncio.sleep(0.1)

    async def aclose(self) -> None:
        await self.holder.aclose()

    async def submit(self, given: Submission) -> Submitted:
        """Returns once someone is sure to be told. Else raises LimitReached, UserErased or StoreError."""
        if isinstance(given, DistressSubmission):
            return await self._distress.submit(given)
        submission = await self._withhold(given)
        while True:
            try:
                submitted = await self._file_within_limits(submission)
                break
            except Duplicate as same_words:  # Of a report that it does not join.
                submission = replace(submission, after=same_words.original)
        if submitted.status == "duplicate" and given.quotas and not given.report.automatic:
            with suppress(Duplicate, LimitReached):  # Its idempotency key now stands for what it joined.
                await in_time(spend(self.notifier.store, *given.quotas, by=submitted.id), 0.2)
        if not given.screenshot:
            return submitted._replace(screenshot_error=None)
        return (
            submitted if submission.screenshot else submitted._replace(screenshot_error=screenshots.WITHHELD)
        )

    async def _withhold(self, given: Submission) -> Submission:
        """By what is known without Redis. Saving it looks at Redis's marks too."""
        subjects, state = withholding.subjects_of(given.report, given.token_digest), given.conversation_state
        for held in self.holder.distress_in(subjects):
            statements = [each.text for each in held.statements]
            if removal.quotes_user(given.report) and removal.echoes([given.report.description], statements):
                id = held.id if given.fingerprint in held.fingerprints else await self._add_statement(given)
                given = removal.withheld(self.notifier.profile, given, id or held.id)
        is_withheld = self._distress.was_heard_in(subjects) or (state and state.is_withheld)
        return given.without_evidence() if is_withheld else given

    async def _add_statement(self, bug: Submission) -> str:
        """The id of the safeguarding report that has it, if there is one."""
        statement = DistressSubmission.from_bug(bug.report)
        statement = replace(
            statement, conversation_state=bug.conversation_state, waiting_since=bug.waiting_since
        )
        return (await self._distress.submit(statement)).id

    async def _file_within_limits(self, given: Submission) -> Submitted:
        submission = with_policy(given, self.notifier.profile, self.notifier.keys)
        try:
            return await self._file(submission)
        except LimitReached as limited:
            if critical := past_limit(submission, limited.quota, self.notifier.keys):
                with suppress(LimitReached):  # Another has gone through already.
                    submitted = await self._file(critical)
                    log.info("report.past_limit", extra={"report": submitted.id})
                    return submitted
            if submission.limit and (conversation := submission.report.conversation):
                await in_time(keep_text(self.notifier, submission, conversation), 0.5)
            raise

    async def _file(self, submission: Submission) -> Submitted:
        """Raises Duplicate if a quota has seen its words in a report that it does not join."""
        if submitted := await submission.in_time(partial(self._save, submission)):
            return submitted
        return await self._send(submission.without_evidence())  # Distress cannot be ruled out.

    async def _save(self, submission: Submission) -> Submitted:
        try:
            saved = await save(self.notifier, submission)
        except Duplicate as duplicate:
            id = duplicate.original
            record = await self.notifier.records.get(id)
            earlier, is_resolved = (record.report, record.state == "resolved") if record else (None, False)
            if not joining.repeats(self.notifier.profile, submission, id, earlier, is_resolved):
                raise
            return self._joined(submission, id, record)
        if not saved.is_new:
            return self._joined(submission, saved.record.id, saved.record)
        self.holder.hold_stored(submission, saved.record)
        return Submitted("reported", saved.record.id, saved.screenshot_error)

    def _joined(self, submission: Submission, id: str, record: Record | None) -> Submitted:
        """This process is about to confirm that report too, so it holds it, as it now is."""
        if record and (ours := self.holder.find(id)):
            ours[0].submission = ours[0].submission.as_stored_in(record.report)
        elif record:
            self.holder.hold_stored(submission, record)
        return Submitted("duplicate", id, _JOINED)

    async def _send(self, submission: Submission) -> Submitted:
        """Raises NobodyTold unless a channel takes it in time."""
        if not self.holder.direct.is_on:
            raise NobodyTold("direct sends are off")
        try:
            held = self._hold_unconfirmed(submission)
        except Duplicate as duplicate:
            id = duplicate.original
            earlier = next(iter(self.holder.find(id)), None)
            report = earlier.submission.report if earlier else None
            if not joining.repeats(self.notifier.profile, submission, id, report):
                raise
            if not earlier:  # Its quotas are still spent, so its alerts have gone.
                return Submitted("duplicate", id, _JOINED)
            held = earlier
        self.holder.direct.send_now(held)
        if not await held.is_accepted_by(submission.deadline):
            raise NobodyTold("no channel took the report in time")
        return Submitted("reported" if held.id == submission.report.id else "duplicate", held.id, _NOT_STORED)

    def _hold_unconfirmed(self, submission: Submission) -> Held:
        """Within this process's own copy of its quotas. Raises Duplicate, LimitReached or NobodyTold."""
        notifier, report = self.notifier, submission.report
        cap = Quota(notifier.keys.quota("direct"), report.id, notifier.store.storage.direct_cap, CAP_SECONDS)
        try:
            self._quotas.spend([*submission.quotas, cap], report.id)
        except LimitReached as limited:
            if limited.quota == cap:
                raise NobodyTold("the cap on direct sends is reached") from None
            raise

        def withdraw() -> None:
            self.holder.let_go(held)
            for quota in submission.quotas:
                self._quotas.refund(quota)
            if not any(send.error and send.error.may_have_arrived for send in held.sends.values()):
                self._quotas.refund(cap)

        held = Held(notifier, submission, notifier.audience(report))
        held.withdraw = withdraw
        if not (held.sends and self.holder.hold(held)):
            withdraw()
            raise NobodyTold("there is no channel, or no room to hold the report")
        return held
