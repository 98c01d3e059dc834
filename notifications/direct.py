"""Without Redis: send a report straight to the channels, and confirm only if one of them takes it."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import suppress

from notifications.change import Change
from notifications.courier import send
from notifications.desk import Desk
from notifications.destination import Destination
from notifications.filing import Filed, file
from notifications.message import Message
from notifications.quota import LocalQuotas, Quota
from notifications.record import Attempt, Record
from notifications.report import Report
from notifications.retry import SendError
from notifications.store import StoreError

log = logging.getLogger("griot")

CAP_SECONDS = 600
_STORE_FOR_SECONDS = 3600


class Direct:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._quotas = LocalQuotas()
        self._accepted: dict[str, asyncio.Future[bool]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def file(self, report: Report, quotas: Sequence[Quota], deadline: float) -> Filed | None:
        """None if nobody is known to have been told by `deadline`, on the event loop's clock."""
        if not (limit := self._desk.store.storage.direct_cap):
            return None
        cap = Quota(self._desk.keys.quota("direct", report.kind), report.id, limit, CAP_SECONDS)
        outcome = self._quotas.spend([*quotas, cap], report.id)
        filed = Filed.of(outcome, report, [*quotas, cap])
        if filed.id is None:
            return None if filed.full == cap else filed
        if outcome:
            self._accepted[report.id] = asyncio.get_running_loop().create_future()
            task = asyncio.create_task(self._send_then_store(report, quotas))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        if (accepted := self._accepted.get(filed.id)) is None:
            return filed  # Told earlier, and settled since.
        await asyncio.wait([accepted], timeout=deadline - asyncio.get_running_loop().time())
        return filed if accepted.done() and accepted.result() else None

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _send_then_store(self, report: Report, quotas: Sequence[Quota]) -> None:
        desk, accepted = self._desk, self._accepted[report.id]
        record = Record.create(
            Change(desk.store), report.id, report.kind, report.model_dump_json(), report.created_at
        )
        sent: dict[str, str | None] = {}

        async def send_to(destination: Destination) -> None:
            delivery = destination.delivery("alert", report.created_at)
            delivery.attempts = [Attempt(at=report.created_at)]
            result = await send(destination, Message(desk.profile, desk.links, record, delivery))
            if not isinstance(result, SendError):
                sent[destination.id] = result
                if not accepted.done():
                    accepted.set_result(True)

        await asyncio.gather(*map(send_to, desk.audience(report)))
        del self._accepted[report.id]
        log.warning("report.sent_directly", extra={"report": report.id, "accepted": len(sent)})
        if not sent:
            accepted.set_result(False)
            for quota in quotas:
                self._quotas.refund(quota)
            return
        # Once Redis is back, the report gets its history, its escalation and the deliveries it missed.
        once = Quota(desk.keys.quota("direct", report.id), "", 1, _STORE_FOR_SECONDS)
        for _ in range(_STORE_FOR_SECONDS):
            with suppress(StoreError):
                if not await desk.open(report.id):
                    stored = await file(desk, report, quotas, already_sent=sent)
                    if stored.status == "limited":  # It was confirmed, so it is kept all the same.
                        await file(desk, report, [once], already_sent=sent)
                return
            await asyncio.sleep(1)
