"""The deliveries that Griot gave up on: replaying them, and dismissing them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from griot.notifications.notifier import Notifier
from griot.notifications.reports.delivery import Delivery
from griot.notifications.reports.people import Person
from griot.notifications.reports.record import Record, split_ref
from griot.notifications.storage import backlog
from griot.notifications.storage.actions import Action

SHOWN = 200
DEAD_LETTER = "dead"
"""A kind of change. Its value has the names of the deliveries that its record then had."""


async def oldest(notifier: Notifier, limit: int | None = None) -> list[str]:
    """The records that have dead letters, oldest first."""
    return list(dict.fromkeys(split_ref(ref)[0] for ref in await backlog.oldest_dead(notifier.store, limit)))


async def without_safeguarding(notifier: Notifier, ids: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that may be dismissed in bulk, and the safeguarding reports, which must each be named."""
    kept = [record.id async for record in notifier.records.each(ids, "head") if record.policy.withheld]
    return [id for id in ids if id not in kept], kept


async def replay(
    notifier: Notifier, ids: Iterable[str], by: Person, action: Action | None = None
) -> list[str]:
    """Queue the records' dead letters again. Returns their refs."""

    def queue(record: Record, delivery: Delivery) -> None:
        delivery.state, delivery.failures = "pending", 0
        delivery.due = delivery.since = record.transaction.at
        delivery.configured_at = None  # The worker's own settings say who the contacts are now.
        record.note("replayed", by.name, by)

    return await _edit_dead(notifier, ids, None, queue, action)


async def dismiss(
    notifier: Notifier,
    ids: Iterable[str],
    by: Person,
    only: Collection[str] | None = None,
    action: Action | None = None,
) -> list[str]:
    """Cancel the records' dead letters, or `only` those with these refs. Returns their refs."""

    def cancel(record: Record, delivery: Delivery) -> None:
        by.must_handle(record.policy)
        delivery.state = "cancelled"
        record.note("dismissed", by.name, by)

    return await _edit_dead(notifier, ids, only, cancel, action)


async def _edit_dead(
    notifier: Notifier,
    ids: Iterable[str],
    only: Collection[str] | None,
    edit: Callable[[Record, Delivery], None],
    action: Action | None,
) -> list[str]:
    """The refs include those of an attempt at this action that was cut off."""
    done = await action.changes(DEAD_LETTER) if action else {}

    async def edit_record(record: Record) -> list[str]:
        dead = record.dead_letters
        refs = [ref for ref in dead if ref not in done and (only is None or ref in only)]
        for ref in refs:
            if action:
                names = " ".join(each.name for each in record.deliveries if each.state != "cancelled")
                action.add_change(record.transaction, DEAD_LETTER, ref, names)
            edit(record, dead[ref])
            record.put(dead[ref])
        return refs

    return [*done, *[ref for id in ids for ref in await notifier.records.update(id, edit_record) or ()]]


async def outcomes(notifier: Notifier, action: Action) -> Counter[str]:
    """What has come so far of the first `SHOWN` dead letters that an action replayed."""
    replayed = sorted((await action.changes(DEAD_LETTER)).items())[:SHOWN]
    ids = {split_ref(ref)[0] for ref, _ in replayed}
    records = {each.id: each for each in await notifier.records.get_many(ids)}
    deleted = await notifier.records.deleted(ids - records.keys())
    found: dict[str, str] = {}
    for ref, names in replayed:
        id, name = split_ref(ref)
        if (record := records.get(id)) and (delivery := record.delivery(name)):
            found |= {record.ref(each): _outcome(each) for each in _in_place_of(record, delivery, names)}
        else:  # An event goes once it is delivered. What a person deletes leaves a mark.
            found[ref] = "cancelled" if record or id in deleted else "sent"
    return Counter(found.values())


def _in_place_of(record: Record, replayed: Delivery, earlier: str) -> list[Delivery]:
    """One whose address has been corrected is cancelled, and the contacts who lacked it get their own."""
    new = [
        each
        for each in record.deliveries
        if (each.cause, each.channel) == (replayed.cause, replayed.channel)
        and each.state != "cancelled"
        and each.name not in earlier.split()
    ]
    return new if new and replayed.state == "cancelled" else [replayed]


def _outcome(delivery: Delivery) -> str:
    if delivery.has_gone:
        return "sent"
    if delivery.failures or delivery.state == "dead":
        return "failed again"
    return "still queued" if delivery.unfinished else delivery.state
