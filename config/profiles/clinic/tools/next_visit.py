from griot import tool

from .week import DAYS, HOURS, Day


# A real diary would be slow to search, so this runs in the background while the agent keeps talking.
@tool(background=True)
async def next_visit(day: Day) -> str:
    """Finds the first day with visits, from a given day of the week onwards."""
    start = DAYS.index(day)
    found = next(each for each in DAYS[start:] + DAYS[:start] if each in HOURS)
    return f"The next day with visits, from {day.title()}, is {found.title()}, from {HOURS[found]}."
