"""Loading a profile: `profile.toml`, the overrides from the environment, prompt blocks and templates."""

import difflib
import unicodedata
from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2
from pydantic import ValidationError

from griot.config.call_fields import conflicts, merge, tool_name
from griot.config.context import Mode
from griot.config.env import Env
from griot.config.files import ConfigError, faults, read_text, read_toml
from griot.config.page_words import PageWords, page_words
from griot.config.pool import Pool
from griot.config.prompts import SLOT, Prompt
from griot.config.review import Wording
from griot.config.schema import Agent, ProfileFile, TrialEntry

SAMPLE = "deblo"
SHIPPED = Path(__file__).parent / "profiles"
_SHARED = Path(__file__).parent / "defaults"
"""Holds the English `prompts` and `templates` that stand in for those that a profile lacks."""
_NOT_OVERRIDDEN = ("tools", "chat_prompt", "voice_prompt", "ultravox", "before_call", "trial")
_AGENT_OVERRIDES = [key for key in Agent.model_fields if key not in _NOT_OVERRIDDEN]


def fill(sentence: str, **values: object) -> str:
    """Put values in a sentence's `{slots}`, in one pass: a value is never read as a slot."""
    return SLOT.sub(lambda slot: str(values.get(slot[1], slot[0])), sentence)


def blocks_of(table: Agent | TrialEntry) -> dict[Mode, tuple[str, ...]]:
    """For each mode that has some."""
    named: dict[Mode, tuple[str, ...]] = {"chat": table.chat_prompt, "voice": table.voice_prompt}
    return {mode: blocks for mode, blocks in named.items() if blocks}


class WrongField(Exception):
    """A request's field does not suit the profile."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field, self.cause = field, cause


class Profile(ProfileFile):
    folder: Path

    @property
    def file(self) -> Path:
        return self.folder / "profile.toml"

    def agent_name(self, name: str | None) -> str:
        """The agent that `name` means: the default one for None. Raises WrongField."""
        known = name.strip().lower() if name else self.default_agent
        if known not in self.agents:
            raise WrongField("agent", f"should be one of {', '.join(self.agents)}")
        return known

    def pool(self, agent: str, mode: Mode) -> Pool:
        """As it is deployed. Raises WrongField."""
        if not (pool := self.agents[agent].pools.get(mode)):
            raise WrongField("channel", f"the agent {agent} has no chat_prompt, so it should be voice")
        return pool

    @cached_property
    def wording(self) -> Wording:
        return Wording(self.number_languages, self.review.words)

    @cached_property
    def staff_wording(self) -> Wording:
        """For engineers' replies, whose built-in commands are English."""
        return Wording([self.locale.partition("-")[0], *self.number_languages, "en"], self.review.words)

    @cached_property
    def page_words(self) -> PageWords:
        return page_words(self.locale, self.safeguarding_page)

    @property
    def needs_alerts(self) -> bool:
        return bool(self.review.rules or self.tools.keys() & {"report_bug", "flag_distress"})

    def is_built_in(self, tool: str) -> bool:
        """Otherwise it is the team's own, and Griot cannot know what running it does."""
        return not (self.tools[tool].python or self.tools[tool].url)

    def locale_of(self, agent: str) -> str:
        return self.agents[agent].locale or self.locale

    def call_fields(self, name: str) -> dict[str, Any]:
        """What it says of an agent's calls, under Ultravox's names."""
        agent = self.agents[name]
        from_keys = {
            "temperature": agent.temperature,
            "languageHint": self.locale_of(name),
            "voice": agent.voice,
            "maxDuration": f"{agent.max_call_seconds}s",
            "recordingEnabled": agent.recording,
        }
        return merge(from_keys, agent.ultravox)

    @property
    def call_conflicts(self) -> list[str]:
        """They do not stop a start, since chat works, and a request may yet mend them."""
        found = ((name, each) for name in self.agents for each in conflicts(self.call_fields(name)))
        return [f"{self.file}: agents.{name}.ultravox: {each}" for name, each in found]

    def prompt(self, own: Collection[str], tools: Collection[str]) -> Prompt:
        """An agent's own blocks, then the block of each of its `tools` that has one."""
        blocks = [*own, *(block for name in tools if (block := self.tools[name].prompt))]
        return Prompt(
            stable="\n\n".join(map(self.block, blocks)),
            known_user=self.block("user"),
            guest=self.block("guest"),
        )

    def today(self, at: datetime, mode: Mode) -> str:
        """What an agent is told of a moment. A chat gets no time, which would change its every request."""
        words, local = self.calendar, at.astimezone(self.time_zone)
        return fill(
            f"{words.today} {words.time}" if mode == "voice" else words.today,
            weekday=words.weekdays[local.weekday()],
            date=local.date().isoformat(),
            time=f"{local:%H:%M}",
            zone=self.time_zone.key,
        )

    def block(self, name: str) -> str:
        path = self._own_or_shared("prompts", f"{name}.txt")
        # Editors differ on trailing spaces and on how they write accents; the prompt's version should not.
        lines = unicodedata.normalize("NFC", read_text(path)).strip().split("\n")
        if not (text := "\n".join(line.rstrip() for line in lines)):
            raise ConfigError(f"{path}: is empty")
        return text

    def render(self, template: str, **values: object) -> str:
        """Render one of the profile's templates."""
        return (
            self._templates.get_template(template).render(profile=self, labels=self.labels, **values).strip()
        )

    def _own_or_shared(self, folder: str, name: str) -> Path:
        own, shared = self.folder / folder / name, _SHARED / folder / name
        return shared if shared.exists() and not own.exists() else own

    @cached_property
    def _templates(self) -> jinja2.Environment:
        return jinja2.Environment(
            loader=jinja2.FunctionLoader(lambda name: read_text(self._own_or_shared("templates", name))),
            autoescape=jinja2.select_autoescape(["html"]),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )


