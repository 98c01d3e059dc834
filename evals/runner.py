"""A run: every model through every case, side by side, until done or stopped."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

from griot.evals.checks import Judged
from griot.evals.dialogue import Dialogue
from griot.evals.endpoint import Endpoint
from griot.evals.judge import judge
from griot.evals.suite import Suite
from griot.evals.transcript import Conversation, Run
from griot.voice_tools.llm import Stop
from griot.voice_tools.offline import OfflineAgents

INTERRUPTED = "The run was interrupted."


def plan(
    agents: OfflineAgents,
    agent: str,
    models: Sequence[str],
    cases: Sequence[str],
    repeat: int,
    judge: str | None = None,
    max_tokens: int | None = None,
) -> Run:
    """Every conversation is listed from the start, so that one never played shows as not scored."""
    return Run(
        profile=agents.profile.name,
        agent=agent,
        prompt_versions={
            channel: agents.prompts[agent, channel].version for channel in agents.profile.agents[agent].pools
        },
        tools=[tool.name for tool in agents.toolbox.of_agent(agent)],
        judge=judge,
        max_tokens=max_tokens,
        conversations=[
            Conversation(model=model, case=case, repeat=number)
            for model in dict.fromkeys(models)
            for number in range(1, repeat + 1)
            for case in dict.fromkeys(cases)
        ],
    )


async def play(
    run: Run, agents: OfflineAgents, suite: Suite, endpoint: Endpoint, on_turn: Callable[[], None]
) -> None:
    """Fill `run` in place, so that it keeps what it has if this is cancelled."""
    limits = endpoint.limits
    slots = {model: asyncio.Semaphore(limits.concurrency) for model in run.models}

    async def converse(conversation: Conversation) -> None:
        case = suite.cases[conversation.case]
        dialogue = Dialogue(agents, suite, endpoint, run, conversation.model, case)
        for step in case.turns:
            conversation.exchanges.append(exchange := await dialogue.take(step))
            for check in step.checks:
                if run.judge and isinstance(check, Judged) and not exchange.error:
                    exchange.judgements[check.question] = await judge(
                        endpoint, run.judge, check.question, conversation.exchanges
                    )
            run.spent = endpoint.spent
            on_turn()
            if exchange.error:
                return  # The later turns rely on this one's reply.
        conversation.complete = True

    async def in_turn(conversation: Conversation) -> None:
        async with slots[conversation.model]:
            with suppress(Stop):  # The others' requests in flight are billed anyway: let them finish.
                await converse(conversation)

    run.stopped = INTERRUPTED  # What a saved copy says if the process is killed.
    try:
        async with asyncio.timeout(limits.deadline_seconds), asyncio.TaskGroup() as group:
            for conversation in run.conversations:
                group.create_task(in_turn(conversation))
        run.stopped = endpoint.stopped
    except TimeoutError:
        run.stopped = (
            endpoint.stopped or f"The deadline of {limits.deadline_seconds:g} s passed (--deadline)."
        )
    finally:
        run.spent = endpoint.spent
