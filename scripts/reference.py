"""Writes the tables of docs/reference/settings.md and profile.md from the code: python -m scripts.reference

A setting or a key is described by the docstring under its field. All above a page's mark is left alone.
"""

import ast
import inspect
import json
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from griot.config.env import EnvSettings
from griot.config.schema import ProfileFile
from griot.config.settings import Settings, Storage
from griot.notifications.channels import call, email, slack, sms, subscribers, twilio, whatsapp
from griot.voice_tools.llm import EndpointSettings
from griot.voice_tools.review.analysis.reader import AnalysisSettings
from griot.voice_tools.runtime.forward import ForwardSettings
from griot.voice_tools.telephone.outbound import DialSettings

FOLDER = Path(__file__).parents[1] / "docs/reference"
MARK = "<!-- The rest is written from the code, by python -m scripts.reference -->"
SETTINGS: dict[str, list[type[EnvSettings]]] = {
    "The service": [Settings, ForwardSettings, subscribers.SubscriberSettings],
    "Redis and retention": [Storage],
    "Email": [email.EmailSettings],
    "Twilio and Slack": [
        *(twilio.TwilioSettings, whatsapp.WhatsAppSettings, sms.SmsSettings, call.CallSettings),
        *(DialSettings, slack.SlackSettings),
    ],
    "Models": [EndpointSettings, AnalysisSettings],
}
_WORDING = ("sentences", "labels", "replies", "safeguarding_page", "review.words", "review.say")
"""Tables of words, whose source is their own best reference."""


def pages() -> dict[Path, str]:
    settings = (
        _section(title, "Setting", [row for model in models for row in _settings(model)])
        for title, models in SETTINGS.items()
    )
    tables = {"settings.md": "\n".join(settings), "profile.md": "\n".join(_tables(ProfileFile, ""))}
    return {
        FOLDER / name: f"{(FOLDER / name).read_text('utf-8').partition(MARK)[0]}{MARK}\n\n{text}"
        for name, text in tables.items()
    }


def _settings(model: type[EnvSettings]) -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield _row(str(field.alias), field, _meaning(model, name))


def _tables(model: type[BaseModel], path: str) -> Iterator[str]:
    """A table's own keys, then each table within it."""
    rows, inner = [], []
    for name, field in model.model_fields.items():
        table = next(_models_in(field.annotation), None)
        if table and path + name not in _WORDING:
            named = ".NAME" if get_origin(field.annotation) is dict else ""
            inner += _tables(table, f"{path}{name}{named}.")
        else:
            rows.append(_row(name, field, _meaning(model, name)))
    yield _section(f"`[{path[:-1]}]`" if path else "Top-level keys", "Key", rows)
    yield from inner


def _models_in(hint: Any) -> Iterator[type[BaseModel]]:
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        yield hint
    for each in get_args(hint):
        yield from _models_in(each)


def _section(title: str, noun: str, rows: list[str]) -> str:
    return "\n".join([f"## {title}\n", f"| {noun} | Meaning |", "|---|---|", *rows, ""])


def _row(name: str, field: FieldInfo, meaning: str) -> str:
    default = field.default
    if field.is_required():
        meaning += " Required for this feature."
    elif not (default in (None, "", (), {}) or isinstance(default, BaseModel) or field.default_factory):
        shown = json.dumps(default, ensure_ascii=False, default=str)
        meaning += f" Default: `{shown.strip(chr(34))}`."
    return f"| `{name}` | {meaning} |"


def _meaning(model: type[BaseModel], name: str) -> str:
    owner = next(each for each in model.__mro__ if name in inspect.get_annotations(each))
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
    for field, after in pairwise(getattr(definition, "body", ())):
        match field, after:
            case ast.AnnAssign(target=ast.Name(id)), ast.Expr(ast.Constant(str(text))) if id == name:
                return " ".join(text.split())
    raise ValueError(f"{owner.__name__}.{name} needs a docstring under it")


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, "utf-8")
