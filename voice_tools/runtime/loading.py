"""Finding a profile's tools at start-up: built in, written in Python, or forwarded to a URL."""

import importlib
import importlib.util
import re
import sys
import traceback
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from types import ModuleType

from pydantic import PydanticUserError

from griot.config.env import Env
from griot.config.files import ConfigError
from griot.config.profile import Profile
from griot.config.review import shipped_languages
from griot.config.schema import ToolEntry
from griot.config.wording import Sentences
from griot.notifications.reports.kinds import SAFEGUARDING
from griot.notifications.storage.keys import digest
from griot.voice_tools.runtime.arguments import RESERVED
from griot.voice_tools.runtime.definition import DEADLINE_SECONDS, SLOW_SECONDS, Tool
from griot.voice_tools.runtime.extension import extension_of
from griot.voice_tools.runtime.forward import forwarded
from griot.voice_tools.runtime.schemas import Indescribable, parameters
from griot.voice_tools.runtime.toolbox import Toolbox

_OVERRIDES = {"description", "limit", "deduplicate", "deadline", "background", "precomputable"}
_DOTTED = re.compile(r"(\w+(?:\.\w+)*) *: *(\w+)")
_MAX_WAIT_SECONDS = 35  # Ultravox waits for 40 at most.


def load_toolbox(profile: Profile, env: Env, groups: Collection[str]) -> Toolbox:
    """The tools that are on, given the groups that have contacts. What is wrong is left in `env.problems`."""
    tools = []
    for name, entry in profile.tools.items():
        with env.collecting():
            if entry.url:
                found = forwarded(name, entry, env)
            else:
                found = _own(profile, name, entry.python) if entry.python else _built_in(profile, name)
            if found:
                tools.append(_configured(profile, name, entry, found))
    problems = (
        extension.problems(profile) if (extension := extension_of(profile)) else _unknown_languages(profile)
    )
    env.problems += [f"{profile.file}: {problem}" for problem in problems]
    off = [tool for tool in tools if tool.needs_group and tool.needs_group not in groups]
    for tool in off:
        stem = f"GRIOT_{str(tool.needs_group).upper()}"
        env.warnings.append(f"the tool {tool.name} is off until {stem}_EMAIL_TO or {stem}_WHATSAPP_TO is set")
    return Toolbox(
        profile, [tool for tool in tools if tool not in off], has_safeguarding=SAFEGUARDING in groups
    )


def _unknown_languages(profile: Profile) -> list[str]:
    known = shipped_languages()
    unknown = sorted(set(profile.number_languages) - set(known))
    return [f"number_languages: {language} is not one of {', '.join(known)}" for language in unknown]


def _built_in(profile: Profile, name: str) -> Tool:
    if importlib.util.find_spec(module := f"griot.voice_tools.builtin.{name}"):
        return _tool_in(importlib.import_module(module), name)
    extension = extension_of(profile)
    for tool in extension.tools if extension else ():
        if tool.name == name:
            return tool
    raise ConfigError(f"{profile.file}: tools.{name}: is not a built-in tool; give python or url")


def _own(profile: Profile, name: str, python: str) -> Tool:
    """From a file of the profile, or from `package.module:function` in the project that Griot is run in."""
    if (project := str(Path.cwd())) not in sys.path:
        sys.path.append(project)
    path, dotted = profile.folder / python, _DOTTED.fullmatch(python)
    is_file = path.suffix == ".py" and path.is_file()
    if not (is_file or dotted):
        cause = f"{path} is not a Python file, and this is not of the form package.module:function"
        raise ConfigError(f"{profile.file}: tools.{name}.python: {cause}")
    try:
        module = importlib.import_module(dotted[1]) if dotted else _run_file(path)
    except (Exception, SystemExit) as error:
        # A quoted annotation runs as a module too, in the file "<string>".
        frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename != "<string>"]
        where = "".join(
            [f" ({each.filename}, line {each.lineno})" for each in frames if each.name == "<module>"][-1:]
        )
        raise ConfigError(f"{python if dotted else path}: {type(error).__name__}: {error}{where}") from None
    return _tool_in(module, dotted[2] if dotted else name)


def _tool_in(module: ModuleType, name: str) -> Tool:
    if not isinstance(found := getattr(module, name, None), Tool):
        raise ConfigError(
            f"{module.__file__}: has no function named {name} with @tool above any other decorator"
        )
    return found


def _run_file(path: Path) -> ModuleType:
    """Run a tool's file so that it can import those beside it, as `from .week import …` or `import week`."""
    package = f"griot_tools_{digest(str(path.parent))}"
    if package not in sys.modules:
        sys.modules[package] = ModuleType(package)
        sys.modules[package].__path__ = [str(path.parent)]
        sys.path.append(str(path.parent))
    spec = importlib.util.spec_from_file_location(f"{package}.{path.stem.replace('.', '_')}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _configured(profile: Profile, name: str, entry: ToolEntry, tool: Tool) -> Tool:
    """The tool with the profile's overrides, once it is known to be sound."""
    overrides = entry.model_dump(include=_OVERRIDES, exclude_none=True)
    if entry.background and not tool.background and tool.deadline == DEADLINE_SECONDS:
        overrides.setdefault("deadline", SLOW_SECONDS)
    tool = replace(tool, name=name, **overrides)
    given = {*entry.say, *tool.default_sentences}
    problems = [f"say.{key}: is required" for key in tool.sentences if key not in given]
    problems += [
        f"say.{key}: is not a sentence of this tool"
        for key in entry.say
        if not entry.python and key not in (*tool.sentences, *tool.default_sentences, *Sentences.model_fields)
    ]
    names = {field.alias or key for key, field in tool.arguments.model_fields.items()}
    problems += [f"arguments.{key}: this name is reserved" for key in sorted(RESERVED & names)]
    try:
        parameters(tool, profile)
    except (Indescribable, PydanticUserError) as error:
        problems.append(f"arguments: cannot be described to a model: {str(error).splitlines()[0]}")
    if not tool.description:
        problems.append("description: is required")
    if entry.deadline and entry.deadline > _MAX_WAIT_SECONDS and not tool.background:
        problems.append(f"deadline: should be at most {_MAX_WAIT_SECONDS}, unless the tool is background")
    if tool.precomputable and (tool.limit or tool.deduplicate or tool.background or tool.files_reports):
        problems.append("precomputable: is only for a tool with no side effect, limit or deduplication")
    if tool.telephone_only != bool(entry.destinations):
        problems.append("destinations: is required for the built-in transfer_call, and is for no other tool")
    needs_model = tool.is_built_in or any(each.is_required() for each in tool.arguments.model_fields.values())
    if needs_model and any(agent.before_call == name for agent in profile.agents.values()):
        problems.append("arguments: a before_call tool is your own, and is given none")
    if tool.flags and tool.limit:
        problems.append("limit: distress is never limited, so remove this")
    if tool.background and tool.files_reports:
        problems.append("background: a tool that files reports answers at once already")
    if problems:
        raise ConfigError(*(f"{profile.file}: tools.{name}.{problem}" for problem in problems))
    return tool
