from datetime import date

from griot import Refused, ToolCall, tool

from . import db


@tool
async def find_patient(call: ToolCall) -> dict[str, str]:
    """Says whose telephone is ringing. Anyone may be holding it, so it gives no more than a first name."""
    phone = (call.context.user or {}).get("phone")
    found = db.connection.execute("SELECT id, name FROM patients WHERE phone = ?", (phone,)).fetchone()
    return {"id": found[0], "name": found[1]} if found else {}


@tool(limit=3)
async def confirm_patient(born: date, call: ToolCall) -> str:
    """Checks who is speaking, by their date of birth."""
    claimed = (call.context.user or {}).get("claimed_id") or call.context.user_id
    query = "SELECT 1 FROM patients WHERE id = ? AND born = ?"
    if not (claimed and db.connection.execute(query, (claimed, born.isoformat())).fetchone()):
        return "That does not match our records."  # A Refused would not count towards the limit.
    await call.remember("patient", claimed)
    return "Thank you, that matches."


@tool(limit=3)
async def book_visit(day: date, call: ToolCall) -> str:
    """Books a visit for the patient who is calling."""
    if not (patient := call.recall("patient")):
        raise Refused(
            "I don't know who is speaking. Check their date of birth, or send them to the front desk."
        )
    db.connection.execute("INSERT OR IGNORE INTO visits VALUES (?, ?)", (day.isoformat(), patient))
    return f"You are booked for {day:%A %d %B}."
