import re
import shutil
from datetime import timedelta

import pytest
from playwright.async_api import async_playwright, expect

from griot.notifications.clock import now
from griot.notifications.oncall import triage
from griot.notifications.reports.people import Person
from tests.app.console.seed import counted, link_to, stored
from tests.harness import eventually
from tests.notifications.safeguarding.support import CARE
from tests.voice_tools.conversations.support import end, live_call

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FLASH = "google/gemini-3-flash-preview"
HOSTILE = "\"'></p></title><b id=injected>x</b><script>document.title='run'</script>{{7*7}}" + "W" * 110

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium or Chrome on PATH")]


@pytest.fixture
async def page():
    """A phone's screen. Breaking the content security policy fails the test."""
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        page = await browser.new_page(viewport={"width": 375, "height": 667})
        messages = []
        page.on("console", lambda message: messages.append(message.text))
        yield page
        await browser.close()
    assert not [text for text in messages if "Content Security Policy" in text]


async def press(page, name):
    async with page.expect_navigation():
        await page.get_by_role("button", name=name, exact=True).click()


async def tap_twice(page, name):
    """On a slow connection: the first tap is acted on, and its reply has not come when the second is made."""
    held = []

    async def hold(route):
        held.append(await route.fetch(max_redirects=0))

    button = page.get_by_role("button", name=name, exact=True).first
    await button.scroll_into_view_if_needed()
    box = await button.bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    await page.route("**/console/**", hold, times=1)
    await page.mouse.click(*middle)
    await eventually(lambda: held)
    async with page.expect_event("load"):
        await page.mouse.click(*middle)
    assert page.url.endswith(held[0].headers["location"])


async def sign_in(page, griot, path="/console"):
    await page.goto(griot.url + path)
    await page.get_by_label("Admin key").fill(griot.settings["GRIOT_ADMIN_KEY"])
    await press(page, "Sign in")


async def test_an_operator_signs_in_filters_exports_resolves_and_signs_out(griot, page):
    id = await stored(griot, "the wanted one", severity="high")
    await stored(griot, "another")

    await sign_in(page, griot, "/console?state=open")
    await expect(page.locator(".item")).to_have_count(2)
    await page.get_by_text("Filters").click()
    await page.get_by_label("Severity").select_option("High")
    await press(page, "Apply")
    await expect(page.locator(".item")).to_have_count(1)
    assert "state=open" in page.url
    async with page.expect_download() as download:
        await page.get_by_role("link", name="CSV").click()
    exported = (await (await download.value).path()).read_text("utf-8-sig")
    assert "the wanted one" in exported and "another" not in exported

    await page.get_by_text("the wanted one").click()
    await press(page, "Resolve")
    assert (await griot.report(id))["state"] == "resolved"
    await press(page, "Sign out")
    assert (await page.goto(f"{griot.url}/console")).status == 401


async def test_an_alerts_link_is_acknowledged_without_signing_in_or_scrolling(griot, page):
    id = await stored(griot, "A long story. " * 200, severity="critical")

    await page.goto(griot.url + link_to(griot, id))
    await expect(page.get_by_role("button", name="Acknowledge")).to_be_in_viewport(ratio=1)
    await press(page, "Acknowledge")

    assert (await griot.report(id))["state"] == "acknowledged"
    await expect(page.locator(".pinned button").first).to_be_disabled()


async def test_the_night_takes_ten_taps_or_fewer_and_spares_a_critical_report(start, sandbox, page, advance):
    griot, taps = await start(), []

    async def tap(role, name):
        taps.append(name)
        async with page.expect_navigation():
            await page.get_by_role(role, name=name).first.click()

    async def complain(conversation, **fields):
        reply = await griot.chat("report-bug", conversation, description="Il refuse ma réponse", **fields)
        return reply.headers["x-report-id"]

    models = {id: (await griot.config(id))["model"] for id in (f"c-{n}" for n in range(700))}
    *flood, last = [id for id, model in models.items() if model == FLASH][:121]
    ids = [await complain(id, category="answer_rejected", severity="high") for id in flood]
    await griot.delivery(ids[-1], "whatsapp", "summarised")

    taps.append("the alert's link")
    await page.goto(re.search(r"http\S+", sandbox.twilio.sent[0].text)[0])
    await tap("link", "Sign in")
    await page.get_by_label("Admin key").fill(griot.settings["GRIOT_ADMIN_KEY"])
    taps.append("the key's field")
    await tap("button", "Sign in")
    await tap("link", "Open reports on this model")
    await expect(page.get_by_role("heading", name=re.compile(r"^12[01] open"))).to_be_visible()
    await expect(page.locator(".facts")).to_contain_text(FLASH)
    await tap("button", "Move everyone now")
    critical = await complain(last, severity="critical")
    await tap("link", "Resolve all")
    await tap("button", re.compile(r"Resolve 12[01] reports"))

    assert len(taps) <= 10
    assert (await griot.config(flood[0]))["model"] != FLASH
    assert [each["id"] for each in await griot.reports(state="open", source="chat")] == [critical]
    await expect(page.locator(".item.urgent")).to_have_count(1)
    await griot.delivery(critical, "whatsapp", "delivered")
    advance(301)
    await griot.delivery(critical, "whatsapp", "delivered", cause="escalation1")


