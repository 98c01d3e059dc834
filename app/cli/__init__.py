"""The `griot` command."""

import gc
import io
import os
import sys

from griot.config.env import Env
from griot.config.files import ConfigError

_PROCESSES = (["serve"], ["serve", "--no-worker"], ["worker"])


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # An ASCII terminal gets "?" for an accent, not a crash.
    try:
        os.environ.update(Env.load().values)  # So that a team's own tools find their keys in .env.
        if sys.argv[1:] in _PROCESSES:
            _run_process(*sys.argv[1:])
        else:
            from griot.app.cli.commands import app

            app()
    except ConfigError as error:
        print("Griot cannot start:", *(f"  - {each}" for each in error.problems), sep="\n", file=sys.stderr)
        sys.exit(2)


def _run_process(name: str, *flags: str) -> None:
    """Without typer and the other commands, which would cost a third of the start-up and stay in memory."""
    gc.disable()  # Until it is ready: an import makes no garbage.
    from griot.app import processes

    if name == "worker":
        processes.worker()
    else:
        processes.serve(worker=not flags)
