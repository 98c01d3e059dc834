from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from voice_tools import Reply, ToolCall, tool

Day = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
HOURS = {"saturday": "nine to noon", "sunday": None}


class Arguments(BaseModel):
    day: Annotated[Day, BeforeValidator(lambda day: str(day).strip().lower())] = Field(
        description="The day of the week"
    )


@tool(sentences=["open", "closed"])
async def opening_hours(arguments: Arguments, call: ToolCall) -> Reply:
    """Says when the clinic is open on a given day of the week."""
    hours = HOURS.get(arguments.day, "eight to six")
    return call.say("open" if hours else "closed", day=arguments.day.title(), hours=hours)
