"""A chat backend to copy. It needs `pip install openai httpx`, and imports nothing from Griot.

To chat in a terminal, set GRIOT_URL, GRIOT_API_KEY and OPENROUTER_API_KEY, and run this file.
"""

import asyncio
import json
import logging
import os
import uuid
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx
from openai import APIError, APIStatusError, AsyncOpenAI

Json = dict[str, Any]
log = logging.getLogger(__name__)

GRIOT_SECONDS = 0.9  # For a config or a review. After that, the turn goes on without it.
TOOL_SECONDS = 35.0
MODEL_SECONDS = 120.0  # For one whole stream: keep-alive comments defeat a read timeout.
MAX_ROUNDS = 5
REMEMBERED_CONVERSATIONS = 1000
CONFIRMATION = "✅ {computation}"  # Shown if the model rejects a right answer twice. Add your own words.
GRIOT_ERRORS = (httpx.HTTPError, TimeoutError, ValueError)


class ChatFailed(Exception):
    """The turn has no complete reply. Ask the user to try again."""


class Backend:
    def __init__(self, griot: httpx.AsyncClient, llm: AsyncOpenAI) -> None:
        self.griot, self.llm = griot, llm
        self.last_requests: dict[str, Json] = {}  # With several processes, keep these in a shared store.

    async def reply(self, conversation_id: str, history: list[Json], **context: Any) -> AsyncIterator[str]:
        """Yield the reply in pieces. `history` ends with the user's message. Raises ChatFailed.

        `context` goes into the config request: `agent`, `user`, `subject`, `modality`.
        """
        turns = [{"role": each["role"], "content": text_of(each)} for each in history[-10:]]
        request, verdict = await self.config(conversation_id, turns, context)
        request = request | {"messages": [*request["messages"], *history]}

        for _ in range(2):
            text = ""
            async for piece in self.generate(conversation_id, request, turns):
                text += piece
                if not verdict:
                    yield piece
            retry = await self.review(conversation_id, [*turns, {"role": "assistant", "content": text}])
            if not verdict:
                return  # The user has seen it. The review could still file a report.
            if not retry:
                yield text
                return
            request["messages"].append({"role": "user", "content": retry})

        if not verdict or not verdict["computation"]:  # Only what is right comes with its computation.
            raise ChatFailed("the review refused two replies")
        yield CONFIRMATION.format(computation=verdict["computation"])

    async def config(
        self, conversation_id: str, turns: list[Json], context: Json
    ) -> tuple[Json, Json | None]:
        """The model's request and the verdict, or the conversation's last request if Griot is away."""
        body = context | {"message": turns[-1]["content"], "turns": turns}
        try:
            config = await self.ask_griot(conversation_id, "config", body)
        except GRIOT_ERRORS as error:
            log.warning("No config from Griot: %r", error)
            if conversation_id not in self.last_requests:
                raise ChatFailed("Griot gave no config, and this conversation has no earlier one") from error
            return self.last_requests[conversation_id], None

        request = reusable = config["request"]
        if verdict := config.get("verdict"):  # It ends the system message, and is true of this turn only.
            system = request["messages"][0]
            reusable = request | {"messages": [system | {"content": system["content"][:-1]}]}
        self.last_requests.pop(conversation_id, None)  # So that the longest idle comes first.
        self.last_requests[conversation_id] = reusable
        if len(self.last_requests) > REMEMBERED_CONVERSATIONS:
            del self.last_requests[next(iter(self.last_requests))]
        return request, verdict

    async def review(self, conversation_id: str, turns: list[Json]) -> str | None:
        """What to tell the model, if its reply should not be shown."""
        try:
            return (await self.ask_griot(conversation_id, "review", {"turns": turns})).get("retry")
        except GRIOT_ERRORS as error:
            log.warning("No review from Griot: %r", error)
            return None

    async def ask_griot(self, conversation_id: str, route: str, body: Json) -> Json:
        path = f"/api/conversations/{quote(conversation_id, safe='')}/{route}"
        async with asyncio.timeout(GRIOT_SECONDS):
            return dict((await self.griot.post(path, json=body)).raise_for_status().json())

    async def generate(self, conversation_id: str, request: Json, turns: list[Json]) -> AsyncIterator[str]:
        """Stream the model's text and run its tools, adding both to the request's messages."""
        has_spoken = has_failed = False
        for number in range(1, MAX_ROUNDS + 1):
            is_last = number == MAX_ROUNDS
            options = {"tool_choice": "none"} if is_last and "tools" in request else {}
            answer, separator = Answer(), "\n\n" if has_spoken else ""
            try:
                async for piece in self.stream(request | options, answer):
                    yield separator + piece
                    has_spoken, separator = True, ""
                # A model that spoke before calling a tool may have nothing to add after it.
                if not (answer.is_complete and (has_spoken or answer.calls)):
                    raise ChatFailed("the model's reply is empty or broken off")
            except (APIError, ChatFailed, TimeoutError, ValueError) as error:
                # Text cannot be taken back, and the SDK has already retried the HTTP errors that deserve it.
                if answer.text or has_failed or is_last or isinstance(error, APIStatusError | TimeoutError):
                    raise ChatFailed(f"the model failed: {error!r}") from error
                has_failed = True
                continue
            if answer.text or answer.calls:
                request["messages"].append(answer.message())
            if not answer.calls:
                return
            evidence = {"conversation_id": conversation_id, "turns": turns, "generation_id": answer.id}
            for call in answer.calls.values():
                result = await self.run_tool(call["function"], evidence)
                request["messages"].append({"role": "tool", "tool_call_id": call["id"], "content": result})
        raise ChatFailed("the model keeps calling tools")

    async def stream(self, request: Json, answer: "Answer") -> AsyncIterator[str]:
        deadline = asyncio.get_running_loop().time() + MODEL_SECONDS
        # The SDK refuses OpenRouter's own fields, such as `reasoning`, unless they are in `extra_body`.
        extra = {key: value for key, value in request.items() if key not in ("model", "messages")}
        async with asyncio.timeout_at(deadline):
            chunks = await self.llm.chat.completions.create(
                model=request["model"], messages=request["messages"], stream=True, extra_body=extra
            )
        async with chunks:
            while True:
                async with asyncio.timeout_at(deadline):
                    chunk = await anext(chunks, None)
                if chunk is None:
                    return
                if text := answer.add(chunk.to_dict(warnings=False)):
                    yield text

    async def run_tool(self, function: Json, evidence: Json) -> str:
        body = evidence
        with suppress(ValueError, TypeError):  # Without readable arguments, the tool asks for them.
            body = json.loads(function["arguments"]) | evidence
        path = f"/api/chat/tools/{quote(function['name'], safe='')}"
        try:
            response = await self.griot.post(path, json=body, timeout=TOOL_SECONDS)
            if response.status_code != 404:  # A 404 tells the model which tools there are.
                response.raise_for_status()
        except httpx.HTTPError as error:
            log.warning("No tool result from Griot: %r", error)
            return json.dumps({"status": "unavailable", "message": "The tool failed. Do not say it worked."})
        return response.text


