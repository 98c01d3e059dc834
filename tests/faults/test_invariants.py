"""Random sequences of messages, tools, reports, resolves, erasures and stalls keep three promises."""

import asyncio
import random
import re
from dataclasses import dataclass, field

import pytest

from tests.faults.support import ready
from tests.harness import eventually
from tests.notifications.safeguarding.support import (
    BEATEN,
    CARE,
    GRAVE,
    WEARY,
    care_mails,
    said,
    seen_by_team,
    skip,
    told_to_team,
)
from tests.stored import contents

STATEMENT = re.compile(r"secret\d+x\d+z")


@dataclass
class Child:
    number: int
    history: list[str] = field(default_factory=list)
    statements: list[str] = field(default_factory=list)
    """The word that each alone has."""
    erased: bool = False

    @property
    def user(self):
        return {"id": f"child{self.number}id", "name": f"Name{self.number}name"}

    def says(self, rng, *, plainly=False):
        """No rule finds what is said `plainly`, so only the model can flag it."""
        self.statements.append(word := f"secret{self.number}x{len(self.statements)}z")
        text = f"{'il fait noir' if plainly else rng.choice([WEARY, GRAVE, BEATEN])}, {word}"
        return text if plainly or rng.random() < 0.8 else f"{'Le bus passe. ' * 200}{text}"


class World:
    def __init__(self, servers, rng):
        self.servers, self.rng, self.children = servers, rng, []
        self.told_before_flag = set()

    @property
    def griot(self):
        return self.rng.choice(self.servers)

    async def arrive(self):
        self.children.append(child := Child(len(self.children)))
        await self.griot.config(f"chat-{child.number}", user=child.user)
        await self.griot.identify(f"call-{child.number}", user=child.user)

    async def tool(self, child, name, **arguments):
        if self.rng.random() < 0.5:
            return await self.griot.voice(name, f"call-{child.number}", **arguments)
        return await self.griot.chat(name, f"chat-{child.number}", **arguments)

    async def speak(self, child):
        rng, chat = self.rng, f"chat-{child.number}"
        kind = rng.choice(
            ["message", "review", "flag", "bug", "bug with turns", "late flag", "app", "innocent"]
        )
        text = "Ça coupe" if kind == "innocent" else child.says(rng, plainly="flag" in kind)
        if "flag" not in kind:
            child.history.append(text)
        turns = said(*child.history)
        if kind == "message":
            await self.griot.config(chat, user=child.user, turns=turns)
        elif kind == "review":
            await self.griot.backend("POST", f"/api/conversations/{chat}/review", {"turns": turns})
        elif kind == "flag":
            await self.tool(child, "flag-distress", description=text)
        elif kind == "late flag":  # No rule finds it, so the team's alert has it until the flag comes.
            self.told_before_flag.add(STATEMENT.search(text)[0])
            await self.griot.chat("report-bug", chat, description=text, turns=said(text))
            await self.griot.chat("flag-distress", chat, description=text)
        elif kind == "app":
            where = rng.choice([{}, {"conversation_id": chat}])
            await self.griot.backend(
                "POST", "/api/reports", {"description": text, "user": child.user} | where
            )
        else:
            description = f"panne {len(turns)}" if kind == "bug with turns" else text
            await self.tool(child, "report-bug", description=description, turns=turns)

    async def settle(self):
        if reports := await self.griot.reports(kind="distress"):
            action = self.rng.choice(["ack", "resolve"])
            await self.griot.lead("POST", f"/api/reports/{self.rng.choice(reports)['id']}/{action}")

    async def reopen_all(self):
        """So that an erasure holds every statement, and each must then have been told."""
        for report in await self.griot.reports(kind="distress", state="resolved", limit=200):
            await self.griot.lead("POST", f"/api/reports/{report['id']}/reopen")

    async def erase(self, child):
        """Then the call goes on, and a tool retells its history."""
        child.erased = True
        await self.reopen_all()
        (await self.griot.operator("DELETE", f"/api/users/{child.user['id']}")).raise_for_status()
        await self.tool(child, "report-bug", description="Ça coupe encore", turns=said(*child.history))
        await self.arrive()

    async def stall(self, redis, children):
        freezes = self.rng.random() < 0.5
        redis.freeze() if freezes else redis.kill()
        await asyncio.gather(*map(self.speak, self.rng.choices(children, k=6)))
        await asyncio.to_thread(redis.thaw if freezes else redis.start)
        for server in self.servers:
            await ready(server)


@pytest.mark.timeout(300)
@pytest.mark.parametrize("seed", range(4))
async def test_every_statement_reaches_a_contact_alone_and_erasure_is_final(
    start, sandbox, subscriber, redis, advance, seed
):
    rng = random.Random(seed)
    world = World([await start(**CARE, **subscriber), await start(**CARE, **subscriber, worker=False)], rng)
    for _ in range(4):
        await world.arrive()
    steps = ["speak"] * 30 + ["settle"] * 8 + ["erase"] * 3 + ["stall"] * 2
    for step in rng.sample(steps, len(steps)):
        present = [child for child in world.children if not child.erased]
        if step == "speak":
            await asyncio.gather(*map(world.speak, rng.choices(present, k=rng.randint(1, 3))))
        elif step == "settle":
            await world.settle()
        elif step == "erase":
            await world.erase(rng.choice(present))
        else:
            await world.stall(redis, present)
        await eventually(
            lambda: (
                not any(
                    held.is_confirmed and not held.is_stored
                    for each in world.servers
                    for held in each.service.intake.holder
                )
            ),
            30,
        )
        assert not STATEMENT.findall(await seen_by_team(world.griot, "pendre")), step

    griot = world.servers[0]
    owed = {word for child in world.children for word in child.statements}

    async def all_are_stored_and_told():
        skip(griot, advance, 1)
        stored = STATEMENT.findall(repr(await griot.reports(kind="distress", limit=200)))
        return owed <= set(stored) & set(STATEMENT.findall("".join(care_mails(sandbox))))

    await eventually(all_are_stored_and_told, 60)
    await world.servers[1].stop()  # What either still holds in memory is written now.
    await griot.service.intake.aclose()
    assert owed and set(STATEMENT.findall(told_to_team(sandbox))) <= world.told_before_flag

    await griot.resolve_safeguarding()
    skip(griot, advance, 7 * 86400)
    await griot.worked_off()
    stored = repr(await contents(griot.service.store))
    erased = [child for child in world.children if child.erased]
    assert [
        word for child in erased for word in (*child.user.values(), *child.statements) if word in stored
    ] == []
