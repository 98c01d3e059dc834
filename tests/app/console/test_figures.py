import csv
import io
import json
import re

import pytest

from griot.notifications.figures.counts import poisson_interval, wilson_interval
from tests.app.console.conftest import filled_in, told
from tests.app.console.seed import counted, stored


@pytest.fixture
async def griot(start):
    return await start(worker=False)


async def stats(griot, **query):
    return (await griot.operator("GET", "/api/stats", **query)).raise_for_status().json()


@pytest.mark.parametrize(
    ("count", "low", "high"),
    [
        (0, 0, 3.6889),
        (1, 0.025318, 5.5716),
        (5, 1.6235, 11.668),
        (10, 4.7954, 18.390),
        (100, 81.364, 121.63),
        (200, 173.24, 229.72),
        (1000, 938.97, 1063.95),
    ],
)
def test_poisson_intervals_match_the_tables(count, low, high):
    assert poisson_interval(count) == pytest.approx((low, high), rel=1e-4)


@pytest.mark.parametrize(
    ("hits", "trials", "low", "high"), [(0, 20, 0, 0.1611), (81, 263, 0.2553, 0.3662), (29, 29, 0.8830, 1)]
)
def test_wilson_intervals_match_the_tables(hits, trials, low, high):
    assert wilson_interval(hits, trials) == pytest.approx((low, high), abs=1e-4)


async def test_real_conversations_reports_and_quizzes_reach_the_figures(griot, operator):
    config = await griot.config("conv-1", channel="chat")
    assert "Quiz" not in await operator.read("/console/figures")
    for n in range(2):
        await griot.chat("report-bug", description=f"problem {n}")
        quiz = {"question": "?", "options": ["8", "14"], "expression": "√9 + √25", "correct_index": n}
        await griot.chat("interactive-quiz", **quiz)

    figures = await stats(griot)

    [series], [quizzes] = figures["series"], figures["quizzes"]
    assert (series["model"], series["prompt_version"]) == (config["model"], config["prompt_version"])
    assert series["per_thousand"] == pytest.approx({"value": 2000, "low": 242.2, "high": 7224.7}, abs=0.1)
    assert (quizzes["model"], quizzes["quizzes"], quizzes["corrections"]) == (config["model"], 2, 1)
    page = await operator.read("/console/figures")
    assert "2 reports in 1 conversation" in page and "242–7,225" in page and "1 of 2" in page


async def test_versions_are_kept_apart_and_the_newest_comes_first(griot):
    await counted(griot, "m", "old", 30, conversations=9, reports=9)
    await counted(griot, "m", "old", 29, conversations=100, reports=1)
    await counted(griot, "m", "old", 2, conversations=100)
    await counted(griot, "m", "new", 1, conversations=50, reports=5)

    new, old = (await stats(griot))["series"]

    assert (new["prompt_version"], new["per_thousand"]["value"], old["per_thousand"]["value"]) == (
        "new",
        100,
        5,
    )
    assert [point["per_thousand"]["value"] for point in old["points"]] == [10, 0]


async def test_a_long_period_is_told_in_weeks_that_end_today(griot):
    for days_ago in (0, 6, 7, 89):
        await counted(griot, "m", "v", days_ago, conversations=1)

    figures = await stats(griot, days=90)

    points = figures["series"][0]["points"]
    assert [point["conversations"] for point in points] == [1, 1, 2]
    assert (points[0]["start"], points[-1]["end"], figures["step_days"]) == (
        figures["start"],
        figures["end"],
        7,
    )


async def test_there_is_no_rate_without_conversations(griot, operator):
    await stored(griot)

    [series] = (await stats(griot))["series"]

    assert (series["reports"], series["per_thousand"], series["points"][0]["per_thousand"]) == (1, None, None)
    page = await operator.read("/console/figures")
    assert "no rate" in page and "<circle" not in page


