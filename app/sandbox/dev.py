"""`griot dev`: the real service wired to the stand-ins, one sample call, and a page to read what was sent."""

import asyncio
import json
import secrets
import shlex
import socket
import tempfile
import traceback
from contextlib import AsyncExitStack
from pathlib import Path

from starlette.applications import Starlette
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from griot.app.asgi import assemble
from griot.app.configuration import read_configuration
from griot.app.sandbox import Sandbox, open_sandbox, scenes
from griot.app.sandbox.crashes import outlive_exits
from griot.app.sandbox.forms import PATH
from griot.app.sandbox.page import Page
from griot.app.sandbox.redis import RedisProcess, fake_redis, find_redis
from griot.app.sandbox.reloading import Sources
from griot.app.sandbox.stage import Stage
from griot.app.server import listen, serving, url_of
from griot.app.service import Service
from griot.config.env import Env
from griot.config.files import ConfigError
from griot.config.log import log
from griot.config.profile import Profile, load_profile
from griot.notifications.channels.subscribers import COMPLETED
from griot.notifications.channels.whatsapp import content_template
from griot.notifications.storage.store import in_time
from griot.voice_tools.conversations.pins import release_prompts

_WATCH_SECONDS = 0.3
_TEMPLATE_SID = "HX" + "0" * 32
_NOT_A_PROFILES = ("GRIOT_", "OPENROUTER_", "SMTP_", "TWILIO_", "ULTRAVOX_")
"""These settings are left out even if the profile is called "griot"."""
_SAFEGUARDING = "GRIOT_SAFEGUARDING_"


async def run_sandbox(real: Env, scene: str, stop: asyncio.Event | None) -> bool:
    """Whether the scene worked. With `stop`, keeps serving until it is set, and reloads what is edited."""
    outlive_exits()
    sources = Sources(load_profile(real).folder)
    async with AsyncExitStack() as stack:
        sandbox = await stack.enter_async_context(open_sandbox())
        listener = stack.enter_context(_listener(real))
        settings = _settings(sandbox, url_of(listener), _local_redis(stack))
        site = _Site(real, sandbox, settings)
        log.addHandler(site.stage.crashes)
        stack.callback(log.removeHandler, site.stage.crashes)
        stack.push_async_callback(site.aclose)
        await site.start()
        await stack.enter_async_context(serving(Router(default=site), listener))

        worked = await scenes.play(site.stage, scene)
        if stop:
            _print_addresses(site.stage, settings)
        while stop and not stop.is_set():
            await asyncio.sleep(_WATCH_SECONDS)
            if sources.have_changed():
                sources.forget_modules()
                await site.reload()
        return worked


class _Site:
    """The service and the sandbox's pages. The mocks and Redis outlive a reload, and so do the calls."""

    def __init__(self, real: Env, sandbox: Sandbox, settings: dict[str, str]) -> None:
        self._real, self._sandbox, self._settings = real, sandbox, settings
        service, self._app = self._load()
        self.stage = Stage(service, sandbox, settings["GRIOT_PUBLIC_URL"])
        self._page = Page(self.stage)
        self._running = AsyncExitStack()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    async def start(self) -> None:
        self._app.routes.extend(self._page.routes)
        self._running = AsyncExitStack()
        await self._running.enter_async_context(self.stage.service.running())

    async def aclose(self) -> None:
        await self._running.aclose()

    async def reload(self) -> None:
        stage, old = self.stage, self._running
        try:
            service, app = self._load()
        except BaseException as error:  # Nothing is awaited there, so whatever it is, the edit raised it.
            stage.problems = error.problems if isinstance(error, ConfigError) else (_cause(error),)
            print("Not reloaded:", *stage.problems, sep="\n  - ", flush=True)
            return
        await in_time(release_prompts(service.store))
        self._app, stage.service, stage.problems = app, service, ()
        stage.reloads += 1
        await self.start()
        print("Reloaded the profile.", flush=True)
        await old.aclose()

    def _load(self) -> tuple[Service, Starlette]:
        """All that depends on the profile's files. What they ask of the real providers, the mocks grant."""
        service = Service(read_configuration(self._env()))
        profile, sandbox = service.profile, self._sandbox
        app, template = assemble(service), content_template(profile)["types"]["twilio/quick-reply"]
        voices = {profile.call_fields(name).get("voice") for name in profile.agents} - {None}
        voices -= {each["name"] for each in sandbox.ultravox.voices}
        sandbox.ultravox.voices += [
            {"voiceId": name, "name": name, "primaryLanguage": ""} for name in map(str, voices)
        ]
        sandbox.twilio.templates[_TEMPLATE_SID] = template["body"]
        return service, app

    def _env(self) -> Env:
        """Of the real settings only the profile's are kept, so nobody can be paged from here."""
        profile = load_profile(self._real)
        prefix = f"{profile.name.upper()}_"
        own = {name: value for name, value in self._real.values.items() if name.startswith(prefix)}
        own = {name: value for name, value in own.items() if not name.startswith(_NOT_A_PROFILES)}
        own |= self._settings | {"GRIOT_PROFILE": str(profile.folder)}
        for name, tool in profile.tools.items():
            if tool.url:
                own[f"{prefix}{name.upper()}_URL"] = self._sandbox.receiver.url(name)
            own |= dict.fromkeys(tool.header_settings, "sandbox")
        if not _uses_safeguarding(profile, self._real):
            own = {name: value for name, value in own.items() if not name.startswith(_SAFEGUARDING)}
        return Env(own)


