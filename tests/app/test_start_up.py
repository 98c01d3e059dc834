"""Settings and profiles: read as people write them, and every fault named at once."""

import re
import unicodedata

import pytest

from griot.app.configuration import offline_agents, read_configuration
from griot.config.env import Env
from griot.config.files import ConfigError
from griot.notifications.channels.twilio import TwilioSettings
from tests.harness import ROOT, cli, edited_profile

MAIL = {"SMTP_HOST": "127.0.0.1", "GRIOT_EMAIL_FROM": "a@example.com", "GRIOT_EMAIL_TO": "b@example.com"}
SOUND = {"REDIS_URL": "redis://127.0.0.1:1"} | MAIL
CARE = {"GRIOT_SAFEGUARDING_EMAIL_TO": "care@example.com", "GRIOT_SAFEGUARDING_KEY": "lead-7c1f9a52e4b8d306"}
DOTENV = "# Réglages\nGRIOT_API_KEY = \"a#1, b$HOME\"  # two\n\nexport smtp_host='mail'\nPORT=\n"


def problems(values):
    with pytest.raises(ConfigError) as caught:
        read_configuration(Env(values))
    return caught.value.problems


async def test_serve_lists_every_wrong_setting_by_name_and_no_value():
    wrong = {
        "PORT": "eighty",
        "REDIS_URL": "postgres://user:hunter2@db",
        "GRIOT_PUBLIC_URL": "example.com",
        "SMTP_SECURITY": "ssl3",
        "GRIOT_EMAIL_TO": "a@",
        "GRIOT_WHATSAPP_TO": "0707123456",
        "GRIOT_SUBSCRIBERS": '[{"url": "https://x.example", "secret": "hunter2", "events": ["eaten"]}]',
        "DEBLO_K12_LLM_MODEL_POOL": "a:-1",
        "DEBLO_PRO_REASONING_EFFORT": "huge",
    }
    result = await cli("serve", settings=wrong)
    named = set(re.findall(r"^  - ([A-Z0-9_]+)", result.stderr, re.MULTILINE))
    missing = {
        "SMTP_HOST",
        "GRIOT_EMAIL_FROM",
        "TWILIO_ACCOUNT_SID",
        "TWILIO_AUTH_TOKEN",
        "TWILIO_WHATSAPP_FROM",
    }
    assert (result.returncode, named) == (2, wrong.keys() | missing)
    assert "hunter2" not in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"REDIS_URL": "redis://127.0.0.1:1"}, "no alert channel"),
        (MAIL, "REDIS_URL"),
        (SOUND | {"REDIS_URL": "redis://host:port"}, "REDIS_URL"),
        (SOUND | {"SMTP_USERNAME": "u", "SMTP_PASSWORD": " "}, "SMTP_PASSWORD"),
        (SOUND | {"TWILIO_ACCOUNT_SID": "AC1", "TWILIO_AUTH_TOKEN": "t"}, "GRIOT_WHATSAPP_TO"),
        (SOUND | {"GRIOT_PROFILE": "nowhere"}, "GRIOT_PROFILE"),
        (SOUND | {"GRIOT_SUBSCRIBERS": "[{"}, "GRIOT_SUBSCRIBERS"),
    ],
)
def test_a_half_configured_service_does_not_start(values, named):
    [problem] = problems(values)
    assert named in problem


def test_a_shared_secret_is_warned_of():
    warnings = read_configuration(
        Env(
            SOUND
            | {
                "GRIOT_API_KEY": "new-4f9c2e71b8a05d36,old-7d1e5a93c0b64f28",
                "GRIOT_ADMIN_KEY": "old-7d1e5a93c0b64f28",
            }
        )
    ).warnings
    assert [
        each.partition(",")[0] for each in warnings if "is not set" not in each and each.startswith("GRIOT_")
    ] == [
        "GRIOT_ADMIN_KEY is the same as GRIOT_API_KEY",
    ]


def test_a_misspelt_setting_is_pointed_out():
    warnings = read_configuration(Env(SOUND | {"GRIOT_WHATSAP_TO": "+15550100001"})).warnings
    assert "GRIOT_WHATSAP_TO is not a setting; did you mean GRIOT_WHATSAPP_TO?" in warnings


@pytest.mark.parametrize(
    "content",
    [
        DOTENV.encode(),
        DOTENV.replace("\n", "\r\n").encode("utf-8-sig"),
        DOTENV.encode("utf-16"),
        DOTENV.replace("\n", " \r").encode(),
    ],
)
def test_a_dotenv_reads_the_same_however_it_was_saved(tmp_path, monkeypatch, content):
    (tmp_path / ".env").write_bytes(content)
    monkeypatch.setattr("os.environ", {"SMTP_HOST": "", "PORT": ' "81" '})
    env = Env.load(tmp_path / ".env")
    assert (env.values, env.problems) == (
        {"GRIOT_API_KEY": "a#1, b$HOME", "SMTP_HOST": "mail", "PORT": "81"},
        [],
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"A=1\n\nPORT: 80\n", "line 3 is not NAME=value"),
        (b'A="open\n', "line 1 is not NAME=value"),
        (b'A="1\n2"\nTO="Doe, Jo" <jo@example.com>\n', "line 3 is not NAME=value"),
        (b"A=1\nA=2\n", "line 2 gives A a second, different value"),
        ("A=1\nB=é\n".encode("cp1252"), "line 2 is not UTF-8"),
    ],
)
def test_a_dotenv_that_could_be_misread_is_refused(tmp_path, content, cause):
    (tmp_path / ".env").write_bytes(content)
    [problem] = Env.load(tmp_path / ".env").problems
    assert cause in problem


