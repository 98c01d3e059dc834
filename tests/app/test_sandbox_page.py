"""The page that `griot dev` serves, as a newcomer uses it."""

import asyncio
import html
import json
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from playwright.async_api import async_playwright, expect
from starlette.responses import Response

from griot.app.sandbox.page import Page
from griot.app.sandbox.scenes import incident
from griot.app.sandbox.stage import Stage
from tests.app.console.test_browser import CHROMIUM, OFFLINE
from tests.harness import CONFIRMATION, eventually, process_env

HOSTILE = "</textarea></p><b id=injected>x</b><script>document.title='run'</script>{{7*7}}" + "W" * 110
HELD = "Flood control held this ping back."


class Visitor:
    def __init__(self, griot, sandbox):
        self.griot, self.http, self.url = griot, sandbox.http, f"{sandbox.url}/sandbox"
        self.stage = Stage(griot.service, sandbox, griot.url)
        sandbox.app.routes.extend(Page(self.stage).routes)

    async def read(self):
        return (await self.http.get(self.url)).raise_for_status().text

    async def post(self, action, **form):
        return await self.http.post(f"{self.url}/{action}", data=form, follow_redirects=True)

    async def call(self, text="It is broken", **form):
        return (await self.post("call", text=text, **form)).raise_for_status().text


@pytest.fixture
def visit(start, sandbox, subscriber):
    async def visit(edits=None, **options):
        return Visitor(await start(edits, **subscriber, **options), sandbox)

    return visit


def latest(page):
    return re.search(r'<article id="latest".*?</article>', page, re.DOTALL)[0]


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", markup)).split())


def field(page, name):
    return re.search(rf'name="{name}" value="(\w+)"', page)[1]


@pytest.mark.parametrize("profile", ["deblo", "clinic"])
async def test_the_newcomer_chooses_among_the_profiles_labels(visit, profile):
    visitor = await visit(base=profile)
    labels, categories = (
        visitor.griot.service.profile.labels,
        visitor.griot.service.profile.reports.categories,
    )
    category = list(categories)[1]

    options = re.findall(r'<option value="(\w+)"[^>]*>([^<]*)', html.unescape(await visitor.read()))
    page = await visitor.call(severity="low", category=category)

    assert options[0] == ("low", labels.low) and options[4:] == list(categories.items())
    [report] = await visitor.griot.reports()
    assert (report["severity"], report["category"]) == ("low", category)
    assert f"{labels.low} · {categories[category]}" in words(latest(page))
    assert re.findall(r'value="(\w+)" selected', page) == ["low", category]


async def test_the_newest_call_is_told_in_order_and_the_rest_is_tucked_away(visit):
    visitor = await visit()
    await visitor.call("The first thing")
    page = await visitor.call("The second thing")

    story = words(latest(page))
    parts = [
        "What was said",
        "The second thing",
        CONFIRMATION,
        "The ping",
        "WhatsApp to",
        "The email",
        "To on",
    ]
    places = [story.index(part) for part in parts]
    assert places == sorted(places) and "The first thing" not in latest(page)
    earlier = page.partition('id="earlier"')[2]
    assert "The first thing" in earlier and "report.created" in earlier
    assert not re.search(r"<details[^>]* open", page)


async def test_flood_control_is_explained_and_its_summary_joins_the_story(visit, advance):
    visitor = await visit()
    for _ in range(3):
        assert HELD not in await visitor.call()

    story = words(latest(await visitor.call()))
    assert HELD in story and "at most 3 pings in 10 min" in story and "goes out in about 10 min" in story
    assert "WhatsApp to" not in story and "To oncall@example.com" in story

    async def summarised():
        page = latest(await visitor.read())
        return page if "has now been sent" in page and "Summary by WhatsApp" in page else None

    advance(601)
    story = await eventually(summarised)
    assert "goes out" not in story
    await visitor.post("answer", text="ack", quoted=field(story, "quoted"))
    assert len(await visitor.griot.reports(state="acknowledged")) == 1


