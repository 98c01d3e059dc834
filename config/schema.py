"""The tables of `profile.toml`."""

import re
from datetime import time
from functools import cached_property
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, model_validator

from griot.config.call_fields import CallFields
from griot.config.context import Mode
from griot.config.effort import Effort, EffortRules
from griot.config.env import Lower, Url
from griot.config.hours import Hours
from griot.config.numbers import Number
from griot.config.page_words import PageWords
from griot.config.pool import Pool, model_name
from griot.config.prompts import Calendar
from griot.config.review import Review
from griot.config.table import Count, Name, Seconds, Table, Text
from griot.config.text import chosen
from griot.config.wording import Labels, Replies, Sentences

Severity = Literal["low", "medium", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)
Source = Literal["voice", "chat", "mobile", "backend", "system"]

Locale = Annotated[str, StringConstraints(pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]{2,8})?\Z")]
HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9-]+\Z")]
HEADER_SETTING = re.compile(r"\$\{(\w+)\}")
Model = Annotated[Text, AfterValidator(model_name)]
PoolText = Annotated[str, AfterValidator(lambda text: str(Pool.parse(text)) if text.strip(", ") else "")]


class TrialEntry(Table):
    share: float = Field(ge=0, le=100)
    """The percentage of new conversations that get these blocks in place of the agent's."""
    chat_prompt: tuple[Text, ...] = ()
    voice_prompt: tuple[Text, ...] = ()

    @model_validator(mode="after")
    def _has_blocks(self) -> Self:
        if not (self.chat_prompt or self.voice_prompt):
            raise ValueError("give chat_prompt, voice_prompt or both")
        return self


class Agent(Table):
    llm_model: Model | None = None
    llm_model_pool: PoolText = ""
    image_model: Model | None = None
    audio_model: Model | None = None
    reasoning_effort: Annotated[Effort, Lower] = "low"
    temperature: float = Field(0.2, ge=0, le=1)
    voice_model: Model = "ultravox-v0.7"
    voice_model_pool: PoolText = ""
    voice: Text | None = None
    locale: Locale | None = None
    max_call_seconds: int = Field(3600, ge=10, le=86400)
    recording: bool = False
    withdraw_on_alarm: bool = False
    tools: tuple[Name, ...] = ()
    before_call: Name | None = None
    chat_prompt: tuple[Text, ...] = ()
    voice_prompt: tuple[Text, ...] = Field(min_length=1)
    ultravox: CallFields = {}
    trial: TrialEntry | None = None

    @model_validator(mode="after")
    def _chat_is_whole_or_absent(self) -> Self:
        if self.chat_prompt and not (self.llm_model or self.llm_model_pool):
            raise ValueError("llm_model is required with a chat_prompt")
        if self.trial and self.trial.chat_prompt and not self.chat_prompt:
            raise ValueError("its trial has a chat_prompt, so it needs one of its own to compare with")
        return self

    @model_validator(mode="after")
    def _before_call_is_hidden(self) -> Self:
        if self.before_call in self.tools:
            raise ValueError("the model is not told of the before_call tool, so take it out of tools")
        return self

    @cached_property
    def pools(self) -> dict[Mode, Pool]:
        """For each mode that the agent serves. One with no chat prompt is voice only."""
        pools: dict[Mode, Pool] = {}
        if self.chat_prompt:
            pools["chat"] = Pool.parse(self.llm_model_pool or f"{self.llm_model}:1")
        pools["voice"] = Pool.parse(self.voice_model_pool or f"{self.voice_model}:1")
        return pools

    @cached_property
    def dedicated_models(self) -> dict[str, str]:
        """By modality, for the chat turns that do not use the pool."""
        models = {"image": self.image_model, "audio": self.audio_model}
        return {modality: model for modality, model in models.items() if model}


class Value(Table):
    """Something that a model gives."""

    description: Text
    type: Literal["string", "integer", "number", "boolean"] = "string"
    choices: tuple[Text, ...] = ()

    @property
    def annotation(self) -> Any:
        """For pydantic. A choice may be spelt in any case, and without its accents."""
        if not self.choices:
            return {"string": Text, "integer": int, "number": float, "boolean": bool}[self.type]
        return Annotated[
            Literal[self.choices], BeforeValidator(lambda given: chosen(str(given), self.choices) or given)
        ]


ArgumentName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,63}\Z")]


class Argument(Value):
    required: bool = True


class AnalysisField(Value):
    report: Annotated[Literal[Severity, "distress"] | None, Lower] = None

    @model_validator(mode="after")
    def _reports_only_if_true(self) -> Self:
        if self.report and (self.type != "boolean" or self.choices):
            raise ValueError('a field with a report should have type = "boolean", and no choices')
        return self


