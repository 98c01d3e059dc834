"""Trying a profile's tools in `griot dev`, in a browser."""

import re

import pytest
from playwright.async_api import expect

from tests.app.console.test_browser import CHROMIUM, HOSTILE, page, press  # noqa: F401
from tests.harness import edited_profile, eventually

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="needs Chromium or Chrome on PATH")]


@pytest.fixture
def dev(spawn, page):  # noqa: F811
    async def dev(**settings):
        process = await spawn("dev", **settings)
        await eventually(lambda: "Ctrl-C" in process.log.read_text(), 60)
        await page.goto(f"{process.url}/sandbox/")
        process.page = page
        return process

    return dev


async def use(tab, tool, **arguments):
    form = tab.locator("details", has=tab.get_by_text(f"Use {tool}"))
    await form.locator("summary").click()
    for name, value in arguments.items():
        field = form.locator(f'[name="argument.{name}"]')
        is_choice = await field.evaluate("field => field.tagName") == "SELECT"
        await (field.select_option if is_choice else field.fill)(value)
    await press(tab, f"Use {tool}")
    return tab.locator(".used").last


async def say(tab, role, text):
    await tab.get_by_label("Say something").fill(text)
    await press(tab, f"As the {role}")


async def fits(tab):
    return await tab.evaluate("document.documentElement.scrollWidth") == 375


async def test_a_call_with_any_tool_its_alerts_and_its_page_in_the_console(dev):
    tab = (await dev()).page
    await tab.get_by_label("User name").fill("Zalika")
    await press(tab, "Start a call")

    await say(tab, "user", HOSTILE)
    quiz = await use(tab, "interactive_quiz", question="3 + 5 ?", options="8\n9", correct_index="1")
    await expect(quiz).to_contain_text('"status": "corrected"')
    await expect(quiz).to_contain_text("answered in")
    await expect(await use(tab, "check_answer", answer="8")).to_contain_text('"status": "correct"')
    await use(tab, "flag_distress", description="Elle a peur de rentrer")
    await expect(tab.get_by_text("To safeguarding@example.com")).to_be_visible()
    await expect(tab.get_by_text("WhatsApp to +15550100009")).to_be_visible()
    await tab.get_by_label("Reply by WhatsApp").fill("ack")
    await press(tab, "Reply")
    await expect(tab.locator(".heading")).to_contain_text("acknowledged")
    await press(tab, "End the call")
    await expect(tab.get_by_text("call.completed")).to_be_visible()
    assert await fits(tab) and await tab.locator("#injected").count() == 0

    key = await tab.locator("footer kbd").inner_text()
    await tab.get_by_role("link", name="Open the call in the console").click()
    await tab.get_by_label("Admin key").fill(key)
    await press(tab, "Sign in")
    await expect(tab.get_by_role("heading", name="Zalika")).to_be_visible()
    assert "Elle a peur" not in await tab.content()
    await tab.get_by_role("link", name="Show the words").click()
    await expect(tab.locator(".turns")).to_contain_text(HOSTILE)
    assert await fits(tab) and await tab.locator("#injected").count() == 0


async def test_a_chat_and_the_scenes(dev):
    tab = (await dev()).page
    await expect(tab.get_by_text("Working…")).to_be_hidden()
    await tab.evaluate("addEventListener('submit', event => event.preventDefault(), {once: true})")
    await tab.get_by_role("button", name="Outbound").click()
    await expect(tab.get_by_text("Working…")).to_be_in_viewport()
    await press(tab, "Incident")
    for text in ("caught before it is shown", "has it try again"):
        await expect(tab.locator("#scene pre")).to_contain_text(text)
    await press(tab, "Transfer")
    await expect(tab.locator("#scene pre")).to_contain_text("deblo has no transfer scene")

    await press(tab, "Start a chat")
    for role, text in [("agent", "Combien font 6 × 7 ?"), ("user", "42"), ("agent", "Non, c'est faux.")]:
        await say(tab, role, text)
    await expect(tab.get_by_text("Griot tells the model")).to_have_count(2)
    await expect(await use(tab, "report_bug", description="Ça coupe")).to_contain_text("C'est noté")
    await expect(tab.get_by_text("report.created").first).to_be_visible()

    await tab.get_by_role("link", name="API reference").click()
    await tab.get_by_text("POST /api/voice/outbound-calls").click()
    await expect(tab.get_by_text("Why the agent is ringing")).to_be_visible()
    assert await fits(tab)


async def test_a_reload_lists_the_profiles_voice_only_once(dev, tmp_path):
    profile = edited_profile(tmp_path / "own", {"agents.reception.ultravox.voice": "Own"}, "clinic")
    process = await dev(GRIOT_PROFILE=str(profile))
    (profile / "prompts/reception.txt").write_text("Be brief.")
    await eventually(lambda: "Reloaded" in process.log.read_text())

    exported = dict(re.findall(r"export (\w+)=(.*)", process.log.read_text()))
    listed = await process.page.request.get(
        f"{exported['ULTRAVOX_BASE_URL']}/api/voices", headers={"X-API-Key": exported["ULTRAVOX_API_KEY"]}
    )

    assert [each["name"] for each in (await listed.json())["results"]].count("Own") == 1


async def test_an_edited_tool_or_prompt_is_reloaded_within_a_telephone_call(dev, tmp_path):
    profile = edited_profile(tmp_path / "own", {}, "clinic")
    tab = (process := await dev(GRIOT_PROFILE=str(profile))).page

    async def edit(name, old, new, said):
        before = process.log.read_text().count(said)
        (profile / name).write_text((profile / name).read_text().replace(old, new))
        await eventually(lambda: process.log.read_text().count(said) > before)

    for scene, text in [("Outbound", "outcome: voicemail"), ("Transfer", "is back"), ("Phone", "(hangs up)")]:
        await press(tab, scene)
        await expect(tab.locator("#scene pre")).to_contain_text(text)
    assert "tool_result" not in await tab.locator("#latest").inner_text()

    assert f"export GRIOT_PROFILE={profile}\n" in process.log.read_text()

    await press(tab, "Ring the number")
    await use(tab, "next_visit", day="monday")
    await expect(tab.locator(".note").last).to_contain_text("Griot sends into the call")
    await edit("tools/week.py", "import", "impotr", "Not reloaded")
    await expect(tab.get_by_role("alert")).to_be_in_viewport()
    await tab.reload()
    await expect(tab.get_by_role("alert")).to_contain_text("SyntaxError")
    await expect(tab.get_by_role("alert")).to_be_in_viewport()
    await edit("tools/week.py", "impotr", "import", "Reloaded")
    await tab.get_by_role("link", name="Your edit was loaded").click()
    await expect(tab.get_by_role("alert")).to_have_count(0)
    await edit("tools/opening_hours.py", "day not in", "day in", "Reloaded")
    await expect(await use(tab, "opening_hours", day="monday")).to_contain_text("We are closed on")
    await edit("prompts/reception.txt", "Riverside", "Hilltop", "Reloaded")
    backend = {"Authorization": "Bearer " + re.search(r"GRIOT_API_KEY=(\w+)", process.log.read_text())[1]}
    assert (
        "Hilltop"
        in await (await tab.request.post(f"{process.url}/api/conversations/c/config", headers=backend)).text()
    )

    await use(tab, "transfer_call", destination="duty_nurse")
    await expect(tab.get_by_text("The call has ended, in a transfer.")).to_be_visible()