async def test_the_first_critical_ping_passes_a_flood_as_the_page_says(visit):
    visitor = await visit({"oncall.flood": {"pings": 1, "window": 120}})
    await visitor.call()
    held = words(latest(await visitor.call()))
    critical = words(latest(await visitor.call(severity="critical")))

    assert "at most 1 ping in 2 min, plus the first CRITIQUE one" in held
    assert HELD not in critical and "WhatsApp to" in critical and "escalates" in critical


async def test_a_held_report_that_is_resolved_is_promised_no_summary(visit):
    visitor = await visit({"oncall.flood.pings": 1})
    await visitor.call()
    await visitor.call()
    held = (await visitor.griot.reports())[0]

    story = latest((await visitor.post("answer", text=f"resolve {held['id']}")).text)

    assert "It has since been resolved" in story and "goes out" not in story


async def test_quiet_hours_are_explained(visit):
    start, end = (f"{datetime.now(UTC) + timedelta(hours=hours):%H:%M}" for hours in (-1, 3))
    visitor = await visit({"time_zone": "UTC", "oncall.quiet_hours": {"start": start, "end": end}})

    story = words(latest(await visitor.call(severity="low")))

    assert "Quiet hours held this ping back. It goes out when they end, in about 3 h." in story


async def test_each_call_is_a_new_user_so_the_hourly_limit_refuses_none(visit):
    visitor = await visit({"reports.per_user_per_hour": 1})
    for _ in range(3):
        await visitor.call()
    assert len({report["user"]["id"] for report in await visitor.griot.reports()}) == 3


async def test_a_double_tap_files_once_but_a_changed_or_new_form_files_again(visit, sandbox):
    visitor = await visit()
    token = field(await visitor.read(), "token")

    pages = await asyncio.gather(visitor.call(token=token), visitor.call(token=token))
    await visitor.call(token=token)
    assert len(sandbox.ultravox.calls) == 1 and all("It is broken" in latest(page) for page in pages)

    await visitor.call("Something else", token=token)
    await visitor.call(token=field(pages[0], "token"))
    assert len(await visitor.griot.reports()) == 3


async def test_the_pings_link_opens_its_report_and_a_callers_text_stays_text(visit):
    visitor = await visit()
    page = await visitor.call(f"{HOSTILE} https://example.com/x {visitor.griot.url}/console/link/forged")

    [link] = re.findall(r'<a href="([^"]+)"', latest(page))
    [report] = await visitor.griot.reports()
    assert report["id"] in (await visitor.http.get(link)).raise_for_status().text
    assert "<b id=injected>" not in page and HOSTILE in words(latest(page))


async def test_answering_an_earlier_ping_acts_on_its_report_and_keeps_it_open(visit):
    visitor = await visit()
    first = await visitor.call("The first thing")
    await visitor.call("The second thing")
    form = {name: field(first, name) for name in ("token", "story", "quoted")}

    await visitor.post("answer", text="ack", **form)
    page = (await visitor.post("answer", text="ack", **form)).text

    assert [report["id"] for report in await visitor.griot.reports(state="acknowledged")] == [form["story"]]
    assert words(page).count("You ack Griot") == 1 and "You ack" not in words(latest(page))
    assert len(re.findall(r"<details[^>]* open", page)) == 2


async def test_a_blank_or_failed_call_says_so_and_can_be_tried_again(visit, sandbox):
    visitor = await visit()
    blank = await visitor.post("call", text=" \n")
    assert blank.status_code == 422 and "Type what the caller says." in blank.text

    sandbox.ultravox.faults.queue.append(Response(None, 402))
    failed = await visitor.post("call", text="Keep my words", token="same")
    assert failed.status_code == 502 and "The call failed" in failed.text and "Keep my words" in failed.text
    assert "Keep my words" in latest(await visitor.call("Keep my words", token="same"))


async def test_reports_that_were_not_placed_from_the_page_are_told_too(visit, sandbox):
    visitor = await visit(GRIOT_SAFEGUARDING_EMAIL_TO="safeguarding@example.com")
    assert await incident(visitor.stage)
    await visitor.griot.voice("flag-distress", description="Someone needs help")
    await eventually(lambda: len(sandbox.mail.mails) == 3)

    page = await visitor.read()

    assert "Someone needs help" in words(latest(page)) and "To safeguarding@example.com" in latest(page)
    assert "Earlier calls (2)" in page and page.count("by itself") == 2


