"""Making an Ultravox account match the profile: durable tools, agents, and the account webhook."""

import json
import re
from collections.abc import AsyncIterator, Mapping
from typing import Any

from griot.config import call_fields
from griot.config.files import ConfigError
from griot.config.settings import Settings
from griot.notifications.storage.keys import digest
from griot.voice_tools.conversations.agents import Agents, auth_tokens
from griot.voice_tools.conversations.records import EVENTS
from griot.voice_tools.ultravox import names
from griot.voice_tools.ultravox.client import Ultravox

Resource = dict[str, Any]

_TOOL_PATH = "/api/voice/tools/"
_WEBHOOK_PATH = "/webhooks/ultravox"
UNHEALTHY = "Ultravox marks the webhook as unhealthy, so calls' events may not be arriving"
_NO_DATE = (
    "a synced agent's prompt is fixed, so it is not told the date or the time. "
    "If it needs them, as for a booking tomorrow, let Griot create its calls"
)
_NOT_IN_A_TEMPLATE = (
    *("metadata", "initialState", "initialMessages"),
    *("firstSpeaker", "experimentalSettings", "transcriptOptional"),
)
_DEFAULTS: dict[str, Any] = {
    "medium": {"webRtc": {}},
    "firstSpeakerSettings": {"agent": {}},
    "joinTimeout": "30s",
    "initialOutputMedium": "MESSAGE_MEDIUM_VOICE",
    "retentionPolicy": "CALL_RETENTION_POLICY_RETAIN",
}
_NO_DEFAULT = (
    "voice",
    "externalVoice",
    "voiceOverrides",
    "timeExceededMessage",
    "vadSettings",
    "dataConnection",
)
_MAX_SECRET, _MAX_URL = 120, 200
_DURATION = re.compile(r"\d+(\.\d+)?s")


