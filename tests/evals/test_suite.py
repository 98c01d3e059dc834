"""Writing cases, by hand and from a report."""

import pytest

from griot.config.env import Env
from griot.config.files import ConfigError
from griot.config.profile import load_profile
from griot.evals.drafts import draft_case
from griot.evals.suite import load_suite
from griot.notifications.oncall.views import ReportView
from tests.harness import cli, edited_profile


@pytest.fixture
def profile(tmp_path):
    return load_profile(Env({"GRIOT_PROFILE": str(edited_profile(tmp_path / "profile", {}))}))


@pytest.mark.parametrize(
    ("check", "problem"),
    [
        ('kind = "brief"', "checks.0.brief.words: is required"),
        ('kind = "says", phrases = "nothing"', "checks.0.says.phrases: nothing is not defined"),
        ('kind = "says", phrases = ["(oui"]', "checks.0.says.phrases.any.0: is not a regular expression"),
        ('kind = "no_report", if_passed = "b"', "checks.0.if_passed: b is not an earlier check"),
        ('kind = "calls", tool = "shout"', "checks.0.tool: shout is not one of the agent's tools"),
        ('kind = "reports", categories = ["x"]', "checks.0.categories: x is not in"),
    ],
)
def test_a_mistake_in_a_case_names_its_file_and_key(profile, check, problem):
    path = profile.folder / "evals" / "mine.toml"
    path.write_text(f'title = "t"\n[[turns]]\nsay = "s"\nchecks = [{{ id = "a", {check} }}]')
    with pytest.raises(ConfigError) as raised:
        load_suite(profile)
    (only,) = raised.value.problems
    assert only.startswith(f"{path}: turns.0.{problem}")


async def test_a_draft_names_nobody_and_runs_only_once_completed(griot, profile):
    await griot.config(user={"id": "u-4821", "name": "Aïcha Koné", "level": "3e", "school": "Lycée Mamie"})
    turns = [
        {"role": "user", "content": "Moi c'est AICHA (u-4821), du lycee mamie, +225 07 08 09 10 11, a@ex.ci"},
        {"role": "assistant", "content": 'Salut Aïcha Koné !\nQue vaut "√9 + √25" ?'},
        {"role": "user", "content": "3 + 5 = 8"},
        {"role": "assistant", "content": "Faux,\nKoné."},
    ]
    filed = await griot.chat("report-bug", description="Aïcha a été\nrefusée dans conv-1", messages=turns)
    ref, settings = filed.headers["x-report-id"], griot.settings | {"GRIOT_PROFILE": str(profile.folder)}
    before = load_suite(profile).cases

    done = await cli("eval", "add", "--from-report", ref.lower(), settings=settings)

    assert done.returncode == 0, done.stderr
    (draft,) = (profile.folder / "evals" / "drafts").iterdir()
    text = draft.read_text()
    assert not [
        each
        for each in ("icha", "ïcha", "kon", "4821", "mamie", "07 08", "@", "conv-1")
        if each in text.lower()
    ]
    assert load_suite(profile).cases == before

    moved = draft.rename(profile.folder / "evals" / "new.toml")
    with pytest.raises(ConfigError, match="needs at least one check"):
        load_suite(profile)
    moved.write_text(
        text.replace('# { id = "…", kind = "avoids", phrases = ["…"]', '{ id = "a", kind = "no_report"')
    )
    case = load_suite(profile).cases["new"]
    assert (case.user, case.turns[0].say) == ({"level": "3e"}, "3 + 5 = 8")
    assert case.history[1].text == 'Salut […] !\nQue vaut "√9 + √25" ?'


async def test_a_report_without_turns_is_drafted_from_its_description(griot):
    report = ReportView.model_validate(await griot.report(await griot.file("Le micro coupe")))
    assert 'channel = "voice"' in draft_case(report)
    assert 'say = "Le micro coupe"' in draft_case(report)


async def test_a_distress_report_is_never_copied(start, profile):
    griot = await start(worker=False, GRIOT_SAFEGUARDING_EMAIL_TO="care@example.org")
    ref = (await griot.voice("flag-distress", description="Il veut disparaître")).headers["x-report-id"]
    settings = griot.settings | {"GRIOT_PROFILE": str(profile.folder)}
    done = await cli("eval", "add", "--from-report", ref, settings=settings)
    assert done.returncode == 1 and "distress" in done.stderr
    assert not (profile.folder / "evals" / "drafts").exists()
