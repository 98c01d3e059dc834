from griot import tool

from .week import HOURS, Day


@tool(precomputable=True)
def opening_hours(day: Day) -> str:
    """Says when the clinic is open on a given day of the week."""
    if day not in HOURS:
        return f"We are closed on {day.title()}."
    return f"On {day.title()} we are open from {HOURS[day]}."