async def test_one_tiny_sample_does_not_flatten_the_charts(griot, operator):
    await counted(griot, "m", "usual", conversations=1000, reports=20)
    await counted(griot, "m", "tiny", conversations=1, reports=1)

    page = await operator.read("/console/figures")

    assert float(re.search(r'class="estimate" cx="([\d.]+)%" cy="8"', page)[1]) > 20
    assert 'class="beyond" cx="100.00%"' in page


@pytest.mark.parametrize("days", [0, 401, "many"])
async def test_the_period_is_bounded(griot, days):
    for path in ("/api/stats", "/console/figures"):
        assert (await griot.operator("GET", path, days=days)).status_code == 400


async def test_figures_and_exports_are_for_the_operator(griot):
    for path in ("/api/stats", "/api/exports/reports.csv", "/api/exports/reports.jsonl"):
        assert (await griot.backend("GET", path)).status_code == 401


async def test_an_export_holds_every_page_of_what_matches(griot, operator):
    ids = [await stored(griot, f"Ça\ncasse {n}", model="a") for n in range(410)]
    await stored(griot, model="b")
    await stored(griot, model="a", kind="distress")

    response = await griot.operator("GET", "/api/exports/reports.jsonl", model="a", limit=5)

    lines = [json.loads(line) for line in response.text.splitlines()]
    assert sorted(line["id"] for line in lines) == sorted(ids)
    assert lines[0] == await griot.report(lines[0]["id"])
    assert await operator.read("/console/exports/reports.jsonl", model="a") == response.text


async def test_a_spreadsheet_reads_accents_and_no_formula(griot):
    plain = 'Ça coupe, "été"\n2+2=4'
    for text in ("=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t=1", "＝1", "a;=1", 'a;"=1', "a\n=1", plain):
        await stored(griot, text, model=text, user={"id": text})

    response = await griot.operator("GET", "/api/exports/reports.csv")

    assert (
        response.content.startswith(b"\xef\xbb\xbf")
        and "attachment" in response.headers["content-disposition"]
    )
    text = response.content.decode("utf-8-sig")
    assert plain in [row["description"] for row in csv.DictReader(io.StringIO(text))]
    for delimiter in ",;\t":
        cells = [cell.strip() for row in csv.reader(io.StringIO(text), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@＝"))]


async def test_one_tap_stops_a_trial_and_another_resumes_it(start, visit):
    griot = await start({"agents.k12.trial": {"share": 100, "chat_prompt": ["k12-chat"]}})
    operator, tried = await visit(griot).sign_in(), (await griot.config())["prompt_version"]
    page = await operator.read("/console/figures")
    assert f"Trial <code>{tried}" in page and "old prompt" not in page

    stopped = await operator.submit(page, "stop-trial")

    assert "is stopped" in told(stopped) and (await griot.config())["prompt_version"] != tried
    await operator.submit(await operator.read("/console/figures"), "resume-trial")
    assert (await griot.config("new"))["prompt_version"] == tried


async def test_a_stop_that_reaches_a_process_with_another_trial_is_not_told_as_done(start, visit):
    old, new = [
        await start({"agents.k12.trial": {"share": 100, "chat_prompt": [block]}})
        for block in ("k12-chat", "pro-chat")
    ]
    operator = await visit(new).sign_in()
    address, form = filled_in(await operator.read("/console/figures"), "stop-trial")

    answer = await operator.post(old.url + address, data=form)

    assert answer.status_code == 409 and "a deploy is under way" in answer.text


async def test_it_says_when_live_chats_have_an_old_prompt_until_they_are_released(start, visit):
    old = (await (await start()).config())["prompt_version"]
    griot = await start({"agents.k12.chat_prompt": ["k12-chat"]})
    operator = await visit(griot).sign_in()
    page = await operator.read("/console/figures")
    assert f"an old prompt, <code>{old}" in page and (await griot.config())["prompt_version"] == old

    await operator.submit(page, "release-prompts")

    assert "old prompt" not in await operator.read("/console/figures")
    assert (await griot.config())["prompt_version"] != old
