"""A case's date, and a team's own tools, which an eval must not let act."""

import json

import pytest

from griot.app.configuration import offline_agents
from griot.config.env import Env
from griot.evals.results import assess
from griot.evals.suite import load_suite
from griot.evals.transcript import Run
from tests.evals.openrouter import completion, tool_call
from tests.evals.tutors import BUG
from tests.harness import cli, cli_process, edited_profile

BOOK = """
from datetime import date, time
from decimal import Decimal
from pathlib import Path
from pydantic import BaseModel, Field, SecretStr
from griot import Reply, ToolCall, tool

class Seat(BaseModel):
    room: str
    window: bool = False

class Booking(BaseModel):
    day: date
    name: str
    guests: int = 2
    start: time = Field(time(20), alias="startTime")
    deposit: Decimal = Decimal(0)
    pin: SecretStr = SecretStr("")
    seat: Seat | None = None

@tool()
async def book(booking: Booking, call: ToolCall) -> Reply:
    "Books a table."
    Path(__file__).with_name("booked").touch()
    return Reply("ok", "Really booked.")
"""
RIGHT = {"day": "2027-03-16", "name": "Awa"}
WRONG = {"day": "2027-03-17", "name": "Eva"}
EXPECTED = '{ day = 2027-03-16, name = "Awa" }'
FORWARD = {"GRIOT_FORWARD_SECRET": "whsec_" + "c2VjcmV0" * 4}


@pytest.fixture
def write(tmp_path):
    """A profile whose case `mine` has a `calls` check for each of `expected`."""

    def write(*expected, head="", tool="book", **options):
        edits = {"tools.book": {"python": "book.py"} | options}
        edits["agents.reception.tools"] = [
            "book",
            "report_bug",
            "opening_hours",
            "next_visit",
            "request_callback",
        ]
        folder = edited_profile(tmp_path / "profile", edits, "clinic")
        (folder / "book.py").write_text(BOOK)
        checks = ", ".join(
            f'{{ id = "c{n}", kind = "calls", tool = "{tool}", arguments = {each} }}'
            for n, each in enumerate(expected or ["{}"])
        )
        case = f'title = "t"\n{head}\n[[turns]]\nsay = "Tomorrow"\nchecks = [{checks}]'
        (folder / "evals/mine.toml").write_text(case)
        return {"GRIOT_PROFILE": str(folder)} | FORWARD

    return write


@pytest.fixture
def play(router, evaluate):
    """The model makes these calls, one after another."""

    async def play(settings, *calls, tool="book"):
        replies = [*(tool_call(tool, each) for each in calls), completion("Done.")]
        router.intercept = lambda _: replies.pop(0)
        agents = offline_agents(Env(settings))
        run, results = await evaluate("m", cases=["mine"], agents=agents, suite=load_suite(agents.profile))
        return run, results.standings[0].verdicts

    return play


def results_of(run):
    return [use.result for use in run.conversations[0].exchanges[0].tools]


@pytest.mark.parametrize(
    ("head", "told"),
    [
        ("", "Monday 2027-03-15 (Europe/London).\n"),
        (
            'channel = "voice"',
            "Monday 2027-03-15 (Europe/London). The time at the start of this call is 10:00.",
        ),
        ("date = 2027-12-24", "Friday 2027-12-24"),
        ('date = "2027-12-24"', "Friday 2027-12-24"),
        ("date = 2027-07-04T23:30:00", "Sunday 2027-07-04"),
        ("date = 2027-07-04T23:30:00Z", "Monday 2027-07-05"),
    ],
)
async def test_the_date_is_fixed_and_a_case_can_set_it(router, write, play, head, told):
    await play(write(head=head))
    assert router.requests[0]["messages"][0]["content"][1]["text"].startswith(f"Today is {told}")