@pytest.mark.slow
@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium or Chrome on PATH")
async def test_a_first_minute_on_a_phone(spawn):
    dev = await spawn("dev")
    await eventually(lambda: "Ctrl-C" in dev.log.read_text(), 60)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = await browser.new_page(viewport={"width": 375, "height": 667})
        story = page.locator("#latest")
        await page.goto(dev.url)

        await page.get_by_label("What the caller says").fill(HOSTILE)
        await page.get_by_label("Severity").select_option(label="FAIBLE")
        await page.get_by_label("Category").select_option(label="Son ou micro")
        await page.get_by_role("button", name="Place a call").dblclick()
        await expect(story.locator(".ping")).to_contain_text("FAIBLE · Son ou micro")
        await expect(story.get_by_text("What was said")).to_be_in_viewport()
        await expect(page.get_by_text("Earlier calls (1)")).to_be_visible()
        email = story.frame_locator("iframe")
        await expect(email.locator("body")).to_contain_text(HOSTILE)
        assert await page.locator("#injected").count() == await email.locator("#injected").count() == 0

        for link in (story.locator(".ping a"), email.get_by_role("link")):
            await link.click()
            await page.wait_for_url("**/console/link/*")
            await expect(page.get_by_role("button", name="Acknowledge")).to_be_visible()
            await page.go_back()

        await story.locator(".ping button").first.click()
        await expect(story.locator(".bubble").last).to_contain_text("pris en charge")
        await expect(story.locator(".bubble").last).to_be_in_viewport()

        await page.add_style_tag(content="html { font-size: 200% }")
        assert await page.evaluate("document.documentElement.scrollWidth") == 375

        await page.request.post(f"{dev.url}/sandbox/call", form={"text": "From another tab"})
        await page.get_by_role("link", name="A new alert has arrived").click()
        await expect(story).to_contain_text("From another tab")
        await browser.close()


async def test_a_form_that_is_too_large_is_refused_on_its_own_chat(visit):
    visitor = await visit()
    chat = (await visitor.post("start", channel="chat")).url

    huge = await visitor.http.post(f"{chat}/say", data={"text": "é" * 200_000})

    assert huge.status_code == 413 and "1 MiB" in huge.text


async def test_a_stale_tab_answers_no_other_report_and_odd_requests_get_a_page(visit):
    visitor = await visit()
    await visitor.call("é" * 11_500)

    stale = await visitor.post("answer", text="ack", quoted="SM" + "0" * 32)
    huge = await visitor.post("call", text="é" * 200_000)

    assert stale.status_code == 409 and "earlier run" in stale.text
    assert [(each["state"], each["truncated"]) for each in await visitor.griot.reports()] == [("open", True)]
    assert huge.status_code == 413 and "1 MiB" in huge.text
    assert (await visitor.http.get(f"{visitor.url}/", follow_redirects=True)).status_code == 200
    assert (await visitor.http.get(f"{visitor.url}/talk/gone")).status_code == 404


async def test_a_reminder_brings_its_story_to_the_top(visit, sandbox, advance):
    visitor = await visit()
    await visitor.call("The user cannot hear", severity="critical")
    await visitor.call("The second thing")

    advance(301)
    await eventually(lambda: len(sandbox.twilio.sent) == 3)

    assert "RAPPEL" in latest(await visitor.read()) and "The user cannot hear" in sandbox.twilio.sent[2].text


async def test_the_reference_has_every_route_and_no_broken_or_outside_link(visit):
    visitor = await visit()
    page = (await visitor.http.get(f"{visitor.url}/api")).raise_for_status().text
    paths = (await visitor.griot.request("GET", "/openapi.json")).json()["paths"]

    assert all(f"{method.upper()} {path}<" in page for path in paths for method in paths[path])
    assert set(re.findall(r'href="#(\w+)"', page)) <= set(re.findall(r'id="(\w+)"', page))
    assert not re.search(r'(src|href)="https?://(?!127.0.0.1)', page) and "correct_index" in page


