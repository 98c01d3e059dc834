"""One JSON object per line, of ids and outcomes. An exception's text may be a user's words."""

import logging
import sys
import traceback
from pathlib import Path

from pydantic_core import to_json

from griot.config.log import log
from griot.notifications.clock import from_ms

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonFormatter(logging.Formatter):
    def __init__(self, *, exceptions: bool = False) -> None:
        """Without `exceptions`, one is logged by its type and place only."""
        super().__init__()
        self._exceptions = exceptions

    def format(self, record: logging.LogRecord) -> str:
        ours = record.name == log.name
        line: dict[str, object] = {
            "at": from_ms(int(record.created * 1000)),
            "level": record.levelname.lower(),
            # A library's arguments may be anything, a URL or a task's text included.
            "event": record.getMessage() if ours else str(record.msg).partition("\n")[0],
        }
        if ours:
            line |= {
                name: value
                for name, value in vars(record).items()
                if name not in _STANDARD and value is not None
            }
        else:
            line["logger"] = record.name
        if record.exc_info and (error := record.exc_info[1]):
            if self._exceptions:
                line["exception"] = self.formatException(record.exc_info)
            while isinstance(error, BaseExceptionGroup):
                error = error.exceptions[0]
            frames = traceback.extract_tb(error.__traceback__)[-8:]
            line["error"] = type(error).__name__
            line["trace"] = [f"{'/'.join(Path(f.filename).parts[-2:])}:{f.lineno} {f.name}" for f in frames]
        return to_json(line, fallback=str).decode()


class _TerminalFormatter(JsonFormatter):
    def format(self, record: logging.LogRecord) -> str:
        line = super().format(record)
        return f"{line}\n{self.formatException(record.exc_info)}" if record.exc_info else line


def _handler(formatter: logging.Formatter) -> logging.Handler:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(formatter)
    return handler


def configure_own(level: str, *, exceptions: bool) -> None:
    """Only Griot's logger, and not if the host has. Another format would print an exception's text."""
    if not log.handlers:
        log.addHandler(_handler(JsonFormatter(exceptions=exceptions)))
        log.setLevel(level.upper())
        log.propagate = False


def configure(level: str, *, exceptions: bool) -> None:
    """For a process that is all Griot's."""
    _configure(level, JsonFormatter(exceptions=exceptions))


def configure_for_author() -> None:
    """For someone who is trying a tool: warnings, and each exception as Python prints it."""
    _configure("warning", _TerminalFormatter())


def _configure(level: str, formatter: logging.Formatter) -> None:
    logging.basicConfig(level=logging.WARNING, handlers=[_handler(formatter)], force=True)  # httpx logs URLs.
    log.setLevel(level.upper())
    logging.logProcesses = logging.logThreads = logging.logMultiprocessing = False