def test_the_example_and_the_manual_name_every_setting_and_no_other():
    env = Env(SOUND | {"GRIOT_PROFILE": "clinic"})
    read_configuration(env)
    env.any_set(TwilioSettings)
    real = {name for name in env._known if not name.startswith("CLINIC_")} | {
        "OPENROUTER_API_KEY",
        "OPENROUTER_BASE_URL",
    }
    pattern = r"\b(?:PORT|(?:GRIOT|SMTP|TWILIO|ULTRAVOX|REDIS|OPENROUTER)_[A-Z_]+)\b"
    assert set(re.findall(pattern, (ROOT / "docs/reference/settings.md").read_text())) == real
    assert set(re.findall(pattern, (ROOT / ".env.example").read_text())) <= real


@pytest.mark.parametrize(
    ("edits", "named"),
    [
        ({"agents.pro.llm_model": None}, "agents.pro: llm_model is required with a chat_prompt"),
        ({"tools.report_bug.precomputable": True}, "tools.report_bug.precomputable: is only for"),
        ({"tools.check_answer.deadline": 36}, "tools.check_answer.deadline: should be at most 35"),
        ({"tools.report_bug.say.reportd": "x"}, "tools.report_bug.say.reportd: is not a sentence"),
        ({"sentences.unavailable": " "}, "profile.toml: sentences.unavailable"),
        ({"title": None}, "profile.toml: title: is required"),
        ({"oncall.flod": {}}, "oncall.flod: is not a known key"),
        ({"oncall.fallback": ["pigeon"]}, "oncall: pigeon should be one of"),
        ({"oncall.escalation.categories": ["nope"]}, "nope is not in [reports.categories]"),
        ({"agents.k12.chat_prompt": ["nope"]}, "prompts/nope.txt"),
        ({"tools.nope.limit": 1}, "tools.nope: is not a built-in tool"),
        ({"tools.nope.python": "nope.py"}, "tools.nope.python"),
        ({"secret_header": "X-Key\n"}, "profile.toml: secret_header"),
        ({"locale": "fr\n"}, "profile.toml: locale"),
        ({"name": "deblo\n"}, "profile.toml: name"),
        ({"time_zone": "Mars/Olympus"}, "profile.toml: time_zone"),
        ({"number_languages": ["xx"]}, "number_languages: xx"),
    ],
)
def test_a_fault_in_the_profile_names_the_file_and_the_key(tmp_path, edits, named):
    [problem] = problems(SOUND | {"GRIOT_PROFILE": str(edited_profile(tmp_path, edits))})
    assert named in problem


@pytest.mark.parametrize(("name", "text"), [("sms.txt", "{{ nmae }}"), ("email.html", "{% if %}")])
def test_a_broken_template_stops_start_up(tmp_path, name, text):
    path = edited_profile(tmp_path, {}) / "templates" / name
    path.write_text(text)
    [problem] = problems(SOUND | {"GRIOT_PROFILE": str(tmp_path)})
    assert str(path) in problem


def test_a_profile_saved_by_another_editor_has_the_same_prompts(tmp_path):
    for path in [*edited_profile(tmp_path, {}).glob("prompts/*"), tmp_path / "profile.toml"]:
        path.write_bytes(
            unicodedata.normalize("NFD", path.read_text()).replace("\n", " \r\n").encode("utf-8-sig")
        )
    assert offline_agents(Env({"GRIOT_PROFILE": str(tmp_path)})).prompts == offline_agents(Env({})).prompts


@pytest.mark.parametrize(
    ("edits", "settings", "expected"),
    [
        ({}, {}, ["the tool flag_distress is off", "no step of oncall.escalation has a contact"]),
        ({"oncall.escalation.steps": [{"after": 9, "to": "email"}]}, {}, ["the tool flag_distress is off"]),
        ({"oncall.escalation.steps": []}, CARE, ["no step of oncall.escalation has a contact"]),
        ({"oncall.escalation": None}, CARE, []),
    ],
)
async def test_a_safety_net_that_the_profile_asks_for_but_lacks_is_warned_of(
    tmp_path, edits, settings, expected
):
    settings = SOUND | settings | {"GRIOT_PROFILE": str(edited_profile(tmp_path, edits))}
    printed = (await cli("doctor", "--offline", settings=settings)).stdout
    assert re.findall(r"warn  settings: ((?:the tool|no step) .*?(?:off|contact))", printed) == expected


def test_a_sentence_that_a_profiles_own_tool_needs_is_required(tmp_path):
    profile = edited_profile(tmp_path, {}, "clinic")
    source = profile / "tools" / "opening_hours.py"
    source.write_text(source.read_text().replace("precomputable=True", 'sentences=["open"]'))
    [problem] = problems(SOUND | {"GRIOT_PROFILE": str(profile)})
    assert "profile.toml: tools.opening_hours.say.open: is required" in problem


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('title\u00a0= "x"', "no-break space (U+00A0)"),
        ("title = “x”", "left double quotation mark"),
        ('\u200btitle = "x"', "zero width space"),
        ("title = [", "Invalid value"),
    ],
)
async def test_a_profile_that_does_not_parse_names_its_file_line_and_cause(tmp_path, line, cause):
    (tmp_path / "profile.toml").write_text(f'name = "x"\r\n# « é »\r\n{line}\r\n')
    checked = await cli("profile", "check", settings={"GRIOT_PROFILE": str(tmp_path)})
    assert (
        checked.returncode == 2
        and "profile.toml: line 3, column" in checked.stderr
        and cause in checked.stderr
    )
