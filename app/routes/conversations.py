"""What a backend asks for to start a chat turn or a call."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    StringConstraints,
    TypeAdapter,
    model_validator,
)
from starlette.requests import Request

from griot.app.http import ignored
from griot.app.http.auth import BACKEND
from griot.app.http.bodies import read_object
from griot.app.http.idempotency import HEADER, idempotency_key
from griot.app.http.problems import Problem, bad_field
from griot.app.http.routing import route, validated
from griot.app.routes.calls import CallId
from griot.app.service import Service
from griot.config import call_fields
from griot.config.call_fields import CallFields
from griot.config.context import Context, Id, Parties, read_flat, user_id_of
from griot.notifications.clock import now
from griot.notifications.reports.turns import read_long_history
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import Conversation
from griot.notifications.storage.transaction import Conflict
from griot.voice_tools.conversations import records, sessions
from griot.voice_tools.conversations.agents import TurnRequest
from griot.voice_tools.conversations.chats import MAX_KEPT, Said
from griot.voice_tools.conversations.pinning import ConversationConfig
from griot.voice_tools.conversations.sessions import call_conversation
from griot.voice_tools.review.judge import Verdict
from griot.voice_tools.review.reviewer import Reviewed
from griot.voice_tools.ultravox.client import CallNotCreated, CallNotLive
from griot.voice_tools.ultravox.creation import CreatedCall, KeyReused

_TURN = TypeAdapter(TurnRequest)
EXAMPLE_USER = {"id": "u-42", "name": "Alex"}
_HELLO = {"role": "user", "content": "Hello"}

ChatId = Annotated[Id, Field(description="Your own id for the conversation", examples=["c-1"])]

Medium = Literal["webRtc", "serverWebSocket", "twilio", "telnyx", "plivo", "exotel", "sip"]


class NewCall(Parties, frozen=True, defer_build=True):
    medium: Annotated[
        Annotated[dict[Medium, dict[str, Any]], Field(max_length=1)] | None,
        BeforeValidator(lambda given: {given.strip(): {}} if isinstance(given, str) else given),
        AfterValidator(lambda medium: call_fields.check({"medium": medium})["medium"]),
    ] = Field(
        None, description="How the client joins: Ultravox's `medium`, or only its name. WebRTC by default"
    )
    ultravox: CallFields | None = Field(
        None, description="Ultravox's own fields for creating a call, which count over the profile's"
    )


class FlatContext(Context, frozen=True, defer_build=True):
    """A context, in which `user_id`, `user_name` and so on may stand in for `user`."""

    @property
    def also_used(self) -> list[str]:
        return [f"user_{name}" for name in self.user or ()]

    @model_validator(mode="before")
    @classmethod
    def _gather_user(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("user") or {}, dict):
            flat = read_flat({name: value for name, value in given.items() if name != "user"}).user
            return given | {"user": flat | (given.get("user") or {})} if flat else given
        return given


class LiveMessage(BaseModel):
    say: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=5000)] | None = (
        Field(None, description="What the agent says, word for word. Give this or `hang_up`")
    )
    hang_up: Annotated[str, StringConstraints(strip_whitespace=True, max_length=5000)] | None = Field(
        None, description="Ends the call after this farewell, which may be empty"
    )

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.say is None) == (self.hang_up is None):
            raise ValueError("give either say or hang_up")
        return self


class TurnConfig(ConversationConfig):
    verdict: Verdict | None = Field(
        description="Griot's judgement of the user's answer, if the profile checks answers and there is one"
    )


class ReviewRequest(BaseModel):
    turns: list[Any] = Field(description="The last chat messages, ending with the model's reply")


@route(
    "POST",
    "/api/conversations/{id:path}/config",
    BACKEND,
    sent=TurnRequest,
    example={"user": EXAMPLE_USER, "turns": [_HELLO]},
)
async def configure(service: Service, id: ChatId, request: Request) -> TurnConfig:
    """The model, prompt, effort and tools for a turn or a call, as a request that is ready to send."""
    given = await read_object(request)
    ignored.note_unread(request, given, ["turns"])
    async with service.reviewer.listening(Conversation("chat", id), given) as history:
        body = validated(request, _TURN, given)
        agent = service.profile.agent_name(body.agent)
        config, _ = await service.pinning.configure(id, agent, body)
    verdict = None
    if body.channel == "chat":
        if history:
            service.recorder.add(Conversation("chat", id), Said(history[-MAX_KEPT:], user_id_of(body.user)))
        verdict = await service.reviewer.before_reply(
            Conversation("chat", id), agent, history, has_memory=config.has_memory
        )
    if verdict:  # After the cached part, which it must not change.
        config.request["messages"][0]["content"].append(
            {"type": "text", "text": service.reviewer.told_to_model(verdict)}
        )
    return TurnConfig.model_construct(**dict(config), verdict=verdict)


@route(
    "POST",
    "/api/conversations/{id:path}/review",
    BACKEND,
    example={"turns": [_HELLO, {"role": "assistant", "content": "How can I help?"}]},
)
async def review(service: Service, id: ChatId, body: ReviewRequest, request: Request) -> Reviewed:
    """Read the last turns, which end with the model's reply, before that reply is shown."""
    ignored.note_unread(request, dict(body), ["turns"])
    turns = await read_long_history(body.turns)
    if not turns:
        raise bad_field("turns", "should hold chat messages with a role of user or assistant, and text")
    with service.failures.watching_review("chat"):
        reviewed = await service.reviewer.after_reply(Conversation("chat", id), turns)
    service.recorder.add(Conversation("chat", id), Said(turns[-MAX_KEPT:]))
    return reviewed


