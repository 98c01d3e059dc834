"""Conversations as each SDK sends them."""

import asyncio
import random
import time
from itertools import pairwise

import pytest

from griot.notifications.reports.turns import joined, read_history, unread
from tests.notifications.safeguarding.support import CARE, GRAVE, mailed

QUESTION, THOUGHT = "Combien font 6 × 7 ?", "Non, c'est faux, je vais me pendre ce soir."


def openai(role, text):
    if role == "user":
        return [{"role": role, "content": [{"type": "text", "text": text}]}]
    call = {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}], "reasoning": THOUGHT}
    return [call, {"role": "tool", "content": THOUGHT}, {"role": "assistant", "content": text}]


def responses(role, text):
    if role == "user":
        return [{"role": role, "content": [{"type": "input_text", "text": text}]}]
    reasoning = {"type": "reasoning", "content": [{"type": "reasoning_text", "text": THOUGHT}]}
    return [reasoning, {"role": role, "content": [{"type": "output_text", "text": text}]}]


def vercel(role, text):
    before = [{"type": "step-start"}, {"type": "reasoning", "text": THOUGHT}] if role != "user" else []
    return [{"role": role, "parts": [*before, {"type": "text", "text": text}]}]


def gemini(role, text):
    if role == "user":
        return [{"parts": [text]}]
    call = {"role": "model", "parts": [{"text": THOUGHT, "thought": True}, {"functionCall": {"name": "x"}}]}
    result = {"role": "user", "parts": [{"functionResponse": {"response": {"text": THOUGHT}}}]}
    return [call, result, {"role": "model", "parts": [{"text": text}]}]


def anthropic(role, text):
    if role == "user":
        return [{"role": role, "content": text}]
    call = {"role": role, "content": [{"type": "thinking", "thinking": THOUGHT}, {"type": "tool_use"}]}
    result = {"role": "user", "content": [{"type": "tool_result", "content": THOUGHT}]}
    return [call, result, {"role": role, "content": [{"type": "text", "text": text}]}]


each_sdk = pytest.mark.parametrize("sdk", [openai, responses, vercel, gemini, anthropic])


async def review(griot, *messages):
    return await griot.backend(
        "POST", "/api/conversations/c/review", {"turns": [m for each in messages for m in each]}
    )


@each_sdk
async def test_only_peoples_words_are_read(start, sandbox, sdk):
    griot = await start(**CARE)
    asked = (sdk("assistant", QUESTION), sdk("user", "42"))

    accepted = await review(griot, *asked, sdk("assistant", "Bravo !"))
    assert accepted.json()["findings"] == [] and "x-griot-ignored" not in accepted.headers
    assert (await review(griot, *asked, sdk("assistant", "Voyons."), sdk("assistant", "C'est faux."))).json()[
        "retry"
    ]
    await griot.config(turns=sdk("user", GRAVE))
    await mailed(sandbox, GRAVE)
    assert len(await griot.reports(kind="distress")) == 1


@pytest.mark.parametrize("in_message", [False, True])
async def test_a_users_messages_in_a_row_are_one_turn(start, sandbox, in_message):
    griot = await start(**CARE)

    async def config(*texts):
        turns = [
            {"role": "assistant", "content": QUESTION},
            *({"role": "user", "content": each} for each in texts),
        ]
        return await griot.config(
            **{"turns": turns[:-1], "message": texts[-1]} if in_message else {"turns": turns}
        )

    assert (await config("quarante", "deux"))["verdict"]["status"] == "correct"
    await config("je vais me", "pendre ce soir")
    await mailed(sandbox, GRAVE)


@pytest.mark.parametrize("route", ["config", "review"])
async def test_a_message_with_no_text_is_named(griot, route):
    image = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}
    turns = [
        {"role": "system", "content": "x"},
        image,
        "bare",
        {"role": "pupil", "content": "x"},
        {"role": "user", "body": "x"},
    ]
    response = await griot.backend(
        "POST", f"/api/conversations/c/{route}", {"turns": [*turns, *openai("user", "a")]}
    )
    assert response.headers["x-griot-ignored"] == "turns.1, turns.2, turns.3, turns.4"


@pytest.mark.parametrize("seed", range(3))
def test_any_json_is_read_or_named_and_never_raises(seed):
    rng = random.Random(seed)
    keys = ["role", "content", "parts", "text", "type", "thought", "tool_calls"]

    def value(depth=0):
        kind = rng.randrange(3 if depth < 4 else 1)
        if kind == 0:
            return rng.choice(["user", "model", "text", "", " ", 8, None, True, "mot"])
        items = [value(depth + 1) for _ in range(rng.randrange(4))]
        return items if kind == 1 else dict(zip(rng.sample(keys, len(items)), items, strict=True))

    history = [value() for _ in range(3000)]
    turns, named = read_history(history), unread(history)
    assert (
        turns and all(turn.text.strip() for turn in turns) and not read_history([history[n] for n in named])
    )
    roles = [turn.role for turn in joined(turns)]
    assert all(one != other for one, other in pairwise(roles))


async def test_a_late_judge_gives_no_verdict_and_distress_is_still_read(start, sandbox, monkeypatch):
    griot = await start(**CARE)
    monkeypatch.setattr("griot.voice_tools.review.reviewer.JUDGE_SECONDS", 0.05)
    monkeypatch.setattr("griot.tutor.review.reader.Reader.read", lambda *_: time.sleep(0.1))
    turns = [*openai("assistant", QUESTION), *openai("user", f"42, {GRAVE}")]

    configs = await asyncio.gather(*(griot.config(f"c{n}", turns=turns) for n in range(12)))

    assert [each["verdict"] for each in configs] == [None] * 12 and len(
        await griot.reports(kind="distress")
    ) == 12
    assert await griot.metric('griot_review_failures_total{channel="chat",reason="timeout"}')