class Sync:
    """`deployment` is in the name of all that it makes, and it touches nothing else."""

    def __init__(
        self, agents: Agents, settings: Settings, ultravox: Ultravox, deployment: str, *, dry_run: bool
    ) -> None:
        needed = {
            "ULTRAVOX_API_KEY": settings.ultravox_api_key,
            "ULTRAVOX_WEBHOOK_SECRET": settings.ultravox_webhook_secret,
            "GRIOT_PUBLIC_URL": settings.public_url,
            "GRIOT_TOOL_SECRET": settings.tool_secret,
        }
        if unset := [f"{name}: is required" for name, value in needed.items() if not value]:
            raise ConfigError(*unset)
        longest = max(agents.profile.agents, key=len)
        name = names.agent_name(names.SyncedAgent(deployment, longest, "0" * 12), "")
        if not re.fullmatch(r"\w{1,20}", deployment, re.ASCII) or len(name) > names.MAX_AGENT_NAME:
            raise ConfigError(f"--name: should be at most 20 letters, digits or _, and 37 with {longest}")
        self._agents, self._profile = agents, agents.profile
        self._settings, self._url = settings, str(settings.public_url)
        self._ultravox = ultravox
        self._deployment = deployment
        self._dry_run = dry_run
        self._tool_ids: dict[str, str] = {}
        self.agent_ids: dict[str, str] = {}
        self.notes = [
            f"{name} has a before_call tool, which is not run for the calls that Ultravox starts."
            for name, agent in self._profile.agents.items()
            if agent.before_call
        ]
        secret = settings.ultravox_webhook_secret[0]
        # The query marks it as ours, and changes with the secret, which may not be readable.
        self._mark = f"{_WEBHOOK_PATH}?sync={deployment}-"
        self._webhook_url = f"{self._url}{self._mark}{digest(secret)[:6]}"
        if len(secret) > _MAX_SECRET:
            raise ConfigError(f"ULTRAVOX_WEBHOOK_SECRET: Ultravox takes at most {_MAX_SECRET} characters")
        if (excess := len(self._webhook_url) - _MAX_URL) > 0:
            raise ConfigError(f"GRIOT_PUBLIC_URL: is {excess} characters too long for a webhook at Ultravox")

    async def run(self, *, move: bool, drop_tools: bool) -> AsyncIterator[str]:
        """Yields each change once it is made. Raises SendError, after which it can simply be run again."""
        tools = {each["name"]: each async for each in self._ultravox.pages("tools") if self._made_tool(each)}
        elsewhere = {_tool_url(each).partition(_TOOL_PATH)[0] for each in tools.values()} - {self._url}
        if elsewhere and not move:
            raise ConfigError(
                f"GRIOT_PUBLIC_URL: the tools of {self._deployment} now call {min(elsewhere)}. If Griot has "
                "moved, add --move. If this is another deployment, give it a --name of its own."
            )
        off = self._profile.tools.keys() - self._agents.tools.names()
        live = sorted(name for name in off if names.tool_name(self._deployment, name) in tools)
        if live and not drop_tools:
            raise ConfigError(
                f"{', '.join(live)}: in use at Ultravox, but off with these settings. Run this with the "
                "deployment's settings, or add --drop-tools."
            )
        for step in (self._sync_tools(tools), self._sync_webhook(), self._sync_agents()):
            async for change in step:
                yield change
        for name, unused in tools.items():  # Last, once no agent of ours selects them.
            await self._change("DELETE", f"tools/{unused['toolId']}")
            yield f"delete tool {name}"

    async def _sync_tools(self, existing: dict[str, Resource]) -> AsyncIterator[str]:
        """Takes the tools that are still wanted out of `existing`."""
        for tool in self._agents.tools.names():
            name = names.tool_name(self._deployment, tool)
            definition: Resource = {"precomputable": False} | self._agents.tools.for_ultravox(tool, self._url)
            definition["description"] = self._without_slots(definition["description"], tool)
            wanted = {"name": name, "definition": definition}
            if not (found := existing.pop(name, None)):
                found = await self._change("POST", "tools", wanted)
                yield f"create tool {name}"
            elif not _contains(found, wanted):
                await self._change("PUT", f"tools/{found['toolId']}", wanted)
                yield f"update tool {name}"
            self._tool_ids[tool] = found.get("toolId", "")

    async def _sync_webhook(self) -> AsyncIterator[str]:
        secret, mark, url = self._settings.ultravox_webhook_secret[0], self._mark, self._webhook_url
        wanted = {"url": url, "events": list(EVENTS), "secrets": [secret]}
        ours = [each async for each in self._ultravox.pages("webhooks") if mark in str(each.get("url"))]
        if ours and ours[0].get("status") == "unhealthy":
            self.notes.append(UNHEALTHY)
        if not ours:
            await self._change("POST", "webhooks", wanted)
            yield f"create webhook {url}"
        elif ours[0]["url"] != url or set(ours[0].get("events", ())) != set(EVENTS):
            await self._change("PATCH", f"webhooks/{ours[0]['webhookId']}", wanted)
            yield f"update webhook {url}"

    async def _sync_agents(self) -> AsyncIterator[str]:
        existing: dict[str, Resource] = {}
        async for each in self._ultravox.pages("agents", {"search": f"griot-{self._deployment}-"}):
            if (synced := names.read_agent_name(each.get("name"))) and synced.deployment == self._deployment:
                existing.setdefault(synced.agent, each)
        self.notes.append(_NO_DATE)
        for agent in self._profile.agents:
            wanted = self._agent(agent)
            if not (found := existing.pop(agent, None)):
                found = await self._change("POST", "agents", wanted)
                yield f"create agent {wanted['name']}"
            else:
                stale = _left_over(found, wanted)
                reset = {key: default for key, default in _DEFAULTS.items() if key in stale}
                if reset or not _contains(found, wanted):
                    body = wanted | {"callTemplate": reset | wanted["callTemplate"]}
                    found |= await self._change("PATCH", f"agents/{found['agentId']}", body)
                    yield f"update agent {wanted['name']}" + "".join(f", resetting {key}" for key in reset)
            self.agent_ids[agent] = found.get("agentId", "")
            for key in _left_over(found, wanted):
                cause = f"Ultravox has a {key} that the profile does not set; remove it in Ultravox's console"
                self.notes.append(f"{agent}: {cause}")
        for unused in existing.values():
            await self._change("DELETE", f"agents/{unused['agentId']}")
            yield f"delete agent {unused['name']}"

    def _agent(self, name: str) -> Resource:
        prompt, pool = self._agents.prompts[name, "voice"], self._profile.agents[name].pools["voice"]
        model, _ = max(pool.entries, key=lambda entry: entry[1])
        if len(pool.models) > 1:
            self.notes.append(f"{name}: an Ultravox agent has one model, so it gets {model} and not the pool")
        if name in self._agents.trials:
            self.notes.append(f"{name}: a synced agent has no trial, so all its calls get the usual prompt")
        tokens = auth_tokens(self._settings.tool_secret[0])
        ours = {
            "model": model,
            "systemPrompt": self._without_slots(f"{prompt.stable}\n\n{prompt.guest}", name),
            "inactivityMessages": [],
            "selectedTools": [
                {"toolId": self._tool_ids[tool] or tool, "authTokens": tokens}
                for tool in self._agents.tools.names(name)
            ],
        }
        template = call_fields.merge(ours, self._profile.call_fields(name))
        if (kept := call_fields.server_tools(template)) != template["selectedTools"]:
            self.notes.append(f"{name}: a telephone cannot run client tools, so they are left out")
            template["selectedTools"] = kept
        for key in _NOT_IN_A_TEMPLATE:
            if template.pop(key, None):
                self.notes.append(f"{name}: an Ultravox agent cannot have {key}, so it is left out")
        synced = names.SyncedAgent(self._deployment, name, prompt.version)
        return {
            "name": names.agent_name(synced, json.dumps(template, sort_keys=True)),
            "callTemplate": template,
        }

    def _without_slots(self, text: str, owner: str) -> str:
        if "{{" in text:
            self.notes.append(
                f"{owner}: Ultravox would take {{{{ for a template's slot, so a space is put in it"
            )
        return re.sub(r"\{(?=\{)", "{ ", text)

    def _made_tool(self, tool: Resource) -> bool:
        return names.is_our_tool(self._deployment, tool.get("name")) and _TOOL_PATH in _tool_url(tool)

    async def _change(self, method: str, path: str, body: Resource | None = None) -> Resource:
        return {} if self._dry_run else await self._ultravox.change(method, path, body)


