"""Reading and checking the settings and the profile. Nothing is connected to, and nothing is started."""

from collections.abc import Iterator
from dataclasses import dataclass

from griot.config.env import Env
from griot.config.profile import SAMPLE, Profile, load_profile
from griot.config.review import shipped_languages
from griot.config.settings import Settings, Storage
from griot.notifications.channels import discover
from griot.notifications.channels.destination import Destination, Setup
from griot.notifications.channels.twilio import TwilioSettings
from griot.notifications.storage.connection import check_url
from griot.voice_tools.offline import OfflineAgents
from griot.voice_tools.review.analysis.reader import ModelReader, model_reader
from griot.voice_tools.runtime.loading import load_toolbox
from griot.voice_tools.runtime.toolbox import Toolbox
from griot.voice_tools.telephone.outbound import DialSettings


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    storage: Storage
    profile: Profile
    destinations: list[Destination]
    twilio: TwilioSettings | None
    toolbox: Toolbox
    analysis: ModelReader | None
    dialling: DialSettings
    warnings: list[str]
    """What is allowed, but is probably not what the operator meant."""


def read_configuration(env: Env, *, delivers: bool = True) -> Configuration:
    """Raises ConfigError with every wrong setting.

    Only a process that `delivers` needs a channel, and secrets that cannot be guessed.
    """
    settings, storage = env.read(Settings), _read_storage(env)
    destinations, toolbox = _read_profile(env, delivers=delivers)
    analysis, dialling = model_reader(env, toolbox.profile), env.read(DialSettings)
    if delivers:
        env.problems += env.guessable
        if settings:
            _check_leads_can_read(env, settings, destinations)
    env.check()
    assert settings and storage and dialling
    if env.any_set(DialSettings) and not (dialling.is_on and env.get("TWILIO_AUTH_TOKEN")):
        env.warnings.append(
            "outbound calls are off without GRIOT_DIAL_FROM, GRIOT_DIAL_PREFIXES and TWILIO_AUTH_TOKEN"
        )
    twilio = env.read(TwilioSettings) if env.get("TWILIO_AUTH_TOKEN") else None
    if not settings.ultravox_api_key:
        for tool in filter(lambda tool: tool.background, toolbox.tools.values()):
            env.warnings.append(f"ULTRAVOX_API_KEY is not set: the result of {tool.name} cannot reach a call")
        if analysis and not toolbox.profile.analysis.chats:
            env.warnings.append("ULTRAVOX_API_KEY is not set: there are no transcripts to analyse")
    env.warn_of_misspellings()
    warnings = [
        *env.warnings,
        *toolbox.profile.call_conflicts,
        *_warnings(settings, has_phones=twilio is not None),
        *(_unread_languages(toolbox.profile, has_analysis=bool(analysis)) if toolbox.reads_distress else ()),
        *_unused_policy(toolbox.profile, destinations),
    ]
    return Configuration(
        settings, storage, toolbox.profile, destinations, twilio, toolbox, analysis, dialling, warnings
    )


def offline_agents(env: Env) -> OfflineAgents:
    """The prompts and tools as they would be served, with no secret in them."""
    env.values.setdefault("GRIOT_PUBLIC_URL", "https://griot.example")
    env.values["GRIOT_TOOL_SECRET"] = "<GRIOT_TOOL_SECRET>"
    return read_agents(env)[0]


def read_agents(env: Env) -> tuple[OfflineAgents, Settings]:
    """For the commands that need no Redis. Raises ConfigError."""
    settings = env.read(Settings)
    _, toolbox = _read_profile(env, delivers=False)
    env.check()
    assert settings
    return OfflineAgents(toolbox, settings), settings


def _read_storage(env: Env) -> Storage | None:
    if storage := env.read(Storage):
        with env.collecting():
            env.warnings += check_url(storage)
    return storage


