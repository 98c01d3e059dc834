"""`griot eval`: test a prompt and a model against the profile's suite."""

import asyncio
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from griot.app.cli.common import at_keyboard, fail, put_on_trial, with_service
from griot.app.configuration import offline_agents
from griot.app.service import Service
from griot.config.env import Env
from griot.config.pool import model_name
from griot.config.profile import WrongField, load_profile
from griot.evals.drafts import draft_case
from griot.evals.endpoint import Endpoint, Limits
from griot.evals.output import RESULTS, SUMMARY, TRANSCRIPTS, write
from griot.evals.output.terminal import conclusion, progress
from griot.evals.results import Results, assess
from griot.evals.runner import plan, play
from griot.evals.suite import Suite, check_arguments, load_suite, suite_folder
from griot.evals.transcript import Run, load, save
from griot.notifications.http import new_client
from griot.notifications.oncall import triage
from griot.notifications.oncall.views import ReportView
from griot.notifications.reports.report import reference
from griot.voice_tools.llm import EndpointSettings

app = typer.Typer(help="Test a prompt and a model against the profile's suite.", no_args_is_help=True)

Baseline = Annotated[Path | None, typer.Option(help="An earlier run's folder, or its results.json.")]
Tolerance = Annotated[float, typer.Option(min=0, help="Points that a score may lose against the baseline.")]


@app.command("run")
def run_suite(
    out: Annotated[Path, typer.Option(help="A folder that holds no run yet.")],
    model: Annotated[
        list[str] | None,
        typer.Option(parser=model_name, metavar="NAME", help="Repeatable. Default: the agent's pool."),
    ] = None,
    repeat: Annotated[int, typer.Option(min=1, max=100, help="Times to play each case.")] = 1,
    agent: Annotated[str | None, typer.Option(help="Default: the profile's default agent.")] = None,
    case: Annotated[list[str] | None, typer.Option(help="Repeatable. Default: all of the agent's.")] = None,
    judge: Annotated[
        str | None, typer.Option(parser=model_name, metavar="NAME", help="The model that judges tone.")
    ] = None,
    trial: Annotated[bool, typer.Option("--trial", help="Play the prompt of the agent's trial.")] = False,
    baseline: Baseline = None,
    tolerance: Tolerance = 2,
    max_cost: Annotated[float, typer.Option(min=0, help="Dollars after which no request starts.")] = 5,
    deadline: Annotated[float, typer.Option(min=0, help="Seconds for the whole run.")] = 1800,
    timeout: Annotated[float, typer.Option(min=0, help="Seconds for one request.")] = 120,
    retries: Annotated[int, typer.Option(min=0, help="For each request.")] = 3,
    concurrency: Annotated[int, typer.Option(min=1, help="Conversations at a time for each model.")] = 2,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="In place of the value that is served.")
    ] = None,
) -> None:
    """Play the suite to each model, and write the transcripts, a summary, JSON and JUnit."""
    env = Env.load()
    settings = env.read(EndpointSettings)
    agents = offline_agents(env)
    assert settings
    check_arguments(suite := load_suite(agents.profile), agents.tools)
    try:
        agent = agents.profile.agent_name(agent)
    except WrongField as error:
        fail(f"--{error}")
    if trial:
        put_on_trial(agents, agent)
    if not (known := suite.of_agent(agent)):
        fail(f"The suite has no case for the agent {agent}.")
    if not set(case or ()) <= set(known):
        fail(f"--case: should be one of {', '.join(known)}")
    if (out / TRANSCRIPTS).exists():
        fail(f"--out: {out} holds a run already. Choose another folder, or use griot eval rescore.")
    earlier = _baseline(baseline)
    pool = agents.profile.agents[agent].pools.get("chat")
    if not (models := model or (pool and pool.models)):
        fail(f"--model: is required, since the agent {agent} has no chat model.")
    if not pool and any(suite.cases[name].channel == "chat" for name in case or known):
        fail(f'The agent {agent} has no chat_prompt, so its cases need channel = "voice".')
    run = plan(agents, agent, models, case or known, repeat, judge, max_tokens)
    limits = Limits(max_cost, deadline, timeout, retries, concurrency)

    async def work() -> None:
        async with new_client() as http:
            with progress(run, suite) as show:

                def on_turn() -> None:
                    save(run, out / TRANSCRIPTS)
                    show()

                await play(run, agents, suite, Endpoint(settings, limits, http), on_turn)

    with _writing(out):
        asyncio.run(_until_signal(work()))
        if any(each.exchanges for each in run.conversations):
            save(run, out / TRANSCRIPTS)
        _conclude(out, run, suite, earlier, tolerance)


@app.command()
def rescore(folder: Path, baseline: Baseline = None, tolerance: Tolerance = 2) -> None:
    """Score a run's saved transcripts with today's checks, and rewrite its results. Calls no model."""
    run, suite = load(Run, folder / TRANSCRIPTS), load_suite(load_profile(Env.load()))
    with _writing(folder):
        _conclude(folder, run, suite, _baseline(baseline), tolerance)


@app.command()
def check() -> None:
    """Check the suite's files, and list its cases. Calls no model."""
    agents = offline_agents(Env.load())
    check_arguments(suite := load_suite(agents.profile), agents.tools)
    for name, case in suite.cases.items():
        checks = sum(len(turn.checks) for turn in case.turns)
        typer.echo(f"{name}: {case.title} ({case.channel}; turns: {len(case.turns)}; checks: {checks})")


@app.command()
def add(from_report: Annotated[str, typer.Option(parser=reference, metavar="REF")]) -> None:
    """Draft a case from a report's turns, without the user's identifiers, for a person to complete."""

    async def read(service: Service) -> tuple[object, Path]:
        return await triage.show(service.notifier, at_keyboard(), from_report), suite_folder(
            service.profile
        ) / "drafts"

    report, folder = with_service(read)
    if not isinstance(report, ReportView):
        fail(f"No report {from_report}.")
    if report.policy.withheld:
        fail(f"{report.id} is a {report.kind} report, whose words stay out of files. Write the case anew.")
    if (path := folder / f"report-{report.id.lower()}.toml").exists():
        fail(f"{path} exists already.")
    with _writing(folder):
        path.write_text(draft_case(report), "utf-8")
    typer.echo(f"Drafted {path}. Read it for personal details, then complete it as its first lines say.")


def _baseline(path: Path | None) -> Results | None:
    return load(Results, path / RESULTS if path.is_dir() else path) if path else None


def _conclude(folder: Path, run: Run, suite: Suite, baseline: Results | None, tolerance: float) -> None:
    results = assess(run, suite, baseline, tolerance)
    write(folder, run, suite, results)
    for line in conclusion(run, results):
        typer.echo(line)
    typer.echo(f"Summary: {folder / SUMMARY}")
    if not results.passed:
        fail(run.stopped or "The run failed.")


async def _until_signal(work: Coroutine[None, None, None]) -> None:
    task = asyncio.create_task(work)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    with suppress(asyncio.CancelledError):
        await task


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        fail(f"Cannot write in {folder}: {error.strerror}")