@dataclass
class Answer:
    """One assistant message, put together from the chunks of a stream."""

    id: str | None = None
    text: str = ""
    calls: dict[int, Json] = field(default_factory=dict)
    reasoning: list[Json] | None = None
    others: Json = field(default_factory=dict)  # What we do not know goes back as it came.
    is_complete: bool = False  # The SDK raises nothing when a stream just stops.

    def add(self, chunk: Json) -> str:
        """Take a chunk, and return its text."""
        choice = (chunk.get("choices") or [{}])[0]
        delta, finish = choice.get("delta") or {}, choice.get("finish_reason")
        if finish == "error":
            raise ChatFailed("the provider ended the reply with an error")
        self.id = chunk.get("id") or self.id
        self.is_complete |= bool(finish or chunk.get("usage"))
        for piece in delta.get("tool_calls") or ():
            self.add_to_call(piece)
        if delta.get("reasoning_details") is not None:
            self.add_reasoning(delta["reasoning_details"])
        for key, value in delta.items():
            if value and key not in ("role", "content", "tool_calls", "reasoning_details"):
                self.others[key] = self.others.get(key, "") + value if isinstance(value, str) else value
        if finish == "length":
            self.calls.clear()  # Their arguments may be cut short.
        text: str = delta.get("content") or ""
        self.text += text
        return text

    def add_to_call(self, piece: Json) -> None:
        index = max(self.calls, default=0) if piece.get("index") is None else piece["index"]
        if index not in self.calls:
            id = piece.get("id")
            if not id or any(call["id"] == id for call in self.calls.values()):
                id = f"call_{uuid.uuid4().hex}"
            self.calls[index] = {"id": id, "type": "function", "function": {"name": "", "arguments": ""}}
        # Gemini's thought signature is such a field, and it refuses a call that comes back without it.
        known = ("index", "id", "type", "function")
        self.calls[index] |= {key: value for key, value in piece.items() if value and key not in known}
        function, given = self.calls[index]["function"], piece.get("function") or {}
        function["name"] = function["name"] or given.get("name") or ""
        function["arguments"] += given.get("arguments") or ""

    def add_reasoning(self, items: list[Json]) -> None:
        """The provider wants its reasoning back after a tool call: whole texts, with their signatures."""
        self.reasoning = self.reasoning or []
        for item in items:
            last = self.reasoning[-1] if self.reasoning else {}
            if item.get("type") == last.get("type") == "reasoning.text":
                text = (last.get("text") or "") + (item.get("text") or "")
                self.reasoning[-1] = item | {key: last[key] for key in last if last[key]} | {"text": text}
            else:
                self.reasoning.append(item)

    def message(self) -> Json:
        message = self.others | {"role": "assistant", "content": self.text or None}
        if self.calls:
            message["tool_calls"] = list(self.calls.values())
        if self.reasoning is not None:
            message["reasoning_details"] = [item for item in self.reasoning if not lacks_signature(item)]
        return message