def _read_profile(env: Env, *, delivers: bool) -> tuple[list[Destination], Toolbox]:
    """The profile's contacts and tools. What is wrong is left in `env.problems`."""
    profile = None
    with env.collecting():
        profile = load_profile(env)
    # A sound one stands in, so that the rest is checked too.
    profile = profile or load_profile(Env({"GRIOT_PROFILE": SAMPLE}))
    problems_before = len(env.problems)
    destinations = discover(Setup(env, profile, env.get("GRIOT_PUBLIC_URL")))
    lacks_channel = len(env.problems) == problems_before and not any(each.is_on_call for each in destinations)
    toolbox = load_toolbox(profile, env, {each.group for each in destinations})
    if delivers and lacks_channel:
        if profile.needs_alerts:
            env.problems.append(
                "no alert channel is set: give SMTP_HOST, GRIOT_EMAIL_FROM and GRIOT_EMAIL_TO, or "
                "TWILIO_ACCOUNT_SID, TWILIO_AUTH_TOKEN, TWILIO_WHATSAPP_FROM and GRIOT_WHATSAPP_TO; "
                "only a profile with no report_bug, flag_distress or review rule can do without"
            )
        else:
            env.warnings.append("no alert channel is set, so Griot's own failures show only in the console")
    return destinations, toolbox


def _check_leads_can_read(env: Env, settings: Settings, destinations: list[Destination]) -> None:
    leads = [each for each in destinations if each.person.is_lead]
    if not leads or settings.safeguarding_key:
        return
    if not (settings.public_url and settings.signing_key):
        env.problems.append(
            "GRIOT_SAFEGUARDING_KEY: is required, since no safeguarding contact can be sent a link "
            "without GRIOT_PUBLIC_URL and GRIOT_SIGNING_KEY, and the admin key reads no safeguarding report"
        )
    elif all(each.masks for each in leads):
        env.warnings.append(
            "no safeguarding contact can sign in, so each can open only the reports in their own alerts: "
            "set GRIOT_SAFEGUARDING_EMAIL_TO or GRIOT_SAFEGUARDING_KEY"
        )


def _warnings(settings: Settings, *, has_phones: bool) -> Iterator[str]:
    secrets = {
        "GRIOT_TOOL_SECRET": (settings.tool_secret, "the voice tools refuse everyone"),
        "GRIOT_API_KEY": (settings.api_key, "the backend's routes refuse everyone"),
        "GRIOT_ADMIN_KEY": (settings.admin_key, "the team cannot use the operator's routes"),
        "GRIOT_SAFEGUARDING_KEY": (settings.safeguarding_key, ""),
        "GRIOT_SIGNING_KEY": (settings.signing_key, "there are no report tokens, console or links in alerts"),
    }
    owners: dict[str, str] = {}
    for name, (values, effect) in secrets.items():
        if effect and not values:
            yield f"{name} is not set: {effect}"
        for other in {owners.setdefault(value, name) for value in values} - {name}:
            yield f"{name} is the same as {other}, so whoever holds one has both"
    if not settings.public_url:
        phones = ", and Twilio's receipts and replies are refused" if has_phones else ""
        yield f"GRIOT_PUBLIC_URL is not set: calls cannot be created, alerts have no link{phones}"


def _unused_policy(profile: Profile, destinations: list[Destination]) -> Iterator[str]:
    rule, groups = profile.oncall.escalation, {each.group for each in destinations}
    if (
        rule.model_fields_set
        and (rule.severities or rule.categories)
        and groups.isdisjoint(step.to for step in rule.steps)
    ):
        wanted = ", ".join(dict.fromkeys(step.to for step in rule.steps)) or "it has no steps"
        yield f"no step of oncall.escalation has a contact ({wanted}), so an ignored report is not escalated"


def _unread_languages(profile: Profile, *, has_analysis: bool) -> Iterator[str]:
    is_analysed = has_analysis and any(each.report == "distress" for each in profile.analysis.fields.values())
    if is_analysed or "distress" in profile.review.words.phrases:
        return
    for locale in sorted({profile.locale, *map(profile.locale_of, profile.agents)}):
        if locale.partition("-")[0].lower() not in shipped_languages():
            yield (
                f"Griot has no phrases of distress for {locale}, so it hears only what the model flags. "
                "Add your own under [review.words.phrases.distress], or turn on analysis: "
                'GRIOT_ANALYSIS_MODEL, and a field with report = "distress"'
            )