def _tool_url(tool: Resource) -> str:
    return str(((tool.get("definition") or {}).get("http") or {}).get("baseUrlPattern"))


def _left_over(agent: Resource, wanted: Resource) -> list[str]:
    """The settings that an update leaves in place, since it is not documented how one is cleared."""
    found, template, stale = agent.get("callTemplate") or {}, wanted["callTemplate"], []
    for key in (*_DEFAULTS, *_NO_DEFAULT):
        value, expected = found.get(key), template.get(key, _DEFAULTS.get(key))
        if not value or str(value).upper().endswith("UNSPECIFIED"):
            continue
        # Each holds one of several.
        if key in ("medium", "firstSpeakerSettings") and isinstance(value, dict):
            has_another = any(each is not None and name not in expected for name, each in value.items())
            greeting = (
                []
                if key in template
                else [(value.get("agent") or {}).get(each) for each in ("text", "prompt")]
            )
            stale += [key] if has_another or any(greeting) else []
        elif key not in template and not (_contains(value, expected) or _contains(None, value)):
            stale.append(key)
    return stale


def _contains(found: Any, wanted: Any) -> bool:
    """Whether Ultravox has what we want. It adds defaults, leaves out empty values, and may hide secrets."""
    if isinstance(wanted, Mapping):
        found = found if isinstance(found, Mapping) else {}
        return all(
            found.get(key) == value if key == "schema" else _contains(found.get(key), value)
            for key, value in wanted.items()
            if key not in ("authTokens", "sharedSecrets")
        )
    if isinstance(wanted, list):
        found = found or []
        return len(found) == len(wanted) and all(map(_contains, found, wanted))
    if _DURATION.fullmatch(str(wanted)) and _DURATION.fullmatch(str(found)):
        return float(wanted[:-1]) == float(found[:-1])
    if isinstance(wanted, float) and isinstance(found, float):  # It keeps single precision.
        return abs(wanted - found) < 1e-6
    return bool(found == wanted or not (found or wanted))