async def test_with_large_text_no_tab_breaks_and_nothing_shows_under_the_pinned_buttons(griot, page):
    id = await stored(griot, "A long story. " * 100)
    await sign_in(page, griot)
    enlarge = "document.documentElement.style.fontSize = '200%'"
    lines = """tabs => tabs.map(tab => {
        const word = document.createRange()
        word.selectNode(tab.firstChild)
        return word.getClientRects().length
    })"""

    await page.evaluate(enlarge)
    assert set(await page.locator("nav a").evaluate_all(lines)) == {1}
    assert await page.evaluate("document.documentElement.scrollWidth") <= 375

    await page.goto(f"{griot.url}/console/reports/{id}")
    await page.evaluate(enlarge)
    box = await page.locator(".pinned").bounding_box()
    assert box["y"] + box["height"] == pytest.approx(667, abs=1)


async def test_hostile_text_stays_text_and_every_page_fits_a_phone(griot, sandbox, page):
    sandbox.mail.faults.queue.append(f"554 {HOSTILE}")
    said = {"user": {"id": HOSTILE, HOSTILE: HOSTILE}, "turns": [{"role": "user", "text": HOSTILE}]}
    id = await stored(griot, HOSTILE, model=HOSTILE, prompt_version=HOSTILE, **said)
    await griot.delivery(id, "email", "dead")
    await counted(griot, HOSTILE, HOSTILE, conversations=30, quizzes=5, corrections=1)
    await sign_in(page, griot)

    paths = [
        f"/console{path}" for path in (f"?model={HOSTILE}", f"/reports/{id}", "/figures", "/dead-letters")
    ]
    for path in [*paths, link_to(griot, id)]:
        await page.goto(griot.url + path)
        for summary in await page.locator("summary").all():
            await summary.click()
        assert "<b id=injected>" in await page.locator("main").inner_text(), path
        assert await page.locator("#injected, script").count() == 0, path
        assert await page.evaluate("document.documentElement.scrollWidth") <= 375, path


async def test_an_operator_finds_a_call_reports_it_and_takes_back_a_mistake(start, sandbox, page):
    griot = await start(**CARE)
    await end(await live_call(griot, sandbox, HOSTILE))
    await stored(griot, kind="distress")

    await sign_in(page, griot, "/console/calls")
    assert (await page.get_by_role("link", name="open safeguarding report").bounding_box())["height"] >= 44
    await page.get_by_role("link", name="Yesterday").click()
    await page.get_by_label("Phone number").fill("07 07 12 34 56")
    await press(page, "Search")
    await expect(page.get_by_text("No call matches.")).to_be_visible()
    await page.get_by_role("link", name="Today").click()
    await page.get_by_text("Awa · +2250707123456").click()
    await expect(page.locator(".turns")).to_contain_text(HOSTILE)
    assert await page.evaluate("document.documentElement.scrollWidth") == 375

    await page.get_by_text("Report this call").click()
    await page.get_by_label("What went wrong").fill("It hung up")
    await press(page, "File the report")
    await expect(page.get_by_role("link", name="Open the call")).to_be_visible()
    for button, state in [
        ("Resolve", "resolved"),
        ("Undo", "open"),
        ("Resolve", "resolved"),
        ("Reopen", "open"),
    ]:
        await press(page, button)
        assert (await griot.reports())[0]["state"] == state


async def test_a_lead_sees_the_newest_of_seven_statements_and_loses_no_note(start, page):
    griot = await start(**CARE)
    await griot.identify(user={"id": "u-1", "name": "Zalika"}, model="x/some-model")
    for number in range(7):
        reply = await griot.voice(
            "flag-distress", description=f"Elle a très peur de rentrer, parole {number}."
        )
    id = reply.headers["x-report-id"]

    await page.goto(griot.url + link_to(griot, id, "safeguarding", "whatsapp"))

    for text in ("Zalika", "7 déclarations", "parole 6.", "Clôturer"):
        await expect(page.get_by_text(text).first).to_be_in_viewport(ratio=1)
    assert not re.search("some-model|words1|Prompt|Acknowledge", await page.inner_text("body"))
    assert await page.evaluate("document.documentElement.scrollWidth") == 375
    buttons = ["Je m’en occupe", "Annuler", "Clôturer", "Rouvrir", "Enregistrer la note"]
    for button in buttons:
        await page.get_by_label("Note").fill(f"Avant\n{button}")
        await press(page, button)
    notes = [each["detail"] for each in (await griot.report(id))["timeline"] if each["event"] == "note"]
    assert notes == [f"Avant\n{button}" for button in buttons]


