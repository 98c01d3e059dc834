"""Flood control: a few pings per phone and window, the first critical one, then one summary."""

from datetime import datetime

from pydantic import BaseModel

from notifications.clock import later
from notifications.desk import Desk
from notifications.destination import Destination
from notifications.record import Delivery, Record
from notifications.report import new_reference


class Gate(BaseModel):
    """One phone's window. A ping that is being retried keeps its place, so an outage ends without a burst."""

    pings: dict[str, datetime] = {}
    critical: dict[str, datetime] = {}
    summary: str | None = None

    def admit(self, id: str, critical: bool, at: datetime, limit: int, window: float) -> bool:
        self.pings = {id: then for id, then in self.pings.items() if later(window, then) > at}
        self.critical = {id: then for id, then in self.critical.items() if later(window, then) > at}
        first_critical = critical and (not self.critical or id in self.critical)
        has_room = id in self.pings or len(self.pings) < limit
        if first_critical:
            self.critical[id] = at
        if has_room:
            self.pings[id] = at
        return has_room or first_critical


async def admits(desk: Desk, record: Record, delivery: Delivery, phone: Destination) -> bool:
    """Whether this ping may go now. If not, the record's pending edits fold it into the phone's summary."""
    policy, change, key = desk.profile.oncall.flood, record.change, desk.keys.phone(phone.id)
    if not policy.pings or record.kind != "bug" or delivery.cause not in ("alert", "fallback"):
        return True
    stored = await desk.store.call("HGET", key.name, "gate")
    gate = Gate.model_validate_json(stored or "{}")
    admitted = gate.admit(
        record.id, record.report.severity == "critical", change.at, policy.pings, policy.window
    )
    if not admitted:
        gate.summary = await _open_summary(desk, record, delivery, phone, gate)
        change.write("HSET", desk.keys.record(gate.summary), f"c:{record.id}", "1", "joined", record.id)
        delivery.state, delivery.summary = "summarised", gate.summary
        record.put(delivery)
    change.expect(key, "gate", stored)
    change.write("HSET", key, "gate", gate.model_dump_json())
    return admitted


async def _open_summary(desk: Desk, record: Record, held: Delivery, phone: Destination, gate: Gate) -> str:
    """The phone's summary if it has not left yet, else a new one, due when the window has room."""
    change, field = record.change, f"d:{held.name}"
    if gate.summary:
        key = desk.keys.record(gate.summary)
        stored = await desk.store.call("HGET", key.name, field)
        if stored and Delivery.model_validate_json(stored).state == "pending":
            change.expect(key, field, stored)
            return gate.summary
    summary = Record.create(change, new_reference(), "summary", "{}")
    summary.put(phone.delivery(held.cause, later(desk.profile.oncall.flood.window, min(gate.pings.values()))))
    return summary.id
