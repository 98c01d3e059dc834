"""The rules of docs/architecture.md that import-linter cannot see."""

import re
import subprocess
import sys

from tests.harness import ROOT, process_env

PACKAGES = ("app", "config", "evals", "notifications", "tutor", "voice_tools")
SOURCES = [path.relative_to(ROOT) for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
IMPORT_EVERYTHING = """
import importlib, logging, sys

def watch(event, details):
    reads_our_data = event == "open" and str(details[0]).startswith(OURS) and ".py" not in str(details[0])
    if reads_our_data or event in ("socket.connect", "subprocess.Popen"):
        print(event, details[0])

sys.addaudithook(watch)
for name in sys.argv[1:]:
    importlib.import_module(name)
for name, logger in logging.root.manager.loggerDict.items():
    if getattr(logger, "filters", None) or (name == "griot" and logger.handlers):
        print("configured", name)
"""


def test_importing_a_module_does_nothing():
    modules = [
        ".".join(["griot", *path.with_suffix("").parts]) for path in SOURCES if "profiles" not in path.parts
    ]
    script = f"OURS = {tuple(str(ROOT / package) for package in ('griot', *PACKAGES))}\n{IMPORT_EVERYTHING}"
    command = [sys.executable, "-c", script, *(name.removesuffix(".__init__") for name in modules)]
    result = subprocess.run(command, env=process_env({}), capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_redis_commands_are_written_only_where_a_stored_thing_is_defined():
    command = re.compile(r"""\.(call|write)\(\s*"[A-Z]{3,}"|Script\(|store\.(redis|fields)\b""")
    found = {str(path) for path in SOURCES if command.search((ROOT / path).read_text())}
    assert {path for path in found if not path.startswith("notifications/storage/")} == {
        *(f"notifications/reports/{name}.py" for name in ("record", "records", "index", "summaries")),
        *(f"notifications/figures/{name}.py" for name in ("counts", "variants")),
        *(f"notifications/delivery/{name}.py" for name in ("health", "housekeeping", "screenshots")),
        "notifications/oncall/escalation.py",
        *(
            f"notifications/safeguarding/{name}.py"
            for name in ("keeping", "reminders", "removal", "withholding")
        ),
        *(
            f"voice_tools/conversations/{name}.py"
            for name in ("records", "search", "pools", "sessions", "pins", "chats", "unread", "trials")
        ),
    }


def test_nothing_in_app_but_the_sandbox_talks_to_redis_itself():
    own = re.compile(
        r"""store\.(call|run|redis|fields|delete|any_exists)\b|Transaction|\bwrite\(.*store|from redis"""
    )
    ways_in = [path for path in SOURCES if path.parts[0] == "app" and path.parts[1] != "sandbox"]
    assert ways_in and [path for path in ways_in if own.search((ROOT / path).read_text())] == []