async def test_a_double_tap_shows_the_first_taps_result_and_undo_stays_in_reach(griot, sandbox, page):
    sandbox.mail.faults.queue.append("554 Mailbox closed")
    await griot.delivery(await stored(griot), "email", "dead")
    await stored(griot), await stored(griot)
    await sign_in(page, griot, "/console/dead-letters")
    result = page.get_by_role("status")

    await page.get_by_text("Give up on 1 unsent alert").click()
    await expect(page.get_by_role("button", name="Never send 1 alert")).to_be_visible()
    await tap_twice(page, "Replay all")
    await expect(result).to_have_text(re.compile("Replayed 1 dead letter: 1 (sent|still queued)."))

    await page.goto(f"{griot.url}/console/bulk/resolve")
    await tap_twice(page, "Resolve 3 reports")
    await page.reload()
    await expect(result).to_have_text("Reports resolved: 3.")
    await page.get_by_role("link", name="Resolved 3", exact=True).click()
    await page.get_by_text("Your actions in the last hour").click()
    await tap_twice(page, "Undo")
    await expect(result).to_have_text("Undone for 3 reports.")
    assert len(await griot.reports(state="open")) == 3


async def test_a_note_outlives_a_refusal_and_a_colleague_and_is_then_found(griot, page):
    id = await stored(griot)
    await sign_in(page, griot, f"/console/reports/{id}")

    await page.get_by_label("Note").fill("x" * 1001)
    await press(page, "Resolve")
    await expect(page.get_by_label("Note")).to_have_value("x" * 1001)
    await expect(page.locator("label .error")).to_have_text("This should have at most 1,000 characters.")
    await page.get_by_label("Note").fill("A loose xylophone")
    await triage.change_one(
        griot.service.notifier, id, triage.Change("resolved", Person("Awa", is_team=True))
    )
    await press(page, "Resolve")
    await expect(page.get_by_role("status")).to_contain_text("Awa had changed it since your page was loaded.")
    await expect(page.locator("li", has_text="A loose xylophone")).to_contain_text("admin key")

    await page.goto(f"{griot.url}/console?state=open&q=xylophone")
    await page.get_by_role("link", name="1 resolved report").click()
    await expect(page.locator(".item")).to_contain_text(id)


async def test_a_period_is_picked_and_a_refused_search_comes_back(start, page):
    griot, day = await start({"time_zone": "Asia/Tokyo"}, worker=False), now().date() - timedelta(days=2)
    for time in ("08:59", "09:00", "14:59", "15:00"):
        await stored(griot, f"At {time} UTC", created_at=f"{day}T{time}:20Z")
    await sign_in(page, griot)

    await page.get_by_text("Filters").click()
    await page.get_by_label("Since", exact=True).fill(str(day))
    await page.get_by_label("Since, time").fill("18:00")
    await page.get_by_label("Until", exact=True).fill(str(day))
    await press(page, "Apply")
    await expect(page.locator(".item")).to_contain_text(["At 14:59", "At 09:00"])
    await expect(page.locator(".item")).to_have_count(2)
    await expect(page.get_by_label("Since, time")).to_have_value("18:00")
    await expect(page.get_by_role("link", name="CSV")).to_be_in_viewport()

    await page.get_by_role("link", name="Calls").click()
    await page.get_by_label("Phone number").fill("Zalika")
    await press(page, "Search")
    await expect(page.get_by_label("Phone number")).to_have_value("Zalika")
    await expect(page.locator(".search + .error")).to_contain_text("at least 7 digits")


async def test_a_model_with_no_figures_is_withdrawn_and_a_resolved_summary_waits_for_nothing(start, page):
    griot = await start({"oncall.flood.pings": 1})
    await griot.delivery(await stored(griot), "whatsapp", "delivered")
    summary = (await griot.delivery(await stored(griot), "whatsapp", "summarised"))["summary"]
    await sign_in(page, griot, f"/console/reports/{summary}")
    await tap_twice(page, "Resolve")
    await expect(page.get_by_role("status")).to_have_text("Reports resolved: 1.")
    await expect(page.get_by_text("No report is waiting")).to_be_visible()

    await page.get_by_role("link", name="Figures").click()
    await tap_twice(page, "Move everyone now")
    await expect(page.get_by_role("status")).to_contain_text("is withdrawn")
    await expect(page.locator("#pools .tag")).to_have_text("Withdrawn")
    assert await page.evaluate("document.documentElement.scrollWidth") == 375
    await tap_twice(page, "Undo")
    await expect(page.locator("#pools .tag")).to_have_count(0)
