"""Asking the model, within bounds of tries and time."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx
from pydantic import Field

from griot.config.env import Env, EnvSettings
from griot.config.profile import Profile
from griot.config.schema import Model
from griot.notifications.retry import SendError
from griot.notifications.storage.keys import digest
from griot.voice_tools.llm import EndpointSettings, Refusal, Stop, Usage, complete
from griot.voice_tools.review.analysis import questions
from griot.voice_tools.review.analysis.questions import Fields, FieldValue, Line, Quotes

PAUSES = (1, 4)
"""Before the second try and the third."""
REQUEST_SECONDS = 80.0
MEND_SECONDS = 300
"""How long to leave a fault that someone must mend, such as a key that is refused."""
_ROUTING = {"require_parameters": True, "data_collection": "deny", "zdr": True}


class AnalysisSettings(EnvSettings):
    analysis_model: Model | None = None
    """The model that reads each ended conversation."""
    analysis_per_day: int = Field(1000, ge=1, le=100_000)
    """The most analyses in 24 hours. Chats may use half."""


class VoidedDistress(SendError):
    """Every part was answered, and the other fields have their values."""


@dataclass
class Reading:
    """It has the answers of the parts that were read, even if another part failed."""

    replies: dict[str, str] = field(default_factory=dict)
    """By a digest of their request. They have been paid for."""
    parts: list[dict[str, FieldValue]] = field(default_factory=list)
    bills: list[Usage] = field(default_factory=list)
    error: SendError | None = None
    """In Griot's words, since a provider's may quote the transcript."""

    @property
    def answers(self) -> dict[str, FieldValue]:
        return questions.merged(self.parts)


class ModelReader(NamedTuple):
    model: str
    per_day: int
    endpoint: EndpointSettings
    fields: Fields

    async def read(
        self,
        http: httpx.AsyncClient,
        lines: Sequence[Line],
        quotes: Quotes,
        seconds: float,
        paid_for: Mapping[str, str],
    ) -> Reading:
        """Only an unusable reply is asked for again here. If it stays so, the error is permanent."""
        bodies = (questions.request(self.model, self.fields, part) for part in questions.parts(lines))
        requests = {digest(json.dumps(body)): body for body in bodies}
        reading = Reading({key: paid_for[key] for key in requests if key in paid_for})
        errors = {key: SendError("no reply in time", "timeout") for key in requests if key not in paid_for}

        async def read_part(key: str) -> None:
            for pause in (0, *PAUSES):
                await asyncio.sleep(pause)
                try:
                    reply = await self._ask(http, requests[key], reading.bills)
                    answers, reading.replies[key] = self._answers(reply, quotes), reply
                except SendError as error:
                    errors[key] = error
                    if not error.permanent:
                        return
                else:
                    errors.pop(key, None)
                    if not self._voided_distress(answers):
                        return

        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*map(read_part, list(errors))), seconds)
        reading.parts = [
            self._answers(reading.replies[key], quotes) for key in requests if key in reading.replies
        ]
        unanswered = (error for key, error in errors.items() if key not in reading.replies)
        reading.error = min(unanswered, key=lambda error: error.permanent, default=None)
        if not reading.error and (name := self._voided_distress(reading.answers)):
            reading.error = VoidedDistress(f"{name} was given no valid value", "refused", permanent=True)
        return reading

    async def _ask(self, http: httpx.AsyncClient, request: dict[str, Any], bills: list[Usage]) -> str:
        request = request | ({"provider": _ROUTING} if self.endpoint.is_openrouter else {})
        try:
            choice = (await complete(self.endpoint, http, request, REQUEST_SECONDS, bills.append)).choice
        except Stop as stop:
            raise SendError(str(stop), "setup", retry_after=MEND_SECONDS) from None
        except Refusal:
            raise
        except SendError as error:
            is_unusable = not error.status and error.reason not in ("timeout", "network")
            wait = MEND_SECONDS if error.permanent else error.retry_after
            raise SendError(
                self._cause(error), error.reason, permanent=is_unusable, retry_after=wait
            ) from None
        if choice.finish_reason == "length":
            raise SendError("the reply was cut off", "refused", permanent=True)
        if choice.message.refusal:
            raise Refusal("the model refused", "refused", permanent=True)
        return choice.message.text

    def _answers(self, reply: str, quotes: Quotes) -> dict[str, FieldValue]:
        try:
            return questions.read_reply(reply, self.fields, quotes)
        except ValueError:
            raise SendError(
                "the reply is not the JSON that was asked for", "refused", permanent=True
            ) from None

    def _voided_distress(self, answers: Mapping[str, FieldValue]) -> str | None:
        """Such a field must not pass for a no."""
        voided = (name for name, answer in answers.items() if not answer.is_valid)
        return next((name for name in voided if self.fields[name].report == "distress"), None)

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
