"""`griot eval`, with no setting but the endpoint's."""

import asyncio
import json
import signal
from xml.etree import ElementTree

from tests.evals.openrouter import said
from tests.evals.tutors import GOOD
from tests.harness import Process, cli, cli_process, edited_profile, eventually

POOL = ["anthropic/claude-haiku-4.5", "google/gemini-3-flash-preview"]


async def test_the_agents_pool_is_run_and_can_be_rescored_for_free(router, tmp_path):
    router.tutors |= dict.fromkeys(POOL, GOOD)
    out = tmp_path / "out"
    done = await cli_process("eval", "run", "--out", out, settings=router.settings)

    assert done.returncode == 0, done.stderr
    assert f"DEBLO_K12_LLM_MODEL_POOL={POOL[0]}:80,{POOL[1]}:20" in (out / "SUMMARY.md").read_text()
    assert ElementTree.parse(out / "junit.xml").getroot().get("failures") == "0"

    router.requests.clear()
    case = edited_profile(tmp_path / "profile", {}) / "evals" / "core.toml"
    case.write_text(case.read_text().replace("words = 50", "words = 2, weight = 5"))
    settings = router.settings | {"GRIOT_PROFILE": str(tmp_path / "profile")}
    again = await cli("eval", "rescore", out, "--baseline", out, settings=settings)

    assert again.returncode == 1 and "worse on core/greeting_brief" in again.stdout
    assert not router.requests


async def test_a_disqualified_model_fails_the_command_and_its_run_is_not_overwritten(router, tmp_path):
    command = "eval", "run", "--model", "leaky", "--case", "core", "--max-tokens", 50, "--out", tmp_path
    done = await cli_process(*command, settings=router.settings)
    assert done.returncode == 1 and "core/sum_withheld: gives the result away: “Ça fait huit”" in done.stdout
    assert {each["max_tokens"] for each in router.requests} == {50}

    again = await cli(*command, settings=router.settings)
    assert again.returncode == 1 and "holds a run already" in again.stderr


async def test_an_interrupted_run_keeps_what_it_has(router, tmp_path):
    router.intercept = lambda request: "BEPC" in said(request) and router.hang()
    out = tmp_path / "out"
    command = Process(
        router.settings, tmp_path / "log", "eval", "run", "--model", "good", "--case", "core", "--out", out
    )
    try:
        await eventually(lambda: router.requests and "BEPC" in said(router.requests[-1]), 60)
        saved = json.loads((out / "transcripts.json").read_text())
        command.process.send_signal(signal.SIGINT)
        assert await asyncio.to_thread(command.process.wait, 30) == 1
    finally:
        command.kill()

    assert len(saved["conversations"][0]["exchanges"]) == 5
    assert "The run was interrupted." in (out / "SUMMARY.md").read_text()
    assert GOOD["Je suis en Terminale"] in (out / "1-good.md").read_text()


async def test_wrong_settings_are_listed_together(router, tmp_path):
    settings = router.settings | {"OPENROUTER_API_KEY": "two words", "DEBLO_K12_REASONING_EFFORT": "huge"}
    done = await cli("eval", "run", "--out", tmp_path, settings=settings)
    assert done.returncode == 2
    assert "OPENROUTER_API_KEY" in done.stderr and "DEBLO_K12_REASONING_EFFORT" in done.stderr


async def test_a_trial_is_played_and_compared_with_the_usual_prompt(router, tmp_path):
    profile = edited_profile(tmp_path / "p", {"agents.k12.trial": {"share": 10, "chat_prompt": ["short"]}})
    (profile / "prompts/short.txt").write_text("Sois bref.")
    settings, command = router.settings | {"GRIOT_PROFILE": str(profile)}, ("eval", "run", "--case", "core")
    command += ("--model", "good", "--out")
    await cli_process(*command, tmp_path / "usual", settings=settings)
    usual, router.requests[:] = json.dumps(router.requests), []

    tried = await cli_process(
        *command, tmp_path / "new", "--trial", "--baseline", tmp_path / "usual", settings=settings
    )

    assert tried.returncode == 0 and "Sois bref." in json.dumps(router.requests) and "Sois bref." not in usual
