"""Editing a profile under `griot dev`, mistakes and all."""

import re

import pytest

from tests.app.test_sandbox_page import words
from tests.harness import eventually

SMALL = """
name = "shop"
title = "Shop"
locale = "de"
default_agent = "desk"
[tools.report_bug]
[agents.desk]
llm_model = "anthropic/claude-haiku-4.5"
voice_model = "ultravox-v0.7"
chat_prompt = ["desk"]
voice_prompt = ["desk"]
tools = ["report_bug"]
"""
WITH_BOOK = SMALL.replace('"report_bug"]', '"report_bug", "book"]') + '[tools.book]\npython = "book.py"\n'


def book(signature='hour: str = "eight"', body='return f"Booked at {hour}"', kind="async def", above=""):
    head = f"import asyncio, sys\nimport pydantic\nfrom griot import tool\n{above}\n"
    return f'{head}@tool\n{kind} book({signature}):\n    "Books."\n    {body}\n'


class Author:
    def __init__(self, process, folder, http):
        self.process, self.folder, self.http = process, folder, http

    async def save(self, name, text):
        """What the terminal then says."""
        before, draft = len(self.process.log.read_text()), self.folder / "draft"
        draft.write_text(text)
        draft.replace(self.folder / name)

        def said():
            assert self.process.process.poll() is None, self.process.log.read_text()
            return re.search(r"Reloaded|Not reloaded:\n.+\n", self.process.log.read_text()[before:])

        return (await eventually(said))[0]

    async def post(self, url, **form):
        return await self.http.post(url, data=form, follow_redirects=True)

    async def start(self, channel="call"):
        return str((await self.post(f"{self.process.url}/sandbox/start", channel=channel)).url).partition(
            "#"
        )[0]

    async def book(self, talk, **arguments):
        """The page, from the last use of a tool on."""
        typed = {f"argument.{name}": value for name, value in arguments.items()}
        page = (await self.post(f"{talk}/use", tool="book", **typed)).raise_for_status().text
        return words(page.rpartition('<div class="used">')[2])


@pytest.fixture
def dev(spawn, sandbox, tmp_path):
    async def dev(profile=WITH_BOOK):
        for name in ("prompts", "templates"):
            (tmp_path / "shop" / name).mkdir(parents=True)
        for name, text in {"profile.toml": profile, "prompts/desk.txt": "Help.", "book.py": book()}.items():
            (tmp_path / "shop" / name).write_text(text)
        process = await spawn("dev", GRIOT_PROFILE=str(tmp_path / "shop"))
        await eventually(lambda: "Ctrl-C" in process.log.read_text(), 60)
        return Author(process, tmp_path / "shop", sandbox.http)

    return dev


async def test_no_edit_ends_the_sandbox_and_each_is_named_beside_the_earlier_codes_reply(dev):
    author = await dev()
    talk = await author.start()
    odd_schema = "Odd = pydantic.Field(json_schema_extra=lambda schema: sys.exit('no schema'))"
    whatsapp = "templates/whatsapp.txt"

    for name, text, cause in [
        ("book.py", book('day: "Monday"'), f"'Monday' is not defined ({author.folder}/book.py, line 5)"),
        ("book.py", "import sys\nsys.exit('no key')", "book.py: SystemExit: no key"),
        ("book.py", "raise KeyboardInterrupt", "book.py, line 1: KeyboardInterrupt"),
        ("book.py", book("day: str = Odd", above=odd_schema), "book.py, line 4: SystemExit: no schema"),
        ("prompts/desk.txt", "", "desk.txt: is empty"),
        ("profile.toml", "name = ", "profile.toml: line 1"),
    ]:
        sound = {"book.py": book(), "profile.toml": WITH_BOOK}.get(name, "Help.")
        assert cause in await author.save(name, text)
        page = await author.book(talk)
        assert "Booked at eight" in page and "from before your edit" in page and cause in page
        assert await author.save(name, sound) == "Reloaded"
    assert "whatsapp.txt: 'reff' is undefined" in await author.save(whatsapp, "{{ reff }}")
    assert "whatsapp.txt: division by zero" in await author.save(whatsapp, "{{ 1 / 0 }}")
    assert await author.save(whatsapp, "Alert {{ ref }}.") == "Reloaded"
    assert "your edit" not in (await author.book(talk)).lower()


async def test_a_crash_of_any_kind_is_shown_beside_its_reply_and_in_no_other_call(dev):
    author = await dev()
    call, chat, other = await author.start(), await author.start("chat"), await author.start()

    for talk, text, cause in [
        (call, book(body="raise ValueError('<b>no')"), "ValueError: <b>no"),
        (chat, book(body="sys.exit('async')"), "SystemExit: async"),
        (call, book(body="raise KeyboardInterrupt('plain')", kind="def"), "KeyboardInterrupt: plain"),
        (call, book(body="await asyncio.gather(f())", above="async def f(): sys.exit(4)"), "SystemExit: 4"),
    ]:
        assert await author.save("book.py", text) == "Reloaded"
        page = await author.book(talk)
        assert '"status": "unavailable"' in page and cause in page and 'book.py", line 8' in page
        assert "runs.py" not in page
    assert "Traceback" not in (await author.http.get(other)).text


async def test_an_open_call_gets_a_new_tool_and_its_new_arguments(dev):
    author = await dev(SMALL)
    talks = [await author.start(channel) for channel in ("call", "telephone", "chat")]
    await author.save("profile.toml", WITH_BOOK)
    for talk in talks:
        assert "Booked at nine" in await author.book(talk, hour="nine")

    await author.save("book.py", book('time: str = "eight"', 'return f"Booked at {time}"'))

    for talk in talks:
        stale = await author.post(f"{talk}/use", tool="book", **{"argument.hour": "noon"})
        assert stale.status_code == 409 and "no longer takes hour" in stale.text
        assert "Booked at noon" in await author.book(talk, time="noon")


async def test_a_small_profile_hears_of_no_feature_until_it_uses_it(dev):
    author = await dev(SMALL)
    home = f"{author.process.url}/sandbox"

    told = author.process.log.read_text() + (await author.http.get(home)).text
    assert "WhatsApp to" in told and not re.search("warning|safeguarding|distress", told, re.IGNORECASE)

    await author.save("profile.toml", SMALL + "[tools.flag_distress]")
    assert "Safeguarding reports need" in (await author.http.get(home)).text
