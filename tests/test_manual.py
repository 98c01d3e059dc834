"""The manual is current, its links lead somewhere, and its first pages can be followed."""

import re

import pytest

from scripts.reference import pages
from tests.harness import ROOT, cli, cli_process, eventually

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_reference_is_what_the_code_gives():
    stale = [page.name for page, content in pages().items() if page.read_text() != content]
    assert not stale, "run python -m scripts.reference"


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []


async def test_a_new_profile_goes_to_production_with_no_warning(tmp_path, start, sandbox):
    await cli("profile", "new", "shop", cwd=tmp_path)
    written = dict(re.findall(r"^(\w+)=(.+)", (tmp_path / ".env").read_text(), re.MULTILINE))
    profile = (tmp_path / "shop/profile.toml").read_text()
    assert len(list(filter(None, profile.splitlines()))) == 10
    assert len(set(written.values())) == 6 and (tmp_path / ".env").stat().st_mode & 0o77 == 0

    sandbox.twilio.templates[sid := "HX" + "0" * 32] = "Alert {{1}} {{2}} {{3}} {{4}} {{5}} end"
    griot = await start(
        **written | {"TWILIO_WHATSAPP_CONTENT_SID": sid, "GRIOT_PROFILE": str(tmp_path / "shop")}
    )
    await griot.config(user={"id": "u-42"}, message="The basket does not work")
    await griot.chat("report_bug", description="The basket does not work")

    await eventually(lambda: sandbox.mail.mails and sandbox.twilio.sent)
    assert griot.service.warnings == []


async def test_the_manuals_tool_runs_in_a_new_profile(tmp_path):
    await cli("profile", "new", "shop", cwd=tmp_path)
    guide = (ROOT / "docs/tools.md").read_text()
    (tmp_path / "shop/tools").mkdir()
    (tmp_path / "shop/tools/book_table.py").write_text(re.search(r"```python\n(.*?)```", guide, re.DOTALL)[1])
    with (tmp_path / "shop/profile.toml").open("a") as profile:
        profile.write(re.search(r"```toml\n(.*?)```", guide, re.DOTALL)[1])

    called = await cli_process("profile", "call", "book_table", "day=2027-01-05", cwd=tmp_path)

    assert called.stdout in guide and called.returncode == 0


async def test_a_tool_finds_its_key_in_the_settings_file(tmp_path):
    await cli("profile", "new", "shop", cwd=tmp_path)
    (tmp_path / "shop/key.py").write_text(
        'import os\nfrom griot import tool\n@tool\ndef key():\n  "A key."\n  return os.environ["SHOP_KEY"]\n'
    )
    with (tmp_path / "shop/profile.toml").open("a") as profile, (tmp_path / ".env").open("a") as settings:
        profile.write('[tools.key]\npython = "key.py"\n')
        settings.write("SHOP_KEY=xylophone\n")
    assert "xylophone" in (await cli_process("profile", "call", "key", cwd=tmp_path)).stdout


async def test_inside_a_profiles_folder_it_is_checked_and_a_misspelt_template_is_named(tmp_path):
    assert (
        "no sentences in de" in (await cli("profile", "new", "shop", "--locale", "de", cwd=tmp_path)).stdout
    )
    (tmp_path / "shop/templates").mkdir()
    for name in ("emial.txt", "footer.txt"):
        (tmp_path / "shop/templates" / name).write_text("Hello")

    checked = await cli("profile", "check", cwd=tmp_path / "shop")

    assert "The profile shop is sound" in checked.stdout
    assert "did you mean email.txt?" in checked.stderr and "footer" not in checked.stderr


@pytest.mark.parametrize(
    ("typed", "locale", "word"),
    [("fr_ci", "fr-CI", "Merci"), ("de", "de", "locale de"), ("EN-us", "en-US", "en-US")],
)
async def test_a_new_profile_is_in_the_locale_that_is_asked_for(tmp_path, typed, locale, word):
    await cli("profile", "new", 'Le "Café"', "--locale", typed, cwd=tmp_path)
    folder = tmp_path / 'Le "Café"'
    files = (folder / "profile.toml").read_text() + (folder / "prompts/assistant.txt").read_text()
    assert f'locale = "{locale}"' in files and word in files
    assert (await cli("profile", "check", cwd=tmp_path)).returncode == 0


async def test_a_new_profile_overwrites_no_settings_and_a_wrong_locale_writes_nothing(tmp_path):
    (tmp_path / ".env").write_text("GRIOT_API_KEY=mine\n")
    wrong = await cli("profile", "new", "shop", "--locale", "French!", cwd=tmp_path)
    assert "--locale" in wrong.stderr and not (tmp_path / "shop").exists()

    assert "GRIOT_PROFILE=./shop" in (await cli("profile", "new", "shop", cwd=tmp_path)).stdout
    assert (tmp_path / ".env").read_text() == "GRIOT_API_KEY=mine\n"
