"""Asking the model, within bounds of tries and time."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import httpx
from pydantic import Field

from griot.config.env import Env, EnvSettings
from griot.config.profile import Profile
from griot.config.schema import Model
from griot.notifications.reports.turns import Turn
from griot.notifications.retry import SendError
from griot.voice_tools.llm import EndpointSettings, Stop, Usage, complete
from griot.voice_tools.review.analysis import questions
from griot.voice_tools.review.analysis.questions import Fields, FieldValue, Line

PAUSES = (1, 4)
"""Before the second try and the third."""
REQUEST_SECONDS = 80.0
_ROUTING = {"require_parameters": True, "data_collection": "deny", "zdr": True}


class AnalysisSettings(EnvSettings):
    analysis_model: Model | None = None
    analysis_per_day: int = Field(1000, ge=1, le=100_000)


@dataclass
class Reading:
    """It has the answers of the parts that were read, even if another part failed."""

    answers: dict[str, FieldValue] = field(default_factory=dict)
    bills: list[Usage] = field(default_factory=list)
    error: str | None = None
    """In Griot's words, since a provider's may quote the transcript."""


class ModelReader(NamedTuple):
    model: str
    per_day: int
    endpoint: EndpointSettings
    fields: Fields

    async def read(
        self, http: httpx.AsyncClient, lines: Sequence[Line], turns: Sequence[Turn], seconds: float
    ) -> Reading:
        reading, parts = Reading(), questions.parts(lines)
        found: dict[int, dict[str, FieldValue]] = {}

        async def read_part(index: int) -> None:
            for pause in (*PAUSES, None):
                try:
                    found[index] = await self._ask(http, parts[index], turns, reading.bills)
                    return
                except Stop as stop:
                    reading.error = str(stop)
                    return
                except SendError as error:
                    reading.error = self._cause(error)
                    await asyncio.sleep(max(pause, error.retry_after) if pause else 0)

        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*map(read_part, range(len(parts)))), seconds)
        reading.error = None if len(found) == len(parts) else reading.error or "no reply in time"
        reading.answers = questions.merged([found[index] for index in sorted(found)])
        return reading

    async def _ask(
        self, http: httpx.AsyncClient, part: list[Line], turns: Sequence[Turn], bills: list[Usage]
    ) -> dict[str, FieldValue]:
        request = questions.request(self.model, self.fields, part)
        request |= {"provider": _ROUTING} if self.endpoint.is_openrouter else {}
        choice = (await complete(self.endpoint, http, request, REQUEST_SECONDS, bills.append)).choice
        if choice.finish_reason == "length":
            raise SendError("the reply was cut off", "server")
        if choice.message.refusal:
            raise SendError("the model refused", "refused")
        try:
            return questions.read_reply(choice.message.text, self.fields, turns)
        except ValueError:
            raise SendError("the reply is not the JSON that was asked for", "server") from None

    def _cause(self, error: SendError) -> str:
        if error.status in (404, 503) and self.endpoint.is_openrouter:
            return f"HTTP {error.status}: no provider of this model may meet require_parameters and zdr"
        if error.status:
            return "an error inside an HTTP 200" if error.status == 200 else f"HTTP {error.status}"
        return str(error)


def model_reader(env: Env, profile: Profile) -> ModelReader | None:
    """None while analysis is off. What is wrong is left in `env.problems`."""
    if not ((settings := env.read(AnalysisSettings)) and settings.analysis_model):
        return None
    if not profile.analysis.fields:
        env.warnings.append("GRIOT_ANALYSIS_MODEL is set, but the profile has no [analysis.fields]")
        return None
    if not (endpoint := env.read(EndpointSettings)):
        return None
    return ModelReader(settings.analysis_model, settings.analysis_per_day, endpoint, profile.analysis.fields)
