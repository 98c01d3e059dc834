"""Each agent's prompts and tools, assembled once, and the requests built from them. Nothing here does I/O."""

import hmac
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Protocol

from pydantic import BaseModel, BeforeValidator, Field

from griot.config import call_fields
from griot.config.call_fields import CallFields
from griot.config.context import CLAIMED_ID, Context, Mode, OptionalId, User
from griot.config.effort import Choice
from griot.config.env import Lower
from griot.config.profile import Profile, WrongField, blocks_of
from griot.config.prompts import Prompt
from griot.config.schema import Agent, TrialEntry
from griot.config.settings import Settings
from griot.config.text import clean
from griot.notifications.clock import now
from griot.notifications.reports.report import AnyText
from griot.notifications.reports.turns import MAX_TURN, Turn, read_long_history, read_turns
from griot.notifications.storage.keys import digest
from griot.voice_tools.conversations.openrouter import MAX_TOKENS, takes_temperature

TOOL_SECRET = "toolSecret"
"""Its name among a tool's requirements, and a call's tokens."""


class NotConfigured(Exception):
    """A request needs a setting that is not set. The message names it."""


class TurnRequest(BaseModel, frozen=True):
    channel: Annotated[Mode, Lower] = Field(
        "chat", description="Whether the request is for a chat's turn or for a call"
    )
    agent: OptionalId = Field(
        None, description="One of the profile's agents. The default is its `default_agent`"
    )
    user: User | None = Field(None, description="Who is talking: `id`, `name`, `level` and any other details")
    message: AnyText = Field("", description="The user's latest message")
    subject: AnyText = Field("", description="What the conversation is about, for the rules on effort")
    modality: Annotated[Literal["text", "image", "audio"] | None, Lower] = Field(
        None,
        description="What the message holds. An image or audio gets the agent's model for it, if it has one",
    )
    complex: Annotated[bool, BeforeValidator(lambda value: False if value is None else value)] = Field(
        False, description="Asks for high effort"
    )
    ultravox: CallFields | None = Field(None, description="For voice: call settings, over the profile's")
    turns: Any = Field(None, description="The last chat messages, ending with the user's")


async def chat_history(turns: object, message: str) -> list[Turn]:
    """A config request's messages. `message` is the last of them, unless `turns` ends with it already."""
    history, said = await read_long_history(turns), clean(message)
    is_there = history and history[-1].role == "user" and said in history[-1].text
    return [*history, Turn(role="user", text=said)] if said and not is_there else history


class Tools(Protocol):
    """The profile's tools that are on, as models are told of them."""

    profile: Profile

    def names(self, agent: str | None = None, *, telephone_only: bool = False) -> list[str]:
        """An agent's, or all. Either those that it always has, or those that a telephone call adds."""

    def for_chat(self, name: str) -> dict[str, Any]: ...

    def for_ultravox(self, name: str, public_url: str) -> dict[str, Any]: ...

    def digest(self, agent: str) -> str: ...


def auth_tokens(secret: str) -> dict[str, str]:
    """Here, unlike in a static parameter, a call's secret cannot be read back from Ultravox's API."""
    return {TOOL_SECRET: secret}


class Trial(NamedTuple):
    version: str
    """Of its own blocks alone, so that an edit to a tool does not undo its stop."""
    share: float
    prompts: dict[Mode, Prompt]

    def draws(self, conversation_id: str) -> bool:
        """By another hash than the model's."""
        return int(digest("trial", conversation_id), 16) % 10_000 < self.share * 100


