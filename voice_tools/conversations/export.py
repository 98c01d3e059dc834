"""All that is held about one user, as one person may see it."""

from collections.abc import Mapping

from pydantic import BaseModel, Field

from griot.config.context import Context, Mode, ids_of
from griot.notifications.delivery.submit import Intake
from griot.notifications.oncall.views import NoticeView, ReportView, note_reading, view
from griot.notifications.reports.people import Person
from griot.notifications.reports.turns import Turn
from griot.notifications.storage.keys import Conversation
from griot.voice_tools.conversations import chats, records, sessions, unread
from griot.voice_tools.conversations.search import CallView, show_call
from griot.voice_tools.conversations.transcript import Transcript
from griot.voice_tools.conversations.users import User, holdings


class ConversationView(BaseModel):
    channel: Mode
    id: str
    context: Context
    memory: Mapping[str, str] | None = Field(
        description="What tools and the review have kept. After distress it needs the safeguarding role"
    )
    turns: list[Turn] | None = Field(
        description="A chat's. After distress, or until they are read, they need the safeguarding role"
    )
    limited: tuple[str, ...] = Field((), description="Bug reports past its limit, which alerted nobody")


class UserData(BaseModel):
    ids: list[str]
    reports: list[ReportView]
    calls: list[CallView]
    conversations: list[ConversationView]
    events: list[NoticeView]


async def export_user(intake: Intake, user: User, person: Person) -> UserData | None:
    """None if nothing is held."""
    held = await holdings(intake.notifier, user)
    views = [await view(person, each) async for each in intake.notifier.records.each(held.records, "whole")]
    views.sort(key=lambda each: each.created_at, reverse=True)
    calls = [await show_call(intake, records.id_of(each), person) for each in held.conversations]
    conversations = [await _conversation(intake, each, person) for each in sorted(held.conversations)]
    data = UserData(
        ids=[],
        reports=[each for each in views if isinstance(each, ReportView)],
        calls=sorted(filter(None, calls), key=lambda call: call.at, reverse=True),
        conversations=list(filter(None, conversations)),
        events=[each for each in views if isinstance(each, NoticeView)],
    )
    if not (views or data.calls or data.conversations):
        return None
    contexts = [*data.calls, *(each.context for each in data.conversations)]
    data.ids = sorted({id for each in contexts for id in ids_of(each.user)} & set(user.ids)) or user.ids[:1]
    return data


async def _conversation(
    intake: Intake, conversation: Conversation, person: Person
) -> ConversationView | None:
    store = intake.notifier.store
    session, kept = await sessions.read(store, conversation), await chats.kept(store, conversation)
    waiting = list((await unread.read(store, conversation)).steps.values())
    turns = Transcript(kept or waiting).turns
    limited = await intake.notifier.records.texts_past_limit(conversation, "bug")
    if not (session.exists or turns or limited):
        return None
    has_words = bool(session.memory or turns or limited)
    is_withheld = has_words and await session.is_withheld(intake, conversation)
    if is_withheld and person.is_lead:
        await note_reading(person, store, session.conversations(conversation))
    return ConversationView(
        channel=conversation.mode,
        id=conversation.id,
        context=session.context,
        memory=session.memory if person.is_lead or not is_withheld else None,
        turns=turns if person.is_lead or not (is_withheld or waiting) else None,
        limited=limited if person.is_lead or not is_withheld else (),
    )
