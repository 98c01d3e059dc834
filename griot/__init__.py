"""Griot's public names. The code is in a checkout's top-level folders, which a build puts in here.

Each is imported when it is first asked for, so that no command pays for what it does not use.
"""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if not Path(__file__).with_name("app").is_dir():  # A checkout that has lost its links, as a zip does.
    __path__.append(str(Path(__file__).parents[1]))

from griot.app import __version__

__all__ = ["App", "ConfigError", "Refused", "Reply", "ToolCall", "__version__", "create_app", "tool"]

if TYPE_CHECKING:
    from griot.app.embedding import App
    from griot.config.files import ConfigError
    from griot.voice_tools.runtime.definition import ToolCall
    from griot.voice_tools.runtime.functions import tool
    from griot.voice_tools.runtime.reply import Refused, Reply
else:
    _MODULES = {
        "App": "app.embedding",
        "ConfigError": "config.files",
        "Refused": "voice_tools.runtime.reply",
        "Reply": "voice_tools.runtime.reply",
        "ToolCall": "voice_tools.runtime.definition",
        "tool": "voice_tools.runtime.functions",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'griot' has no attribute {name!r}")
        return getattr(import_module(f"griot.{_MODULES[name]}"), name)


def create_app(*, worker: bool = True, settings: Mapping[str, str] | None = None) -> "App":
    """Griot as an ASGI application. Raises ConfigError.

    It is set up from the environment and `.env`, or else from `settings` alone. With `worker=False` it only
    stores alerts, and `griot worker` must run to send them.
    """
    from griot.app.embedding import App

    return App(settings, worker=worker)
