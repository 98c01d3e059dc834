"""Whether OpenRouter, or the endpoint in its place, takes our key and has the chat and analysis models."""

import difflib
from collections.abc import AsyncIterator, Iterator
from typing import NamedTuple, TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from griot.app.diagnosis import Diagnosis
from griot.app.service import Service
from griot.config.env import Env
from griot.notifications.http import network_errors, status_error
from griot.notifications.retry import SendError
from griot.voice_tools.conversations.openrouter import takes_max_tokens
from griot.voice_tools.llm import EndpointSettings

_ANALYSIS = "analysis model"
_URL_FIX = "check OPENROUTER_BASE_URL, and that the server is up"

M = TypeVar("M", bound=BaseModel)


class _Reasoning(BaseModel):
    mandatory: bool | None = None


class _Model(BaseModel):
    id: str
    canonical_slug: str | None = None
    expiration_date: str | None = None
    reasoning: _Reasoning | None = None


class _Catalogue(BaseModel):
    data: list[_Model]

    @property
    def names(self) -> dict[str, _Model]:
        by_slug = {model.canonical_slug: model for model in self.data if model.canonical_slug}
        return by_slug | {model.id: model for model in self.data}

    def find(self, name: str) -> _Model | None:
        return self.names.get(name) or self.names.get(name.partition(":")[0])  # name:nitro is not listed.

    def suggestion(self, name: str) -> str:
        close = difflib.get_close_matches(name, self.names, n=1)
        return f"did you mean {close[0]}?" if close else "choose a model that it lists"


class _ZdrEndpoint(BaseModel):
    model_id: str
    supported_parameters: set[str]


class _ZdrEndpoints(BaseModel):
    data: list[_ZdrEndpoint]


class _Api(NamedTuple):
    """Its methods raise SendError."""

    settings: EndpointSettings
    http: httpx.AsyncClient

    async def get(self, path: str) -> bytes:
        with network_errors():
            response = await self.http.get(f"{self.settings.base_url}/{path}", headers=self.settings.headers)
        if not response.is_success:
            raise status_error(response)
        return response.content

    async def read(self, path: str, form: type[M]) -> M:
        try:
            return form.model_validate_json(await self.get(path))
        except ValidationError:
            raise SendError("the reply has an unknown form", "server") from None


async def check_models(service: Service, env: Env) -> AsyncIterator[Diagnosis]:
    """Chat models are checked only with OPENROUTER_API_KEY, since it is the backend that asks them."""
    pools = service.pools.of_mode("chat") if "OPENROUTER_API_KEY" in env.values else {}
    analysis_model = env.get("GRIOT_ANALYSIS_MODEL") if service.analyst else None
    if not (pools or analysis_model):
        return
    settings = env.read(EndpointSettings)
    for problem in env.problems:
        yield Diagnosis("FAIL", "settings", problem)
    if env.problems or not settings:
        return
    api = _Api(settings, service.http)
    if settings.is_openrouter:
        yield (key := await _key(api))
        if key.level == "FAIL":
            return
    try:
        catalogue = await api.read("models", _Catalogue)
    except SendError as error:
        yield _no_catalogue(settings, error, is_needed=bool(analysis_model))
        return
    for agent, pool in pools.items():
        subject, effort = f"{agent} chat models", service.profile.agents[agent].reasoning_effort
        faults = [fault for name in pool.models for fault in _faults(subject, name, catalogue, effort)]
        for finding in faults or [Diagnosis("ok", subject, ", ".join(pool.models))]:
            yield finding
    if analysis_model and settings.is_openrouter:
        for finding in _faults(_ANALYSIS, analysis_model, catalogue):
            yield finding
        if model := catalogue.find(analysis_model):
            yield await _zero_retention(api, model.id)
    elif analysis_model:
        yield _served_elsewhere(analysis_model, catalogue)