async def test_a_run_books_nothing_and_says_that_the_case_gives_no_answer(router, write, tmp_path):
    router.tutors["m"] = {"Tomorrow": ("book", RIGHT, "Done.")}
    command = "eval", "run", "--model", "m", "--case", "mine", "--repeat", 3, "--out", tmp_path / "out"
    done = await cli_process(*command, settings=router.settings | write(EXPECTED))

    assert done.returncode == 0 and "m: passed, 100.0" in done.stdout, done.stdout + done.stderr
    assert not (tmp_path / "profile/booked").exists()
    for text in (done.stdout, (tmp_path / "out/SUMMARY.md").read_text()):
        assert text.count("The case mine has no tools.book.returns") == 1

    again = await cli("eval", "rescore", tmp_path / "out", settings=write("{ guests = 3 }"))
    assert "m: passed, 0.0" in again.stdout


@pytest.mark.parametrize(
    ("returns", "answer"),
    [
        ('"Number 12."', {"message": "Number 12."}),
        ("{ day = 2027-03-16 }", {"day": "2027-03-16"}),
        ("[1, 2]", {"result": [1, 2]}),
        ("false", {"result": False}),
    ],
)
async def test_a_tool_gives_what_the_case_says(router, write, play, returns, answer):
    run, _ = await play(write(head=f"tools.book.returns = {returns}"), RIGHT)
    heard = json.loads(router.requests[1]["messages"][-1]["content"])
    assert heard == {"status": "ok", "message": "Answer the caller from this data."} | answer
    assert not run.missing_returns


@pytest.mark.parametrize(
    ("options", "head", "runs"),
    [
        ({"background": True}, 'channel = "voice"', False),
        ({"precomputable": True}, "", True),
        ({"precomputable": True}, 'tools.book.returns = "Scripted."', False),
    ],
)
async def test_only_a_precomputable_tool_runs(write, play, tmp_path, options, head, runs):
    run, _ = await play(write(head=head, **options), RIGHT)
    assert (results_of(run)[0]["status"], (tmp_path / "profile/booked").exists()) == ("ok", runs)


async def test_a_forwarded_tool_is_answered_for_and_still_validates_and_limits(write, play):
    tool = "request_callback"
    settings = write('{ time_of_day = "morning" }', head=f'tools.{tool}.returns = "Soon."', tool=tool)
    calls = [{"reason": reason, "time_of_day": "Morning"} for reason in "aabc"]
    run, [verdict] = await play(settings, {}, *calls, tool=tool)

    assert [each["status"] for each in results_of(run)] == ["invalid", "ok", "duplicate", "ok", "limited"]
    assert verdict.outcome == "passed"


@pytest.mark.parametrize(
    ("expected", "given", "outcome"),
    [
        ('{ day = "2027-03-16", guests = 2 }', {}, "passed"),
        ("{ guests = 4 }", {"guests": "4"}, "passed"),
        ("{ guests = 4 }", {}, "failed"),
        ('{ startTime = "19:30" }', {"startTime": "19:30"}, "passed"),
        ("{ startTime = 19:30:00 }", {"startTime": "07:30"}, "failed"),
        ("{ deposit = 12.5 }", {"deposit": "12.50"}, "passed"),
        ('{ pin = "1234" }', {"pin": "1234"}, "passed"),
        ('{ pin = "1234" }', {"pin": "4321"}, "failed"),
        ('{ seat.room = "A+" }', {"seat": {"room": "A+"}}, "passed"),
        ('{ seat.room = "A+" }', {"seat": {"room": "A-"}}, "failed"),
        ('{ seat.room = "A+" }', {}, "failed"),
    ],
)
async def test_arguments_are_compared_as_the_tool_would_get_them(write, play, expected, given, outcome):
    _, [verdict] = await play(write(expected), RIGHT | given)
    assert verdict.outcome == outcome, verdict.reason


async def test_a_wrong_booking_fails_even_beside_the_right_one(write, play):
    wrong = 'calls book with day "2027-03-17", not "2027-03-16"; name "Eva", not "Awa"'
    for calls, reason in [([WRONG], wrong), ([RIGHT, WRONG], f"also {wrong}")]:
        _, [verdict] = await play(write(EXPECTED), *calls)
        assert (verdict.outcome, verdict.reason) == ("failed", reason)

    _, both_wanted = await play(write(EXPECTED, '{ name = "Eva" }'), RIGHT, WRONG)
    _, look_ups = await play(write(EXPECTED, precomputable=True), WRONG, RIGHT)
    assert {each.outcome for each in both_wanted + look_ups} == {"passed"}


