"""`griot profile`: look at a profile, check it, start one."""

import asyncio
import re
from pathlib import Path
from typing import Annotated

import typer

from griot.app.cli.common import fail, print_json, put_on_trial, with_service
from griot.app.configuration import offline_agents
from griot.config import starter
from griot.config.context import Context, Mode
from griot.config.env import Env
from griot.config.profile import WrongField, load_profile, shipped_profiles
from griot.config.prompts import Prompt
from griot.notifications.channels.whatsapp import content_template, template_objections
from griot.notifications.http import new_client
from griot.notifications.reports.kinds import SAFEGUARDING
from griot.voice_tools.conversations.agents import Agents
from griot.voice_tools.conversations.openrouter import cache_minimum, estimate_prefix_tokens
from griot.voice_tools.conversations.pins import release_prompts
from griot.voice_tools.offline import OfflineCall
from griot.voice_tools.runtime.loading import load_toolbox
from griot.voice_tools.runtime.reply import Reply
from griot.voice_tools.runtime.schemas import parameters

app = typer.Typer(
    help="Look at the profile that GRIOT_PROFILE names, check it, or start one.", no_args_is_help=True
)


@app.command()
def show(
    agent: Annotated[str | None, typer.Option(help="Default: the profile's default agent.")] = None,
    channel: Annotated[Mode, typer.Option()] = "voice",
    trial: Annotated[bool, typer.Option("--trial", help="Print the prompt of the agent's trial.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print it all as one JSON object.")] = False,
) -> None:
    """Print an agent's pools, its assembled prompt with its version, and its tools' JSON."""
    agents = offline_agents(Env.load())
    try:
        name = agents.profile.agent_name(agent)
    except WrongField as error:
        fail(f"--{error}")
    if trial:
        put_on_trial(agents, name)
    if not (prompt := agents.prompts.get((name, channel))):
        fail(f"--channel: the agent {name} has no chat_prompt.")
    tools = agents.chat_tools[name] if channel == "chat" else agents.voice_tools(name)
    if as_json:
        pools = {mode: str(pool) for mode, pool in agents.profile.agents[name].pools.items()}
        shown: dict[str, object] = {
            "agent": name,
            "channel": channel,
            "pools": pools,
            "prompt_version": prompt.version,
        }
        shown |= {"trial": _trial_line(agents, name)}
        print_json(shown | {"prompt": f"{prompt.stable}\n\n{prompt.guest}", "tools": tools})
        return
    for each, pool in agents.profile.agents[name].pools.items():
        typer.echo(f"# {name} {each} pool: {pool}")
    if line := _trial_line(agents, name):
        typer.echo(f"# {name} trial: {line}" + ("" if trial else ". Add --trial to see it."))
    typer.echo(f"\n# {name} {channel} prompt, version {prompt.version}\n\n{prompt.stable}\n\n{prompt.guest}")
    typer.echo(f"\n# {name} {channel} tools\n")
    print_json(tools)


@app.command()
def check() -> None:
    """Check the profile, and print each agent's pools, prompt versions, tools and cached prefix."""
    agents = offline_agents(env := Env.load())
    for warning in dict.fromkeys(env.warnings):
        typer.echo(f"Warning: {warning}", err=True)
    for name, agent in agents.profile.agents.items():
        typer.echo(f"{name}: tools {', '.join(each['function']['name'] for each in agents.chat_tools[name])}")
        for mode in agent.pools:
            typer.echo(f"  {mode:5}  prompt {agents.prompts[name, mode].version}  pool {agent.pools[mode]}")
        if "chat" in agent.pools:
            _print_cached_prefix(agents, name, agents.prompts[name, "chat"])
        if line := _trial_line(agents, name):
            typer.echo(f"  trial  {line}")
        if name in agents.trials and (tried := agents.trials[name].prompts.get("chat")):
            _print_cached_prefix(agents, name, tried)
    if conflicts := agents.profile.call_conflicts:
        fail("\n".join(conflicts))
    typer.echo(f"The profile {agents.profile.name} is sound.")


def _trial_line(agents: Agents, name: str) -> str | None:
    if not (trial := agents.trials.get(name)):
        return (
            "its blocks are the agent's own, so it can be removed"
            if agents.profile.agents[name].trial
            else None
        )
    versions = " and ".join(f"{mode} prompt {prompt.version}" for mode, prompt in trial.prompts.items())
    return f"{trial.share:g}% of new conversations get {versions}"


