"""The deliveries that Griot gave up on: replaying them, and dismissing them."""

from collections.abc import Callable, Collection, Iterable, Sequence

from griot.notifications.notifier import Notifier
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.people import Person
from griot.notifications.reports.record import Record, split_ref
from griot.notifications.storage import backlog

SHOWN = 200


async def oldest(notifier: Notifier, limit: int | None = None) -> list[str]:
    """The records that have dead letters, oldest first."""
    return list(dict.fromkeys(split_ref(ref)[0] for ref in await backlog.oldest_dead(notifier.store, limit)))


async def without_safeguarding(notifier: Notifier, ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that may be dismissed in bulk, and the safeguarding reports, which must each be named."""
    kept = [record.id async for record in notifier.records.each(ids, "head") if record.policy.withheld]
    return [id for id in ids if id not in kept], kept


async def replay(notifier: Notifier, ids: Iterable[str], by: Person) -> list[str]:
    """Queue the records' dead letters again. Returns their refs."""

    def queue(record: Record, delivery: Delivery) -> None:
        delivery.state, delivery.failures = "pending", 0
        delivery.due = delivery.since = record.transaction.at
        delivery.configured_at = None  # The worker's own settings say who the contacts are now.
        record.note("replayed", by.name, by)

    return await _edit_dead(notifier, ids, None, queue)


async def dismiss(
    notifier: Notifier, ids: Iterable[str], by: Person, only: Collection[str] | None = None
) -> list[str]:
    """Cancel the records' dead letters, or `only` those with these refs. Returns their refs."""

    def cancel(record: Record, delivery: Delivery) -> None:
        by.must_handle(record.policy)
        delivery.state = "cancelled"
        record.note("dismissed", by.name, by)

    return await _edit_dead(notifier, ids, only, cancel)


async def _edit_dead(
    notifier: Notifier,
    ids: Iterable[str],
    only: Collection[str] | None,
    edit: Callable[[Record, Delivery], None],
) -> list[str]:
    async def edit_record(record: Record) -> list[str]:
        dead = record.dead_letters
        refs = [ref for ref in dead if only is None or ref in only]
        for ref in refs:
            edit(record, dead[ref])
            record.put(dead[ref])
        return refs

    return [ref for id in ids for ref in await notifier.records.update(id, edit_record) or ()]