async def _key(api: _Api) -> Diagnosis:
    """OpenRouter lists its models to any key, so that list proves nothing."""
    try:
        await api.get("key")
    except SendError as error:
        if error.reason == "setup":
            fix = "check OPENROUTER_API_KEY, and replace it if it was revoked or has expired"
            return Diagnosis("FAIL", "OpenRouter", f"refuses the key: {error}", fix)
        return Diagnosis("warn", "OpenRouter", f"the key cannot be checked: {error}", _URL_FIX)
    return Diagnosis("ok", "OpenRouter", "accepts the key")


def _no_catalogue(settings: EndpointSettings, error: SendError, *, is_needed: bool) -> Diagnosis:
    subject = "OpenRouter" if settings.is_openrouter else "model endpoint"
    if error.reason == "setup":
        return Diagnosis("FAIL", subject, f"refuses the key: {error}", "check OPENROUTER_API_KEY")
    if is_needed and error.reason in ("network", "timeout"):
        return Diagnosis("FAIL", subject, f"cannot be reached, so nothing is analysed: {error}", _URL_FIX)
    return Diagnosis("warn", subject, f"its models could not be listed: {error}", _URL_FIX)


def _faults(subject: str, name: str, catalogue: _Catalogue, effort: str | None = None) -> Iterator[Diagnosis]:
    if model := catalogue.find(name):
        if effort == "none" and model.reasoning and model.reasoning.mandatory:
            detail = f'{name} must reason, and rejects reasoning_effort = "none"'
            yield Diagnosis("FAIL", subject, detail, 'set the agent\'s reasoning_effort to "minimal" or more')
        if model.expiration_date:
            detail = f"{name} is retired on {model.expiration_date}"
            yield Diagnosis("warn", subject, detail, "move to another model before then")
    elif name.startswith("~") or "@" in name:
        yield Diagnosis("warn", subject, f"{name} is an alias or a preset, which cannot be checked here")
    else:
        yield Diagnosis("FAIL", subject, f"OpenRouter does not list {name}", catalogue.suggestion(name))


async def _zero_retention(api: _Api, name: str) -> Diagnosis:
    """Analysis goes only to an endpoint that retains nothing, and takes every parameter that is sent."""
    try:
        endpoints = (await api.read("endpoints/zdr", _ZdrEndpoints)).data
    except SendError as error:
        detail = f"{name} exists, but the zero-retention endpoints could not be listed: {error}"
        return Diagnosis("warn", _ANALYSIS, detail, "try it with griot calls analyse ID")
    needed = {"response_format", "structured_outputs"} | ({"max_tokens"} if takes_max_tokens(name) else set())
    gaps = [needed - each.supported_parameters for each in endpoints if each.model_id == name]
    fix = "set GRIOT_ANALYSIS_MODEL to one with structured_outputs in OpenRouter's /api/v1/endpoints/zdr"
    if not gaps and name.startswith("~"):
        return Diagnosis(
            "warn", _ANALYSIS, f"{name} is an alias, whose endpoints cannot be checked here", fix
        )
    if not gaps:
        return Diagnosis("FAIL", _ANALYSIS, f"{name} has no zero-retention endpoint", fix)
    if lacking := min(gaps, key=len):
        detail = f"the best zero-retention endpoint of {name} lacks {', '.join(sorted(lacking))}"
        return Diagnosis("FAIL", _ANALYSIS, detail, fix)
    return Diagnosis("ok", _ANALYSIS, f"{name} has a zero-retention endpoint that follows a schema")


def _served_elsewhere(name: str, catalogue: _Catalogue) -> Diagnosis:
    if catalogue.names.keys().isdisjoint((name, f"{name}:latest")):
        # Some servers answer to any name, or to names that they do not list.
        detail = f"the endpoint does not list {name}, and may refuse GRIOT_ANALYSIS_MODEL"
        return Diagnosis("warn", _ANALYSIS, detail, catalogue.suggestion(name))
    return Diagnosis("ok", _ANALYSIS, f"{name} is listed; retention and schemas cannot be checked here")