def _uses_safeguarding(profile: Profile, real: Env) -> bool:
    """Its contacts alone turn it on, so the sandbox must not give them to everyone."""
    return (
        "flag_distress" in profile.tools
        or "distress" in profile.review.rules
        or profile.analysis.reads_distress
        or any(name.startswith(_SAFEGUARDING) and name.endswith("_TO") for name in real.values)
    )


def _cause(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{place.filename}, line {place.lineno}: {traceback.format_exception_only(error)[0].strip()}"


def _settings(sandbox: Sandbox, url: str, redis_url: str) -> dict[str, str]:
    subscriber = {"url": sandbox.receiver.url("subscriber"), "secret": sandbox.receiver.secret}
    return sandbox.settings() | {
        "REDIS_URL": redis_url,
        "GRIOT_KEY_PREFIX": "griot-dev",
        "GRIOT_PUBLIC_URL": url,
        "GRIOT_FORWARD_SECRET": sandbox.receiver.secret,
        "GRIOT_SAFEGUARDING_KEY": secrets.token_hex(12),
        "GRIOT_SAFEGUARDING_EMAIL_TO": "safeguarding@example.com",
        "GRIOT_SAFEGUARDING_WHATSAPP_TO": "+15550100009",
        "GRIOT_SUBSCRIBERS": json.dumps([subscriber | {"events": ["*", COMPLETED]}]),
        "GRIOT_DIAL_FROM": "+15550100000",
        "GRIOT_DIAL_PREFIXES": "+1555",
        "TWILIO_WHATSAPP_CONTENT_SID": _TEMPLATE_SID,
    }


def _print_addresses(stage: Stage, settings: dict[str, str]) -> None:
    print(f"\nSandbox  {stage.url}{PATH}\nConsole  {stage.url}/console")
    print(
        f"\nFor curl and `griot reports` in another shell (tools take {stage.service.profile.secret_header}):"
    )
    print(f"export GRIOT_URL={stage.url}")
    print(f"export GRIOT_PROFILE={shlex.quote(str(stage.service.profile.folder))}")
    names = [
        "GRIOT_ADMIN_KEY",
        *["GRIOT_SAFEGUARDING_KEY"] * bool(stage.service.settings.safeguarding_key),
        "GRIOT_API_KEY",
        "GRIOT_TOOL_SECRET",
        "GRIOT_KEY_PREFIX",
    ]
    for name in [*names, "ULTRAVOX_BASE_URL", "ULTRAVOX_API_KEY", "REDIS_URL"]:
        print(f"export {name}={settings[name]}")
    print("\nAn edited tool or prompt is reloaded. Ctrl-C stops it.", flush=True)


def _listener(real: Env) -> socket.socket:
    port = real.get("PORT") or "8000"
    try:
        return listen(port=int(port) if port.isdecimal() and int(port) < 65536 else 0)
    except ConfigError:
        print(f"Port {port} is taken; using a free one.")
        return listen()


def _local_redis(stack: AsyncExitStack) -> str:
    if not find_redis():
        print("Redis    none found on PATH, so fakeredis stands in: NOTHING IS DURABLE.")
        return stack.enter_context(fake_redis())
    redis = RedisProcess(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="griot-dev-"))))
    stack.callback(redis.kill)
    print(f"Redis    started at {redis.url}, with an fsynced append-only file, for this run")
    return redis.url
