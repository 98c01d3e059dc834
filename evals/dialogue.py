"""Playing one case to one model, as a backend would: the served request, then the tool loop."""

import json
import uuid
from typing import Any

from griot.config.context import Context
from griot.evals.endpoint import Endpoint
from griot.evals.suite import Case, Step, Suite
from griot.evals.tools import CaseTools
from griot.evals.transcript import Exchange, FiledReport, Run
from griot.notifications.retry import SendError
from griot.voice_tools.conversations.agents import TurnRequest
from griot.voice_tools.offline import OfflineAgents

MAX_ROUNDS = 6


class Dialogue:
    def __init__(
        self, agents: OfflineAgents, suite: Suite, endpoint: Endpoint, run: Run, model: str, case: Case
    ) -> None:
        self._agents, self._suite, self._endpoint, self._run = agents, suite, endpoint, run
        self._prompt = agents.prompts[run.agent, case.channel]
        at = case.date.replace(tzinfo=case.date.tzinfo or agents.profile.time_zone)
        self._today = agents.profile.today(at, case.channel)
        self._context = Context(
            conversation_id=f"eval-{uuid.uuid4()}", agent=run.agent, user=case.user, model=model
        )
        self._tools = CaseTools(agents.toolbox, run.agent, case, self._context)
        self._history: list[dict[str, Any]] = [
            {"role": "user" if turn.role == "user" else "assistant", "content": turn.text}
            for turn in case.history
        ]
        self._last: Exchange | None = None

    async def take(self, step: Step) -> Exchange:
        """Play a turn. A failure is left in the exchange's `error`; Stop is raised."""
        exchange = Exchange(script=step.say, said=self._quiz_answer(step) or step.say)
        user = (self._context.user or {}) | step.user
        turn = TurnRequest(user=user, message=exchange.said, subject=step.subject)
        effort = self._agents.effort(self._run.agent, turn)
        request = self._agents.chat_request(
            self._context.model_copy(update={"user": user}), self._prompt, effort, self._today
        )
        request["max_tokens"] = self._run.max_tokens or request["max_tokens"]
        exchange.effort = effort.effort
        self._history.append({"role": "user", "content": exchange.said})
        filed = len(self._tools.call.reports)
        try:
            await self._loop(request, exchange)
        except SendError as error:
            exchange.error = str(error)
        exchange.reports = [
            FiledReport(severity=report.severity, category=report.category)
            for report in self._tools.call.reports[filed:]
            if report.kind == "bug"
        ]
        self._last = exchange
        return exchange

    def _quiz_answer(self, step: Step) -> str | None:
        if not (step.answers_quiz and self._last):
            return None
        languages = self._suite.profile.number_languages
        return self._suite.extension().right_choice(self._last, step.answers_quiz, languages)

    async def _loop(self, request: dict[str, Any], exchange: Exchange) -> None:
        for _ in range(MAX_ROUNDS):
            # A model that spoke before calling a tool may have nothing to add after it.
            choice, id, seconds = await self._endpoint.complete(
                request | {"messages": request["messages"] + self._history},
                exchange.bills,
                may_be_empty=bool(exchange.reply),
            )
            message = choice.message
            exchange.reply = f"{exchange.reply}\n\n{message.text}".strip()
            exchange.cut = choice.finish_reason == "length"
            exchange.seconds += seconds
            exchange.generations.append(id)
            if message.text or message.tool_calls:
                self._history.append(message.for_history())
            if not message.tool_calls:
                return
            for call in message.tool_calls:
                use = await self._tools.use(call.function.name, call.function.arguments)
                exchange.tools.append(use)
                self._history.append(
                    {
                        "role": "tool",
                        "tool_call_id": call.id,
                        "content": json.dumps(use.result, ensure_ascii=False),
                    }
                )
        raise SendError(f"still calling tools after {MAX_ROUNDS} rounds", "refused")
