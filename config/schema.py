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
    """The percentage of new conversations that get the trial."""
    chat_prompt: tuple[Text, ...] = ()
    """Blocks in place of the agent's, for chats."""
    voice_prompt: tuple[Text, ...] = ()
    """The same for calls."""

    @model_validator(mode="after")
    def _has_blocks(self) -> Self:
        if not (self.chat_prompt or self.voice_prompt):
            raise ValueError("give chat_prompt, voice_prompt or both")
        return self


class Agent(Table):
    llm_model: Model | None = None
    """The chat model, if there is no pool."""
    llm_model_pool: PoolText = ""
    """A weighted pool of chat models."""
    image_model: Model | None = None
    """The model for a turn whose `modality` is `image`."""
    audio_model: Model | None = None
    """The same for `audio`."""
    reasoning_effort: Annotated[Effort, Lower] = "low"
    """`none`, `minimal`, `low`, `medium` or `high`."""
    temperature: float = Field(0.2, ge=0, le=1)
    """From 0 to 1."""
    voice_model: Model = "ultravox-v0.7"
    """The voice model, if there is no pool."""
    voice_model_pool: PoolText = ""
    """A weighted pool of voice models."""
    voice: Text | None = None
    """The name or id of an Ultravox voice."""
    locale: Locale | None = None
    """The language of its calls, if that is not the profile's."""
    max_call_seconds: int = Field(3600, ge=10, le=86400)
    """The longest that a call may last."""
    recording: bool = False
    """Whether Ultravox records calls."""
    withdraw_on_alarm: bool = False
    """Whether the alarm also withdraws the model, or stops the trial."""
    tools: tuple[Name, ...] = ()
    """Its tools, by their names under `[tools]`."""
    before_call: Name | None = None
    """A tool that says who is ringing, before the greeting."""
    chat_prompt: tuple[Text, ...] = ()
    """The names of its prompt blocks for chats. Without them, it is voice only."""
    voice_prompt: tuple[Text, ...] = Field(min_length=1)
    """The names of its prompt blocks for calls."""
    ultravox: CallFields = {}
    """Any of Ultravox's create-call fields. They count over the keys above."""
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
    """What the model is asked for."""
    type: Literal["string", "integer", "number", "boolean"] = "string"
    """`string`, `integer`, `number` or `boolean`."""
    choices: tuple[Text, ...] = ()
    """The only values allowed."""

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
    """Whether the model must give it."""


class AnalysisField(Value):
    report: Annotated[Literal[Severity, "distress"] | None, Lower] = None
    """A severity, or `distress`. If the field is true, such a report is filed."""

    @model_validator(mode="after")
    def _reports_only_if_true(self) -> Self:
        if self.report and (self.type != "boolean" or self.choices):
            raise ValueError('a field with a report should have type = "boolean", and no choices')
        return self


class Analysis(Table):
    fields: dict[Name, AnalysisField] = {}
    chats: bool = False
    """Whether chats are analysed as well as calls."""
    quiet: float = Field(300, gt=0, le=86400)
    """A chat has ended after this long without a message."""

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
    """The number to ring."""
    description: Text
    """Who is there, for the model."""
    hours: Hours = ()
    """When they are, such as `mon-fri 08:00-18:00`, in the profile's time zone."""
    press_key: bool = True
    """Whether whoever answers must press a key, which a voicemail does not."""


class ToolEntry(Table):
    """A built-in tool, one in `python`, or one forwarded to a `url`."""

    python: Text | None = None
    """A file of the profile, or `package.module:function`."""
    url: Url | None = None
    """Where a forwarded tool is sent. With neither this nor `python`, the tool is built in."""
    method: Annotated[Literal["get", "post", "put", "patch", "delete"], Lower] = "post"
    """A forwarded tool's HTTP method."""
    headers: dict[HeaderName, Text] = {}
    """Its headers. `${NAME}` in a value stands for that setting."""
    arguments: dict[ArgumentName, Argument] = {}
    description: Text | None = None
    """What the model is told, in place of the docstring."""
    prompt: Text | None = None
    """A prompt block for every agent that has the tool."""
    limit: Count | None = None
    """The most uses in one call, or in one hour of a chat."""
    deduplicate: bool | None = None
    """Whether a repeat gets the first reply, without running again."""
    deadline: float | None = Field(None, gt=0, le=600)
    """How long the agent waits in silence, which is 2.2 by default. For a background tool, how long it may
    run."""
    background: bool | None = None
    """Whether the agent goes on talking at once."""
    precomputable: bool | None = None
    """Whether it has no side effect, so that Ultravox may start it early."""
    say: dict[Name, Text] = {}
    """Its sentences, by status."""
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
    """A call that ends for one of these reasons is reported."""
    description: Text
    """The report's text, which may hold `{end_reason}`."""
    severity: Severity = "high"
    """Its severity."""
    category: Name | None = None
    """Its category."""
    per_hour: Count = 5
    """The most such reports in an hour."""


