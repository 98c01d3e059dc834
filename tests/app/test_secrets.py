"""Nothing that admits or signs starts with a secret that can be guessed."""

import json
import random
import re
from base64 import b64encode, urlsafe_b64encode

import pytest

from griot import create_app
from griot.app.configuration import read_configuration
from griot.config.env import Env
from griot.config.files import ConfigError
from griot.config.guessable import weakness
from tests.app.test_start_up import SOUND, problems
from tests.harness import cli, cli_process

SIXTEEN = "4f9c2e71b8a05d36"
PLAIN = [
    "GRIOT_TOOL_SECRET",
    "GRIOT_API_KEY",
    "GRIOT_ADMIN_KEY",
    "GRIOT_SIGNING_KEY",
    "ULTRAVOX_WEBHOOK_SECRET",
]
SIGNING = ["GRIOT_FORWARD_SECRET", "GRIOT_SUBSCRIBERS"]
WEAK = {"GRIOT_ADMIN_KEY": "hunter2"}
REFUSAL = (
    "GRIOT_ADMIN_KEY: holds a secret of under 16 characters, which can be guessed. "
    'Make one with: python3 -c "import secrets; print(secrets.token_urlsafe())"'
)


def webhook_secret(key):
    return f"whsec_{b64encode(key).decode()}"


def with_secret(name, secret):
    """The clinic has a forwarded tool."""
    if name == "GRIOT_SUBSCRIBERS":
        secret = json.dumps([{"url": "https://x.example", "secret": secret}])
    return SOUND | {"GRIOT_PROFILE": "clinic", name: secret}


@pytest.mark.parametrize("command", ["serve", "worker"])
async def test_a_process_does_not_start_and_says_how_to_make_a_secret(command):
    result = await cli_process(command, settings=SOUND | WEAK | {"PORT": "0", "GRIOT_HOST": "127.0.0.1"})
    assert (result.returncode, result.stderr) == (2, f"Griot cannot start:\n  - {REFUSAL}\n")


async def test_the_release_check_fails():
    result = await cli("doctor", "--offline", settings=SOUND | WEAK)
    assert (result.returncode, result.stdout) == (1, f"FAIL  settings: {REFUSAL}\n")


def test_an_embedded_griot_is_not_created():
    with pytest.raises(ConfigError, match=re.escape(REFUSAL)):
        create_app(settings=SOUND | WEAK)


@pytest.mark.parametrize("name", PLAIN + SIGNING)
def test_every_item_of_every_chosen_secret_needs_sixteen_characters(name):
    sound, short = (
        webhook_secret(each.encode()) if name in SIGNING else each for each in (SIXTEEN, SIXTEEN[1:])
    )
    read_configuration(Env(with_secret(name, sound)))
    for value in (short, f"{sound},{short}"):
        [problem] = problems(with_secret(name, value))
        assert problem.startswith(f"{name}: holds a secret of under 16 ")
        assert problem.endswith("griot webhook-secret") == (name in SIGNING) and short not in problem


@pytest.mark.parametrize(
    "value",
    [
        "replace-with-a-random-secret",
        "replace-with-another-random-secret",
        "YOUR_ADMIN_KEY_HERE",
        "TODO-set-before-deploy",
        "motdepasse123456",
        "please-changeme-in-production",
        "my-super-secret-key",
        "SuperSecretPassword123!",
        "GRIOT_TOOL_SECRET",
        "${{shared.GRIOT_ADMIN_KEY}}",
        "$GRIOT_ADMIN_KEY_2",
        "%GRIOT_ADMIN_KEY%",
        "{{ vault_admin_key }}",
        "$(openssl rand -hex 32)",
        'python3 -c "import secrets; print(secrets.token_urlsafe())"',
        "<votre clé d'administration>",
        "4f9c2e71b8a05d36…",
        "xxxxxxxxxxxxxxxx",
        "0123456789abcdef",
    ],
)
def test_a_long_placeholder_is_refused_without_being_quoted(value):
    [problem] = problems(SOUND | {"GRIOT_API_KEY": value})
    assert problem.startswith("GRIOT_API_KEY: holds a placeholder")
    assert value not in problem.partition("Make one")[0]


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (webhook_secret(SIXTEEN[1:].encode()), "under 16 bytes"),
        (webhook_secret(b"secret-secret-secret!"), "placeholder"),
        ("whsec_" + "x" * 32, "placeholder"),
    ],
)
def test_a_weak_secret_is_refused_in_base64_too(value, cause):
    [problem] = problems(with_secret("GRIOT_SUBSCRIBERS", value))
    assert cause in problem


def test_no_random_secret_is_taken_for_a_placeholder():
    chance = random.Random(0)
    for key in (chance.randbytes(size) for size in (16, 24, 32) for _ in range(2000)):
        for secret in (key.hex(), b64encode(key).decode(), urlsafe_b64encode(key).decode()):
            assert weakness(secret) is None
        assert weakness(key.decode("latin-1")) is None
    assert weakness("secret-horse-battery-staple") is weakness(f"admin-key-{SIXTEEN}") is None


def test_a_providers_own_credential_is_not_judged():
    theirs = ["SMTP_USERNAME", "SMTP_PASSWORD", "TWILIO_AUTH_TOKEN", "ULTRAVOX_API_KEY", "OPENROUTER_API_KEY"]
    values = SOUND | dict.fromkeys(theirs, "short") | {"TWILIO_ACCOUNT_SID": "AC1"}
    assert read_configuration(Env(values)).settings.ultravox_api_key == "short"


@pytest.mark.parametrize("command", ["profile show", "profile check", "reports list"])
async def test_a_command_that_admits_nobody_still_runs(settings, command):
    result = await cli(*command.split(), settings=settings | dict.fromkeys(PLAIN, "hunter2"))
    assert result.returncode == 0, result.stderr


async def test_sync_warns_before_it_gives_ultravox_a_weak_secret(settings):
    weak = {"GRIOT_TOOL_SECRET": "hunter2", "GRIOT_PUBLIC_URL": "https://griot.example"}
    result = await cli("ultravox", "sync", "--dry-run", settings=settings | weak)
    assert result.returncode == 0 and "Warning: GRIOT_TOOL_SECRET: holds a secret of under" in result.stderr