def load_profile(env: Env) -> Profile:
    """The profile that `GRIOT_PROFILE` names. Raises ConfigError with all that is wrong in it."""
    name = env.get("GRIOT_PROFILE") or ("." if Path("profile.toml").is_file() else SAMPLE)
    folder = _folder(name)
    if Path(name, "profile.toml").is_file() and Path(name).resolve() != folder.resolve():
        env.warnings.append(
            f"GRIOT_PROFILE={name} is Griot's own profile; for the folder here, write ./{name}"
        )
    file = folder / "profile.toml"
    data = read_toml(file)
    origins = dict(_override(data, env))
    try:
        profile = Profile.model_validate(data | {"folder": folder})
    except ValidationError as error:
        raise ConfigError(
            *(f"{origins.get(key, f'{file}: {key}')}: {cause}" for key, cause in faults(error))
        ) from None
    if problems := [f"{file}: {key}: {cause}" for key, cause in _broken_references(profile)]:
        raise ConfigError(*problems)
    env.warnings += _misspelt_templates(folder)
    return profile


def _misspelt_templates(folder: Path) -> Iterator[str]:
    """Other names are allowed, since a template may include one."""
    own, known = ({path.name for path in each.glob("templates/*")} for each in (folder, _SHARED))
    for name in sorted(own - known):
        for meant in difflib.get_close_matches(name, known - own, n=1, cutoff=0.8):
            yield f"templates/{name} replaces no template; did you mean {meant}?"


def shipped_profiles() -> list[str]:
    return sorted(path.parent.name for path in SHIPPED.glob("*/profile.toml"))


def _folder(name: str) -> Path:
    shipped = shipped_profiles()
    path = SHIPPED / name.lower() if name.lower() in shipped else Path(name).expanduser().resolve()
    folder = path.parent if path.name == "profile.toml" else path
    if not (folder / "profile.toml").is_file():
        raise ConfigError(
            f"GRIOT_PROFILE: should be {', '.join(shipped)}, or a folder that holds profile.toml"
        )
    return folder


def _override(data: dict[str, Any], env: Env) -> Iterator[tuple[str, str]]:
    """Apply `<PROFILE>_<AGENT>_<KEY>` and `<PROFILE>_<TOOL>_URL`, yielding each key with its variable."""
    for section, keys in (("agents", _AGENT_OVERRIDES), ("tools", ["url"])):
        with suppress(AttributeError, TypeError):  # A section of the wrong shape is for validation to report.
            for name, table in data.get(section, {}).items():
                for key in keys:  # A single model comes before its pool, which may then override it.
                    variable = f"{data.get('name')}_{name}_{key}".upper()
                    if value := env.get(variable):
                        table[key] = value
                        if key in ("llm_model", "voice_model"):
                            table[f"{key}_pool"] = ""
                        yield f"{section}.{name}.{key}", variable
                    elif variable in env.blank and _has_single_model(table, key):
                        table[key] = ""


def _has_single_model(agent: dict[str, Any], key: str) -> bool:
    """Whether `key` is a pool that can be turned off."""
    return key == "voice_model_pool" or (key == "llm_model_pool" and "llm_model" in agent)


def _broken_references(profile: Profile) -> Iterator[tuple[str, str]]:
    """Names that refer to nothing."""
    reports, categories = profile.reports, profile.reports.categories
    failed = reports.call_failures.category if reports.call_failures else None
    reviewed = profile.review.category if "answer_rejected" in profile.review.rules else None
    references: list[tuple[str, Collection[str | None], str, Collection[str]]] = [
        ("default_agent", [profile.default_agent], "agents", profile.agents),
        ("reports.default_category", [reports.default_category], "reports.categories", categories),
        ("review.category", [reviewed], "reports.categories", categories),
        ("reports.call_failures.category", [failed], "reports.categories", categories),
        (
            "oncall.escalation.categories",
            profile.oncall.escalation.categories,
            "reports.categories",
            categories,
        ),
    ]
    blocks: list[tuple[str, str | None]] = [("user_details", "user"), ("user_details", "guest")]
    blocks += [(f"tools.{name}.prompt", tool.prompt) for name, tool in profile.tools.items()]
    for name, agent in profile.agents.items():
        references.append((f"agents.{name}.tools", agent.tools, "tools", profile.tools))
        references.append((f"agents.{name}.before_call", [agent.before_call], "tools", profile.tools))
        for key, entry in ((f"agents.{name}", agent), (f"agents.{name}.trial", agent.trial)):
            for mode, own in blocks_of(entry).items() if entry else ():
                blocks += [(f"{key}.{mode}_prompt", block) for block in own]

        added: Any = agent.ultravox.get("selectedTools") or ()
        for clash in sorted(set(agent.tools) & set(map(tool_name, added))):
            yield (
                f"agents.{name}.ultravox.selectedTools",
                f"{clash} is the name of one of the agent's own tools",
            )

    for key, names, table, known in references:
        yield from ((key, f"{name} is not in [{table}]") for name in names if name and name not in known)
    for key, block in blocks:
        try:
            if block:
                profile.block(block)
        except ConfigError as error:
            yield key, str(error)