class Reports(Table):
    categories: dict[Name, Text] = Field({"other": "Other problem"}, min_length=1)
    """Each category's name and label."""
    default_category: Name = "other"
    """For a report with no known category."""
    per_user_per_hour: Count = 10
    """The most reports that one user can file in an hour."""
    turns: int = Field(0, ge=0, le=50)
    """How many recent turns a report keeps. With 0 it keeps no transcript either."""
    call_failures: CallFailures | None = None


class EscalationStep(Table):
    after: Seconds
    """How long this step waits."""
    to: Name
    """The group that it alerts."""


class Escalation(Table):
    severities: tuple[Severity, ...] = ("critical",)
    """The severities that escalate until they are acknowledged."""
    categories: tuple[Name, ...] = ()
    """The categories that do so too."""
    steps: tuple[EscalationStep, ...] = ()


class Flood(Table):
    pings: int = Field(3, ge=0)
    """The most pings to one contact in a window. With 0 there is no limit."""
    window: Seconds = 600
    """That window."""


class QuietHours(Table):
    start: time
    """From when pings wait, such as `22:00`."""
    end: time
    """Until when."""
    severities: tuple[Severity, ...] = ("low",)
    """The severities whose pings wait, unless they escalate."""


class Retry(Table):
    first: Seconds = 1
    """The wait after a first failure. It then doubles."""
    longest: Seconds = 900
    """The longest wait."""
    give_up_after: Seconds = 86400
    """When a delivery becomes a dead letter."""


class OnCall(Table):
    """Policy. Its names (`email`, `backup`…) are groups of contacts, which the settings fill."""

    first: tuple[Name, ...] = ("email", "whatsapp", "slack")
    """The groups that get every report."""
    fallback: tuple[Name, ...] = ("sms", "backup", "call")
    """After a failed ping, the first of these that has contacts gets it."""
    receipt_timeout: Seconds = 120
    """A ping with no receipt has failed after this long."""
    escalation: Escalation = Escalation()
    flood: Flood = Flood()
    quiet_hours: QuietHours | None = None
    retry: Retry = Retry()


class ProfileFile(Table):
    name: Name
    """The prefix of the settings that override the profile."""
    title: Text
    """The product's name, as people see it."""
    locale: Locale
    """The language of calls and emails, such as `fr-FR`."""
    time_zone: ZoneInfo = ZoneInfo("UTC")
    """For agents' dates, quiet hours, emails and the console."""
    calendar: Calendar = Calendar()
    number_languages: tuple[Text, ...] = Field(("en",), min_length=1)
    """The languages in which numbers and complaints are read: `fr`, `en` or both, the speaker's first."""
    secret_header: HeaderName = "X-Tool-Secret"
    """The header that carries `GRIOT_TOOL_SECRET`."""
    default_agent: Name
    """The agent for a request that names none."""
    user_details: tuple[Text, ...] = ("name",)
    """The only details of a user that are put into a prompt."""
    sample_report: Text = "The line keeps cutting out."
    """What the caller says in the sample call of `griot dev`."""
    agents: dict[Name, Agent]
    effort: EffortRules = EffortRules()
    sentences: Sentences = Sentences()
    """What tools and the telephone line say. `config/wording.py` lists them."""
    tools: dict[Name, ToolEntry] = {}
    reports: Reports = Reports()
    labels: Labels = Labels()
    """The wording of alerts, listed there too."""
    replies: Replies = Replies()
    """The engineer's commands and Griot's answers, listed there too."""
    safeguarding_page: PageWords = Field(default_factory=PageWords.model_construct)
    """The wording of a lead's pages. `config/page_words.py` lists it."""
    oncall: OnCall = OnCall()
    review: Review = Review()
    analysis: Analysis = Analysis()
