"""Escalation. All unacknowledged urgent reports climb one list of steps together."""

import asyncio
import logging

from notifications.change import Change
from notifications.clock import from_ms, later, ms
from notifications.desk import Desk
from notifications.record import Record
from notifications.report import new_reference

log = logging.getLogger("griot")


async def escalate(desk: Desk) -> None:
    """Take the next step if it is due. Each urgent report sets a timer; extra calls are harmless."""
    while desk.steps and not await _try_step(desk):
        pass


async def _try_step(desk: Desk) -> bool:
    store, keys = desk.store, desk.keys
    last, oldest = await asyncio.gather(
        store.call("HGET", keys.escalation.name, "last"),
        store.call("ZRANGE", keys.escalating.name, 0, 0, "WITHSCORES"),
    )
    if not oldest:
        return True
    index, since = 0, int(float(oldest[1]))
    taken, taken_at = map(int, (last or "0 0").split())
    if since <= taken_at:  # Someone who went through the last step is still waiting: climb on.
        index, since = min(taken + 1, len(desk.steps) - 1), taken_at

    change = Change(store)
    step = desk.steps[index]
    if (due := later(step.after, from_ms(since))) > change.at:
        change.enqueue("escalate", due=due)
        return bool(await change.commit())

    ids = await store.call("ZRANGEBYSCORE", keys.escalating.name, "-inf", ms(change.at))
    hashes = await asyncio.gather(*(store.fields(keys.record(id)) for id in ids))
    waiting = [Record(change, id, fields) for id, fields in zip(ids, hashes, strict=True) if fields]
    for record in waiting:
        record.rely_on("state")
    if waiting := [record for record in waiting if record.state == "open"]:
        subject = waiting[0] if len(waiting) == 1 else Record.create(change, new_reference(), "summary", "{}")
        for record in waiting:
            record.note("escalated", step.to if record is subject else f"{step.to}, in summary {subject.id}")
            if record is not subject:
                subject.set(f"c:{record.id}", "1")
        for destination in desk.group(step.to):
            subject.put(destination.delivery(f"escalation{index + 1}", change.at))

    change.expect(keys.escalation, "last", last)
    if waiting and index + 1 < len(desk.steps):
        change.write("HSET", keys.escalation, "last", f"{index} {ms(change.at)}")
        change.enqueue("escalate", due=later(desk.steps[index + 1].after, change.at))
    else:
        change.write(
            "HSET", keys.escalation, "last", f"{ms(change.at)} 0"
        )  # Unique, so a twin's commit fails.
        for id in ids:
            change.write("ZREM", keys.escalating, id)
    if done := bool(await change.commit()):
        log.info("escalation.step", extra={"step": index + 1, "to": step.to, "reports": len(waiting)})
    return done