def lacks_signature(item: Json) -> bool:
    """Anthropic and Google refuse a reasoning text that they did not sign."""
    needs_one = str(item.get("format")).startswith(("anthropic", "google"))
    return needs_one and item.get("type") == "reasoning.text" and not item.get("signature")


def text_of(message: Json) -> str:
    """Without its images: Griot takes at most 1 MiB."""
    content = message.get("content") or ""
    return (
        content if isinstance(content, str) else " ".join(part["text"] for part in content if "text" in part)
    )


async def main() -> None:
    headers = {"Authorization": f"Bearer {os.environ['GRIOT_API_KEY']}"}
    llm_url = os.environ.get("OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1")
    async with (
        httpx.AsyncClient(base_url=os.environ["GRIOT_URL"], headers=headers) as griot,
        AsyncOpenAI(base_url=llm_url, api_key=os.environ["OPENROUTER_API_KEY"]) as llm,
    ):
        backend, conversation_id = Backend(griot, llm), str(uuid.uuid4())
        history: list[Json] = []
        while said := await asyncio.to_thread(input, "\n> "):
            asked, text = {"role": "user", "content": said}, ""
            try:
                async for piece in backend.reply(conversation_id, [*history, asked], user={"id": "u-42"}):
                    print(piece, end="", flush=True)
                    text += piece
                history += [asked, {"role": "assistant", "content": text}]
            except ChatFailed as error:
                print(f"Please try again: {error}")


if __name__ == "__main__":
    with suppress(EOFError):
        asyncio.run(main())