class Agents:
    def __init__(self, tools: Tools, settings: Settings) -> None:
        self.profile = profile = tools.profile
        self.tools = tools
        self._settings = settings
        self.chat_tools = {agent: list(map(tools.for_chat, tools.names(agent))) for agent in profile.agents}
        self.prompts: dict[tuple[str, Mode], Prompt] = {}
        self.trials: dict[str, Trial] = {}
        for name, agent in profile.agents.items():
            self.prompts |= {(name, mode): prompt for mode, prompt in self._assemble(name, agent).items()}
            if not agent.trial:
                continue
            # Blocks that the agent has adopted are on trial no more.
            tried = {
                mode: each
                for mode, each in self._assemble(name, agent.trial).items()
                if each.version != self.prompts[name, mode].version
            }
            blocks = blocks_of(agent.trial)
            own = [f"{mode} {profile.block(block)}" for mode in blocks for block in blocks[mode]]
            if tried:
                self.trials[name] = Trial(digest(name, *own)[:12], agent.trial.share, tried)
        self._voice_tools: dict[str, list[dict[str, Any]]] = {}

    def _assemble(self, agent: str, table: Agent | TrialEntry) -> dict[Mode, Prompt]:
        names, told = self.tools.names(agent), self.tools.digest(agent)
        return {
            mode: self.profile.prompt(own, names).with_tools(told) for mode, own in blocks_of(table).items()
        }

    def effort(self, agent: str, turn: TurnRequest) -> Choice:
        message = turn.message or "".join(
            each.text for each in read_turns(turn.turns, 1) if each.role == "user"
        )
        return self.profile.effort.choose(
            self.profile.agents[agent].reasoning_effort,
            message=message,
            subject=turn.subject[:200],
            level=(turn.user or {}).get("level", ""),
            complex=turn.complex,
            protests=bool(self.profile.wording.find("protest", message[:MAX_TURN])),
        )

    def chat_request(
        self, context: Context, prompt: Prompt, choice: Choice, today: str | None = None
    ) -> dict[str, Any]:
        """For OpenRouter, once the history is appended to `messages`. The context names agent and model.

        An eval gives its own `today`, in place of what the clock says.
        """
        agent, effort = self.profile.agent_name(context.agent), choice.effort
        key = next(iter(self._settings.signing_key or self._settings.api_key), "")
        who = context.user_id or context.conversation_id or ""
        system = [
            {"type": "text", "text": prompt.stable, "cache_control": {"type": "ephemeral"}},
            {"type": "text", "text": self._tail(context, prompt, today or self.profile.today(now(), "chat"))},
        ]
        request: dict[str, Any] = {
            "model": context.model,
            "messages": [{"role": "system", "content": system}],
            "reasoning": {"effort": effort},
            "max_tokens": MAX_TOKENS[effort],
            "session_id": context.conversation_id,
            "user": hmac.digest(key.encode(), f"pseudonym:{who}".encode(), "sha256").hex()[:32],
        }
        if tools := self.chat_tools[agent]:
            request["tools"] = tools
        if takes_temperature(str(context.model), effort):
            request["temperature"] = self.profile.agents[agent].temperature
        return request

    def voice_request(
        self, context: Context, prompt: Prompt, fields: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """For Ultravox's `POST /api/calls`. The request's own `fields` count over the profile's."""
        name, settings = self.profile.agent_name(context.agent), self._settings
        metadata = context.model_dump(exclude={"user", "model"}) | {"user_id": context.user_id}
        metadata[f"user_{CLAIMED_ID}"] = (context.user or {}).get(CLAIMED_ID)
        tail = self._tail(context, prompt, self.profile.today(now(), "voice"))
        ours: dict[str, Any] = {
            "model": context.model,
            "systemPrompt": f"{prompt.stable}\n\n{tail}",
            "selectedTools": self.voice_tools(name),
            "metadata": {key: value for key, value in metadata.items() if value},
        }
        if secrets := settings.ultravox_webhook_secret:
            callback = {"url": f"{settings.public_url}/webhooks/ultravox", "secrets": [secrets[0]]}
            ours["callbacks"] = dict.fromkeys(("joined", "ended", "billed"), callback)
        return call_fields.merge(ours, self.profile.call_fields(name), fields or {})

    def _tail(self, context: Context, prompt: Prompt, today: str) -> str:
        """What follows the cached part."""
        return f"{today}\n\n{prompt.about(context.user, self.profile.user_details)}"

    def check(self, name: str, turn: TurnRequest) -> None:
        """Raises WrongField."""
        added: Any = (turn.ultravox or {}).get("selectedTools") or ()
        if taken := set(map(call_fields.tool_name, added)) & set(self.profile.agents[name].tools):
            raise WrongField(
                "ultravox.selectedTools", f"{min(taken)} is the name of one of the agent's own tools"
            )
        if turn.ultravox:  # What is wrong in the profile alone has been warned of at start-up.
            own = self.profile.call_fields(name)
            merged = call_fields.conflicts(call_fields.merge(own, turn.ultravox))
            if faults := [each for each in merged if each not in call_fields.conflicts(own)]:
                raise WrongField("ultravox", "; ".join(faults))

    def voice_tools(self, agent: str) -> list[dict[str, Any]]:
        if agent not in self._voice_tools:
            self._voice_tools[agent] = self.selected(self.tools.names(agent))
        return self._voice_tools[agent]

    def selected(self, names: list[str]) -> list[dict[str, Any]]:
        """As a call's `selectedTools`."""
        url, secrets = self._settings.public_url, self._settings.tool_secret
        if not (url and secrets):
            raise NotConfigured(
                "GRIOT_PUBLIC_URL and GRIOT_TOOL_SECRET must be set, for Ultravox to call the tools"
            )
        return [
            {"temporaryTool": self.tools.for_ultravox(name, url), "authTokens": auth_tokens(secrets[0])}
            for name in names
        ]