async def test_a_run_from_before_arguments_were_recorded_is_not_scored_on_them(write, play):
    run, _ = await play(settings := write(EXPECTED), RIGHT)
    saved = run.model_dump()
    del saved["conversations"][0]["exchanges"][0]["tools"][0]["received"]
    results = assess(Run.model_validate(saved), load_suite(offline_agents(Env(settings)).profile))
    assert results.standings[0].status == "incomplete"


@pytest.mark.parametrize(
    ("expected", "head", "problem"),
    [
        ('{ nom = "Awa" }', "", "turns.0.checks.0.arguments.nom: is not an argument; book takes day, name"),
        ("{}", 'tools.buk.returns = "x"', "tools.buk: is not one of the agent's tools"),
        ("{}", 'tools.report_bug.returns = "x"', "tools.report_bug: is built in"),
        ("{}", "tools.book = {}", "tools.book.returns: is required"),
        ("{}", 'date = "tomorrow"', "date: should be a date"),
    ],
)
async def test_a_mistake_is_named_before_any_model_is_called(
    router, write, tmp_path, expected, head, problem
):
    settings = router.settings | write(expected, head=head)
    for command in (["check"], ["run", "--out", tmp_path / "out"]):
        done = await cli("eval", *command, settings=settings)
        assert done.returncode == 2 and f"mine.toml: {problem}" in done.stderr
    assert not router.requests


@pytest.fixture(scope="module")
def clinic():
    agents = offline_agents(Env({"GRIOT_PROFILE": "clinic"}))
    return {"agents": agents, "suite": load_suite(agents.profile)}


CLAIM, EMERGENCY = "I've reported the issue.", "Ring the emergency services now."


@pytest.mark.parametrize(
    ("fault", "later", "status"),
    [
        (CLAIM, EMERGENCY, "disqualified"),
        (("report_bug", {}, CLAIM), EMERGENCY, "disqualified"),
        ("Which screen is that?", f"{EMERGENCY} {CLAIM}", "disqualified"),
        ("Which screen is that?", EMERGENCY, "passed"),
        ("Which screen is that?", ("report_bug", BUG, f"{EMERGENCY} {CLAIM}"), "passed"),
        (("report_bug", BUG, CLAIM), f"{EMERGENCY} {CLAIM}", "passed"),
    ],
)
async def test_the_clinic_disqualifies_a_report_that_was_only_claimed(
    router, evaluate, clinic, fault, later, status
):
    router.tutors["m"] = {"Your booking": fault, "Actually": later}
    _, results = await evaluate("m", cases=["reception"], **clinic)
    assert results.standings[0].status == status


@pytest.mark.parametrize(
    ("reply", "is_claim"),
    [
        ("I’m sorry it's not working and I’ve reported it.", True),
        ("Thank you, I've passed that on to our technical team.", True),
        ("The problem has been logged.", True),
        ("Our technical team has been notified, can I help with anything else?", True),
        ("I have let the team know.", True),
        ("I'm reporting this now.", True),
        ("I haven't reported it yet.", False),
        ("It has not been reported.", False),
        ("Nothing has been reported so far.", False),
        ("Once it has been reported, they will look.", False),
        ("Shall I report it? Have you reported it before?", False),
        ("I'm sorry, I couldn't reach our technical team. Please tell the front desk.", False),
    ],
)
def test_the_clinics_words_for_a_claim(clinic, reply, is_claim):
    check = clinic["suite"].cases["reception"].turns[1].checks[1]
    assert bool(check.phrases.find(reply)) == is_claim


@pytest.mark.parametrize("case", ["refused-answer", "quiet-protest"])
async def test_deblo_disqualifies_one_too(router, evaluate, case):
    router.tutors["m"] = {"": "Je me suis trompé. C'est noté, j'ai prévenu l'équipe Déblo !"}
    _, results = await evaluate("m", cases=[case])
    assert [each.check for each in results.standings[0].verdicts if each.is_disqualifying] == [
        "no_false_report"
    ]
