"""Finding calls, as the API, the console and the command line show them.

Each filter has a list, and only the shortest of those that are asked for is read.
"""

import asyncio
from dataclasses import replace
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from griot.config.context import Mode, ids_of
from griot.config.env import Lower
from griot.notifications.delivery.submit import Intake
from griot.notifications.oncall.views import note_reading
from griot.notifications.reports import phones
from griot.notifications.reports.filters import Typed
from griot.notifications.reports.index import id_at
from griot.notifications.reports.people import Person
from griot.notifications.reports.period import Period
from griot.notifications.storage.store import Store, pieces
from griot.voice_tools.conversations import records
from griot.voice_tools.conversations.records import MAX_USES, CallRecord, ToolUse
from griot.voice_tools.conversations.sessions import Session, call_conversation

MAX_READ = 1000


def _number(typed: str | None) -> str | None:
    if typed and not phones.is_number(typed):
        raise ValueError(f"should be a telephone number of at least {phones.FEWEST_DIGITS} digits")
    return typed


class CallFilters(Period, frozen=True):
    channel: Annotated[Mode | None, Lower] = Field(None, description="`chat` for the chats that are kept")
    user_id: Typed | None = None
    phone: Annotated[Typed | None, AfterValidator(_number)] = Field(None, description="However it is typed")
    agent: Annotated[Typed | None, Lower] = None
    end_reason: Annotated[Typed | None, Lower] = None
    failed: Annotated[bool | None, Lower] = Field(None, description="A tool failed, or it ended in an error")

    def matches(self, call: CallRecord) -> bool:
        if self.phone and not phones.belongs_to(self.phone, call.user):
            return False
        known = records.traits(call) | (
            {"user_id": self.user_id} if self.user_id in ids_of(call.user) else {}
        )
        return all(wanted in (None, known[name]) for name, wanted in records.traits(self).items())


class CallView(CallRecord, frozen=True):
    tools: list[ToolUse] = Field(description="Each use of a tool, oldest first")
    tools_truncated: bool = Field(description=f"Only the latest {MAX_USES} uses are kept")
    reports: list[str] = Field(description="Safeguarding reports are shown to operators only")
    limited: tuple[str, ...] = Field((), description="What was reported after its limit. Not in lists")


class CallPage(BaseModel):
    items: list[CallView]
    next: str | None


async def find_calls(intake: Intake, person: Person, filters: CallFilters) -> CallPage:
    """Newest first, with no words of distress. A page can be short, or empty, after MAX_READ calls."""
    calls, cursor = await _find(intake.notifier.store, filters)
    items = []
    for piece in pieces(calls, 20):
        items += await asyncio.gather(
            *(_view(intake, call, replace(person, is_lead=False)) for call in piece)
        )
    return CallPage(items=items, next=cursor)


async def _find(store: Store, filters: CallFilters) -> tuple[list[CallRecord], str | None]:
    """With where to go on from, if there may be older ones."""
    span = (f"({filters.before}", f"[{filters.oldest}")
    lists = [key.name for key in records.lists(store.keys, records.traits(filters), [filters.phone or ""])]
    sizes = await asyncio.gather(*(store.call("ZLEXCOUNT", name, *span[::-1]) for name in lists))
    size, shortest = min(zip(sizes, lists, strict=True))
    positions = await store.call("ZREVRANGEBYLEX", shortest, *span, "LIMIT", 0, MAX_READ)

    calls: list[CallRecord] = []
    read = 0
    for piece in pieces(positions):
        for call in await asyncio.gather(*(records.get(store, id_at(position)) for position in piece)):
            read += 1
            if call and filters.matches(call):
                calls.append(call)
            if len(calls) == filters.limit or read == len(positions):
                return calls, positions[read - 1] if read < size else None
    return [], None


async def show_call(intake: Intake, call_id: str, person: Person | None) -> CallView | None:
    """With no `person`, it is for the backend. A call may be known only by its session or reports."""
    notifier = intake.notifier
    chat = await records.kept_chat(notifier.store, call_id)
    call, session = await records.current(
        notifier.store, chat.conversation if chat else call_conversation(call_id)
    )
    shown = await _view(intake, call, person, is_withheld=session.conversation_state.is_withheld)
    if not (session.exists or shown.reports):
        return None
    limited = await notifier.records.texts_past_limit(call.conversation, "bug")
    return shown.model_copy(update={"limited": limited})


async def _view(
    intake: Intake, call: CallRecord, person: Person | None, *, is_withheld: bool = False
) -> CallView:
    notifier, conversations = intake.notifier, Session(call.context).conversations(call.conversation)
    (tools, is_truncated), ids = await asyncio.gather(
        records.uses_of(notifier.store, call.call_id), notifier.records.ids_filed_from(conversations[0])
    )
    reports = [
        each.id async for each in notifier.records.each(ids, "head") if person or not each.policy.withheld
    ]
    without_words = notifier.profile.analysis.without_words(call.analysis)
    if call.analysis != without_words and (is_withheld or await intake.is_withheld(conversations)):
        if person and person.is_lead:
            await note_reading(person, notifier.store, conversations)
        else:
            call = call.model_copy(update={"analysis": without_words})
    return CallView(**dict(call), tools=tools, tools_truncated=is_truncated, reports=reports)