async def use(visitor, talk, tool, **arguments):
    typed = {f"argument.{name}": value for name, value in arguments.items()}
    return await visitor.http.post(f"{talk}/use", data={"tool": tool} | typed, follow_redirects=True)


async def test_a_call_is_headed_by_all_its_reports_with_the_worst_open_one_first(visit):
    visitor = await visit(GRIOT_SAFEGUARDING_EMAIL_TO="safeguarding@example.com")
    talk = (await visitor.post("start")).url
    first = await use(visitor, talk, "report_bug", description="A small thing", severity="low")
    await visitor.post("answer", text="resolve", quoted=field(first.text, "quoted"))
    await use(visitor, talk, "report_bug", description="The sound is poor", severity="medium")
    await use(visitor, talk, "flag_distress", description="Someone needs help")

    page = await visitor.read()

    heading = re.search(r'class="heading">(.*?)</p>', latest(page), re.DOTALL)[1]
    assert re.findall(r'tag (\w+)".*? · (\w+) · ', heading, re.DOTALL) == [
        ("critical", "open"),
        ("medium", "open"),
        ("low", "resolved"),
    ]
    assert "To safeguarding@example.com" in latest(page) and "Earlier calls" not in page


async def test_a_call_keeps_its_alerts_however_many_reports_come_after(visit, monkeypatch):
    monkeypatch.setattr("griot.app.sandbox.stories.MAX_REPORTS", 1)
    visitor = await visit()
    talk = (await visitor.post("start")).url
    await use(visitor, talk, "report_bug", description="The first thing", severity="critical")
    for _ in range(3):
        await visitor.griot.delivery(await visitor.griot.file(severity="critical"), "email", "sent")
    visitor.stage.sandbox.twilio.sent.clear()

    page = (await visitor.http.get(talk)).text

    assert "The first thing" not in (await visitor.read()).partition('id="events"')[0]
    assert "No alert so far" not in page and "To oncall@example.com" in page


@pytest.mark.parametrize("channel", ["call", "chat"])
async def test_what_json_cannot_hold_goes_to_the_tool_as_text(visit, channel):
    visitor = await visit()
    talk = (await visitor.post("start", channel=channel)).url
    for typed in ("NaN", "-Infinity", "1e999", '["\\ud800"]'):
        page = await use(
            visitor, talk, "interactive_quiz", question="1 + 1", options="2\n3", correct_index=typed
        )
        assert page.status_code == 200 and f'"correct_index": {json.dumps(typed)}' in words(page.text)


async def test_a_refused_form_gets_a_sentence_and_its_address_a_page(visit):
    visitor = await visit()
    talk = (await visitor.post("start")).url

    refused = await visitor.post("start", **{"user.id": "x" * 201})

    assert refused.status_code == 422 and "about:blank" not in refused.text
    assert "Griot refused that: user: id should have at most 200 characters" in refused.text
    assert "Try any tool" in (await visitor.http.get(refused.url)).raise_for_status().text
    assert "End the call" in (await visitor.http.get(f"{talk}/end")).raise_for_status().text


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl on PATH")
@pytest.mark.parametrize("profile", ["deblo", "clinic"])
async def test_each_of_the_backends_routes_has_an_example_that_runs_as_it_stands(visit, profile):
    visitor = await visit(base=profile, GRIOT_DIAL_FROM="+15550100000", GRIOT_DIAL_PREFIXES="+1555")
    await visitor.call()
    await visitor.post("start")
    paths = (await visitor.griot.request("GET", "/openapi.json")).json()["paths"]
    page = (await visitor.http.get(f"{visitor.url}/api")).text

    commands = [html.unescape(each) for each in re.findall(r'class="command">(.*?)</pre>', page, re.DOTALL)]

    assert len(commands) == sum(
        "backend" in each["tags"] for path in paths.values() for each in path.values()
    )
    for command in commands:
        curl = await asyncio.create_subprocess_shell(
            f"{command} -si", stdout=asyncio.subprocess.PIPE, env=process_env({})
        )
        reply = (await curl.communicate())[0].decode()
        assert reply.startswith("HTTP/1.1 2"), (command, reply)
        assert "x-griot-ignored" not in reply and '"invalid"' not in reply, (command, reply)
