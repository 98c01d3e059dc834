from datetime import date

from griot import Refused, ToolCall, tool

from . import db


@tool(limit=3)
async def book_visit(day: date, call: ToolCall) -> str:
    """Books a visit for the patient who is calling."""
    if not (patient := call.context.user_id):
        raise Refused("I can't tell who is calling. Please ring the front desk.")
    db.connection.execute("INSERT OR IGNORE INTO visits VALUES (?, ?)", (day.isoformat(), patient))
    return f"You are booked for {day:%A %d %B}."
