"""What an extension gives the core, and the names by which a profile asks for one."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

from griot.config.profile import Profile
from griot.voice_tools.review.judge import Judge
from griot.voice_tools.runtime.definition import Tool

_BY_NAME = dict.fromkeys(
    ("check_answer", "interactive_quiz", "answer_rejected"), "griot.tutor.extension:TUTOR"
)
"""A tool or a rule, and the extension that has it."""


@dataclass(frozen=True)
class Extension:
    tools: Sequence[Tool]
    judge: Callable[[Profile], Judge]
    problems: Callable[[Profile], Iterable[str]]


def extension_of(profile: Profile) -> Extension | None:
    """It is imported only if the profile names one of its tools or rules."""
    path = next(filter(None, map(_BY_NAME.get, [*profile.tools, *profile.review.rules])), None)
    return resolve_name(path) if path else None


def judge_of(profile: Profile) -> Judge:
    extension = extension_of(profile)
    return extension.judge(profile) if extension else Judge()
