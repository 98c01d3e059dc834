"""The chat-completions endpoint, under a run's limits."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import httpx

from griot.config.schema import Retry
from griot.notifications.clock import now
from griot.notifications.retry import SendError, next_try
from griot.voice_tools.llm import Completion, EndpointSettings, Stop, Usage, complete


@dataclass(frozen=True)
class Limits:
    max_cost: float
    deadline_seconds: float
    request_seconds: float
    retries: int
    concurrency: int
    """Conversations in progress per model."""
    backoff: Retry = field(default_factory=lambda: Retry(longest=30, give_up_after=600))


class Endpoint:
    def __init__(self, settings: EndpointSettings, limits: Limits, http: httpx.AsyncClient) -> None:
        self.limits = limits
        self.spent: float | None = None
        self.stopped: str | None = None
        self._ask = partial(complete, settings, http)

    async def complete(
        self, request: Mapping[str, Any], bills: list[Usage], *, may_be_empty: bool = False
    ) -> Completion:
        """Each attempt's usage is added to `bills`. Raises SendError after the last retry, or Stop."""

        def add(bill: Usage) -> None:
            bills.append(bill)
            if bill.cost is not None:
                self.spent = (self.spent or 0) + bill.cost

        since, failures = now(), 0
        while True:
            if not self.stopped and (self.spent or 0) >= self.limits.max_cost:
                self.stopped = f"The cost ceiling of ${self.limits.max_cost:g} was reached (--max-cost)."
            if self.stopped:
                raise Stop(self.stopped)
            try:
                return await self._ask(request, self.limits.request_seconds, add, may_be_empty=may_be_empty)
            except Stop as stop:
                self.stopped = str(stop)
            except SendError as error:
                failures += 1
                due = next_try(self.limits.backoff, error, failures, since)
                if not due or failures > self.limits.retries:
                    raise
                await asyncio.sleep((due - now()).total_seconds())