def _print_cached_prefix(agents: Agents, name: str, prompt: Prompt) -> None:
    tokens = estimate_prefix_tokens(prompt.stable, agents.chat_tools[name])
    typer.echo(f"  cache  the chat prefix is about {tokens:,} tokens (a low estimate)")
    for model in agents.profile.agents[name].pools["chat"].models:
        if (minimum := cache_minimum(model)) and minimum / 4 < tokens < minimum:  # A short one costs little.
            typer.echo(f"         {model} may not cache it: it needs {minimum:,}")


@app.command()
def call(
    tool: str,
    arguments: Annotated[list[str] | None, typer.Argument(metavar="[KEY=VALUE]...")] = None,
    user: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="Repeatable: who calls.")
    ] = None,
    channel: Annotated[Mode, typer.Option()] = "voice",
    forward: Annotated[bool, typer.Option("--forward", help="Let a forwarded tool call its URL.")] = False,
) -> None:
    """Run one tool with no Redis, and print its reply. Nobody is paged."""
    env = Env.load()
    toolbox = load_toolbox(load_profile(env), env, groups=[SAFEGUARDING])
    env.check()
    if not (found := toolbox.tools.get(tool.replace("-", "_"))):
        whose = f"Those are the tools of {toolbox.profile.name}. GRIOT_PROFILE chooses another profile."
        fail("\n".join([f"TOOL: should be one of {', '.join(toolbox.tools)}", whose, *env.warnings]))
    if toolbox.profile.tools[found.name].url and not forward:
        fail(f"{found.name} is forwarded to a real server. Add --forward to call it.")
    schema = parameters(found, toolbox.profile)["properties"]
    given: dict[str, object] = dict(_pairs(arguments))
    if unknown := sorted(given.keys() - schema.keys()):
        fail(f"{unknown[0]}: is not an argument; {found.name} takes {', '.join(schema) or 'none'}")

    async def run() -> Reply:
        async with new_client() as http:
            context = Context.model_validate({"user": _pairs(user) or None})
            return await OfflineCall(toolbox, context, channel, http).use(found.name, **given)

    reply = asyncio.run(run())  # A crash is logged to standard error, with its traceback.
    print_json(reply.voice_body if channel == "voice" else reply.body)
    if reply.is_failure:
        raise typer.Exit(1)


def _pairs(items: list[str] | None) -> dict[str, str]:
    if wrong := [item for item in items or () if "=" not in item]:
        fail(f"{wrong[0]}: should be KEY=VALUE")
    return {key.strip(): value for key, _, value in (item.partition("=") for item in items or ())}


@app.command()
def new(
    folder: Path,
    locale: Annotated[str | None, typer.Option(help="Such as fr-FR. Default: en-GB.")] = None,
    source: Annotated[str | None, typer.Option("--from", help="Copy a shipped profile instead.")] = None,
) -> None:
    """Start a small profile in a folder, and a .env with fresh secrets here."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        fail(f"{folder} exists and is not an empty folder.")
    if source and locale:
        fail("--locale: a copy keeps the language of its source, so give either --locale or --from.")
    if source and source.strip().lower() not in shipped_profiles():
        fail(f"--from: should be one of {', '.join(shipped_profiles())}")
    locale = _locale(locale or "en-GB")
    path = str(folder) if folder.is_absolute() else f"./{folder}"
    try:
        if source:
            starter.copy_profile(folder, source.strip().lower())
        else:
            starter.write_profile(folder, locale)
        starter.write_settings(Path(".env"), path)
    except FileExistsError:
        typer.echo(f"Wrote {folder}. There is a .env here already, so set GRIOT_PROFILE={path} in it.")
    except OSError as error:
        fail(f"Cannot write {error.filename}: {error.strerror}")
    else:
        typer.echo(f"Wrote {folder} and .env. Try it: griot dev")
    if not starter.has_language(locale):
        typer.echo(f"Griot has no sentences in {locale}. They are in English until you add [sentences].")


def _locale(typed: str) -> str:
    if not (
        found := re.fullmatch(r"([a-z]{2,3})(?:[-_]([a-z0-9]{2,8}))?(?:\.utf-?8)?", typed.strip().lower())
    ):
        fail("--locale: should be a language's code, such as fr or fr-FR")
    return f"{found[1]}-{found[2].upper()}" if found[2] else found[1]


@app.command("whatsapp-template")
def whatsapp_template() -> None:
    """Print the WhatsApp template, with its buttons, as the JSON that Twilio's Content API takes."""
    profile = offline_agents(Env.load()).profile
    print_json(content_template(profile))
    for objection in template_objections(profile):
        typer.echo(f"WhatsApp may refuse templates/whatsapp.txt: {objection}.", err=True)


@app.command("release-prompts")
def release() -> None:
    """Move every live conversation to the deployed prompt at its next turn."""
    typer.echo(f"Prompt versions released: {with_service(lambda service: release_prompts(service.store))}")