class Analysis(Table):
    fields: dict[Name, AnalysisField] = {}
    chats: bool = False
    quiet: float = Field(300, gt=0, le=86400)

    @property
    def reads_distress(self) -> bool:
        return any(field.report == "distress" for field in self.fields.values())

    def without_words(self, values: dict[str, Any] | None) -> dict[str, Any] | None:
        """Null in place of any free text, which may repeat what the user said."""
        choices = {choice for field in self.fields.values() for choice in field.choices}
        return values and {
            name: None if isinstance(value, str) and value not in choices else value
            for name, value in values.items()
        }


class TransferDestination(Table):
    number: Number
    description: Text
    hours: Hours = ()
    """In the profile's time zone."""
    press_key: bool = True
    """Whoever answers must press a key, which a voicemail does not."""


class ToolEntry(Table):
    """A built-in tool, one in `python`, or one forwarded to a `url`."""

    python: Text | None = None
    url: Url | None = None
    method: Annotated[Literal["get", "post", "put", "patch", "delete"], Lower] = "post"
    headers: dict[HeaderName, Text] = {}
    """`${NAME}` in a value stands for that setting."""
    arguments: dict[ArgumentName, Argument] = {}
    description: Text | None = None
    prompt: Text | None = None
    limit: Count | None = None
    deduplicate: bool | None = None
    deadline: float | None = Field(None, gt=0, le=600)
    background: bool | None = None
    precomputable: bool | None = None
    say: dict[Name, Text] = {}
    destinations: dict[Name, TransferDestination] = {}
    """For `transfer_call`."""

    @property
    def header_settings(self) -> list[str]:
        return [name for value in self.headers.values() for name in HEADER_SETTING.findall(value)]

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.python and self.url:
            raise ValueError("give python or url, not both")
        if self.url and "{" in urlsplit(self.url).netloc:
            raise ValueError("a url may have slots in its path and query, but not in its host")
        if not self.url and (self.arguments or self.headers or self.method != "post"):
            raise ValueError("arguments, method and headers are declared here only for a tool with a url")
        return self


class CallFailures(Table):
    end_reasons: tuple[Text, ...]
    description: Text
    severity: Severity = "high"
    category: Name | None = None
    per_hour: Count = 5


class Reports(Table):
    categories: dict[Name, Text] = Field({"other": "Other problem"}, min_length=1)
    default_category: Name = "other"
    per_user_per_hour: Count = 10
    turns: int = Field(0, ge=0, le=50)
    call_failures: CallFailures | None = None


class EscalationStep(Table):
    after: Seconds
    to: Name


class Escalation(Table):
    severities: tuple[Severity, ...] = ("critical",)
    categories: tuple[Name, ...] = ()
    steps: tuple[EscalationStep, ...] = ()


class Flood(Table):
    pings: int = Field(3, ge=0)
    window: Seconds = 600


class QuietHours(Table):
    start: time
    end: time
    severities: tuple[Severity, ...] = ("low",)


class Retry(Table):
    first: Seconds = 1
    longest: Seconds = 900
    give_up_after: Seconds = 86400


class OnCall(Table):
    """Policy. Its names (`email`, `backup`…) are groups of contacts, which the settings fill."""

    first: tuple[Name, ...] = ("email", "whatsapp", "slack")
    fallback: tuple[Name, ...] = ("sms", "backup", "call")
    receipt_timeout: Seconds = 120
    escalation: Escalation = Escalation()
    flood: Flood = Flood()
    quiet_hours: QuietHours | None = None
    retry: Retry = Retry()


class ProfileFile(Table):
    name: Name
    title: Text
    locale: Locale
    time_zone: ZoneInfo = ZoneInfo("UTC")
    calendar: Calendar = Calendar()
    number_languages: tuple[Text, ...] = Field(("en",), min_length=1)
    secret_header: HeaderName = "X-Tool-Secret"
    default_agent: Name
    user_details: tuple[Text, ...] = ("name",)
    sample_report: Text = "The line keeps cutting out."
    agents: dict[Name, Agent]
    effort: EffortRules = EffortRules()
    sentences: Sentences = Sentences()
    tools: dict[Name, ToolEntry] = {}
    reports: Reports = Reports()
    labels: Labels = Labels()
    replies: Replies = Replies()
    safeguarding_page: PageWords = Field(default_factory=PageWords.model_construct)
    oncall: OnCall = OnCall()
    review: Review = Review()
    analysis: Analysis = Analysis()
