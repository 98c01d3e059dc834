"""A setting means what its author meant, or is refused by name at start-up."""

import re

import pytest

from griot.app.configuration import read_configuration
from griot.config.env import Env
from griot.config.files import ConfigError
from tests.harness import edited_profile

SOUND = {
    "REDIS_URL": "redis://127.0.0.1:1",
    "SMTP_HOST": "127.0.0.1",
    "GRIOT_EMAIL_FROM": "a@example.com",
    "GRIOT_EMAIL_TO": "b@example.com",
    "TWILIO_ACCOUNT_SID": "AC1",
    "TWILIO_AUTH_TOKEN": "token",
    "TWILIO_WHATSAPP_FROM": "+15550100000",
    "GRIOT_WHATSAPP_TO": "+15550100001",
}


def read(name, value):
    return read_configuration(Env(SOUND | {name: value}))


def addresses(configuration, group):
    return [each.address for each in configuration.destinations if each.group == group]


def warnings_of(name, value):
    return [each for each in read(name, value).warnings if each.startswith(f"{name} ")]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("GRIOT_ADMIN_KEY", "# ask the team"),
        ("GRIOT_ADMIN_KEY", '"#ask the team"'),
        ("GRIOT_API_KEY", "#"),
        ("GRIOT_API_KEY", "#TODO"),
        ("GRIOT_API_KEY", "// ask the team"),
        ("GRIOT_HOST", "localhost:8000"),
        ("GRIOT_TOOL_SECRET", "hunter2, # the old one"),
        ("GRIOT_SIGNING_KEY", "hunter2 # new, old"),
        ("ULTRAVOX_WEBHOOK_SECRET", "# ask the team"),
        ("TWILIO_AUTH_TOKEN", "# from the console"),
        ("GRIOT_SUBSCRIBERS", '[{"url": "https://x.example", "secret": "# ask the team"}]'),
        ("GRIOT_WHATSAPP_TO", "+33 6 39 98 12 34 ext. 5"),
        ("GRIOT_WHATSAPP_TO", "+1 555 FLOWERS"),
        ("GRIOT_WHATSAPP_TO", "+15550100001 / +15550100002"),
        ("GRIOT_WHATSAPP_TO", "06 39 98 12 34"),
        ("GRIOT_EMAIL_TO", "a@example.com b@example.com"),
        ("GRIOT_EMAIL_TO", "Exemple, Awa <awa@example.com>"),
        ("GRIOT_EMAIL_FROM", "a@example.com, b@example.com"),
        ("SMTP_HOST", "smtp.example.com:587"),
        ("SMTP_MAX_CONNECTIONS", "0"),
        ("GRIOT_PUBLIC_URL", "https://griot.example/?utm=1"),
        ("GRIOT_HEARTBEAT_URL", "https://me:hunter2/x@monitor.example"),
        ("GRIOT_HEARTBEAT_URL", "https://300.1.1.1/ping"),
    ],
)
def test_it_is_refused_by_name_and_without_its_value(name, value):
    with pytest.raises(ConfigError) as raised:
        read(name, value)
    assert any(each.startswith(name) for each in raised.value.problems)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("GRIOT_ADMIN_KEY", "a-long-enough-secret # from the team", "ends? with a comment"),
        ("GRIOT_CORS_ORIGINS", "https://app.example, app.example", "no browser"),
        ("GRIOT_WHATSAPP_TO", "+33 6 39 98 12", "ending in 12"),
    ],
)
def test_what_was_always_accepted_but_is_doubtful_is_warned_of(name, value, words):
    [warning] = warnings_of(name, value)
    assert re.search(words, warning) and value not in warning


def test_a_raw_forwarding_secret_is_refused_once(tmp_path):
    tool = {"url": "https://x.example", "description": "Looks it up.", "say": {"result": "Done."}}
    profile = edited_profile(tmp_path, {"tools.one": tool, "tools.two": tool})
    values = SOUND | {"GRIOT_PROFILE": str(profile), "GRIOT_FORWARD_SECRET": "our-own-4f9c2e71b8"}
    with pytest.raises(ConfigError) as refused:
        read_configuration(Env(values))
    [problem] = refused.value.problems
    assert problem.startswith("GRIOT_FORWARD_SECRET") and "griot webhook-secret" in problem