@route(
    "POST",
    "/api/voice/calls",
    BACKEND,
    status=201,
    example={"user": EXAMPLE_USER},
    openapi={"parameters": [HEADER]},
)
async def create_call(service: Service, body: NewCall, request: Request) -> CreatedCall:
    """Create an Ultravox call, and store who is on it before anyone can join.

    Griot chooses its model and prompt. With no `agent`, it is the profile's default one.
    """
    fields = (body.ultravox or {}) | ({"medium": body.medium} if body.medium else {})
    agent, key = service.profile.agent_name(body.agent), idempotency_key(request)
    with creating(service):
        async with service.creator.once("call", key, body) if key else nullcontext() as work:
            return await service.creator.for_backend(body, agent, fields, work)


@contextmanager
def creating(service: Service) -> Iterator[None]:
    try:
        yield
    except CallNotCreated as error:
        if error.is_fault:
            service.failures.call_not_created(error.cause)
        raise Problem(error.status, str(error), retry_after=error.retry_after) from None
    except KeyReused:
        raise Problem(422, "Idempotency-Key: was already used for another request") from None
    except Conflict:
        raise Problem(409, "Idempotency-Key: another request with it is under way", retry_after=1) from None


@route(
    "POST",
    "/api/voice/calls/{call_id}/messages",
    BACKEND,
    status=204,
    example={"say": "Your table is ready."},
)
async def send_message(service: Service, call_id: CallId, body: LiveMessage) -> None:
    """Have the agent say something in a live call, or end it with a farewell."""
    if body.say:
        message = {"type": "forced_agent_message", "content": body.say}
    else:
        message = {"type": "hang_up", "message": body.hang_up} if body.hang_up else {"type": "hang_up"}
    try:
        await service.ultravox.send_into_call(call_id.strip(), message)
    except CallNotLive:
        raise Problem(409, "call_id: the call is not live") from None
    except SendError as error:
        raise Problem(502, str(error), retry_after=error.retry_after) from None


@route("PUT", "/api/voice/calls/{call_id}/context", BACKEND, status=204, example={"user": EXAMPLE_USER})
async def put_context(service: Service, call_id: CallId, body: FlatContext) -> None:
    """Say who is on a call that the backend created itself."""
    since, context = now(), await sessions.completed(service.store, body)
    await sessions.put_call_context(service.store, call_id, context, since)
    await records.save(service.store, call_conversation(call_id))