def test_a_generated_secret_may_start_with_a_hash():
    assert read("GRIOT_ADMIN_KEY", "#Xy7#kq-2Lw9_vB4zz").settings.admin_key == ("#Xy7#kq-2Lw9_vB4zz",)


def test_a_dotenv_reads_a_quoted_value_of_several_lines(tmp_path, monkeypatch):
    (tmp_path / ".env").write_text(
        """# it's "A="\nA="x\n# \\"y\nB=1"\nB='[\n{"a": 1}\n]' # c\nC=it's\nD='d'"""
    )
    monkeypatch.setattr("os.environ", {})
    env = Env.load(tmp_path / ".env")
    assert env.values == {"A": 'x\n# "y\nB=1', "B": '[\n{"a": 1}\n]', "C": "it's", "D": "d"}


def test_a_dotenv_reads_a_comment_as_no_value_and_a_quoted_name_as_part_of_one(tmp_path, monkeypatch):
    lines = [
        "GRIOT_ADMIN_KEY= # ask the team",
        "GRIOT_API_KEY=\t#todo",
        "TO='\"Exemple, Awa\" <a@b.c>'  # her",
        "A=1",
    ]
    (tmp_path / ".env").write_text("\n".join(lines))
    monkeypatch.setattr("os.environ", {})
    env = Env.load(tmp_path / ".env")
    assert (env.values, env.problems) == ({"TO": '"Exemple, Awa" <a@b.c>', "A": "1"}, [])
    assert env.blank == {"GRIOT_ADMIN_KEY", "GRIOT_API_KEY"}


@pytest.mark.parametrize(
    ("typed", "numbers"),
    [
        ("+33 (0)6 39 98 12 34", ["+33639981234"]),
        ("0044 07700 900123", ["+447700900123"]),
        (
            "\u202a+33 6 39 98 12 34\u202c, \u200e+1\u00a0555\u2011010\u20110001",
            ["+33639981234", "+15550100001"],
        ),
        ("tel:＋１５５５０１００００１; WhatsApp:+٣٣٦٣٩٩٨١٢٣٤", ["+15550100001", "+33639981234"]),
        ("+225 (0)7 07 12 34 56", ["+2250707123456"]),
        ("+39 06 1234 5678", ["+390612345678"]),
        ("+221 (0)77 123 45 67", ["+221771234567"]),
        ("+225 07 12 34 56, +52 1 55 1234 5678", ["+22507123456", "+5215512345678"]),
        ("+7 800 555 35 35, +999 1234 5678", ["+78005553535", "+99912345678"]),
    ],
)
def test_a_phone_number_is_read_as_it_is_dialled(typed, numbers):
    assert addresses(read("GRIOT_WHATSAPP_TO", typed), "whatsapp") == numbers


@pytest.mark.parametrize(
    "typed",
    [
        '"Exemple, Awa" <awa@example.com>, "Exemple, Ali" <ali@example.com>',
        "“Exemple; Awa” <awa@example.com>; Ali Koné <ali@example.com>;",
        '"awa@example.com" <awa@example.com>,, \u200eali@example.com\u200b',
        "\"awa@example.com\", 'ali@example.com', awa@example.com (Awa)",
    ],
)
def test_a_list_of_addresses_is_read_as_mail_programs_write_it(typed):
    assert addresses(read("GRIOT_EMAIL_TO", typed), "email") == ["awa@example.com", "ali@example.com"]


def test_a_url_loses_the_invisible_marks_that_were_copied_with_it():
    assert (
        read("GRIOT_PUBLIC_URL", "\u200ehttps://griot.example/\u200b").settings.public_url
        == "https://griot.example"
    )
