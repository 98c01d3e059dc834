"""A case's tools. A team's own may book or refund, so a stand-in answers for it."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

from pydantic import BaseModel, SecretStr
from pydantic_core import from_json, to_jsonable_python

from griot.config.context import Context
from griot.config.profile import fill
from griot.evals.suite import Case
from griot.evals.transcript import ToolUse
from griot.voice_tools.offline import OfflineCall
from griot.voice_tools.runtime.definition import Tool, ToolCall
from griot.voice_tools.runtime.reply import Reply
from griot.voice_tools.runtime.toolbox import Toolbox


class CaseTools:
    """For one conversation. Arguments are validated, and limits apply, as in the service."""

    def __init__(self, served: Toolbox, agent: str, case: Case, context: Context) -> None:
        self._profile, self._case = served.profile, case
        self._tools = {tool.name: self._watched(tool) for tool in served.of_agent(agent)}
        toolbox = Toolbox(served.profile, self._tools.values(), has_safeguarding=served.reads_distress)
        self.call = OfflineCall(toolbox, context, case.channel)
        self._received: dict[str, Any] | None = None

    async def use(self, name: str, written: str) -> ToolUse:
        """`written` is the arguments as the model wrote them."""
        self._received, tool = None, self._tools.get(name)
        reply = await self._reply(name, written)
        return ToolUse(
            name=name,
            arguments=written,
            received=self._received,
            result=reply.body,
            precomputable=bool(tool and tool.precomputable),
            lacks_returns=bool(tool and not self._runs(tool) and name not in self._case.tools),
        )

    async def _reply(self, name: str, written: str) -> Reply:
        invalid = self._profile.sentences.invalid
        if name not in self._tools:
            return Reply("invalid", fill(invalid, fields="name"))
        try:
            arguments = from_json(written or "{}")
        except ValueError:
            arguments = None
        if not isinstance(arguments, dict):
            return Reply("invalid", fill(invalid, fields="arguments"))
        return await self.call.use(name, **arguments)

    def _runs(self, tool: Tool) -> bool:
        entry = self._profile.tools[tool.name]
        if tool.name in self._case.tools or entry.url:
            return False
        return tool.precomputable or not entry.python

    def _watched(self, tool: Tool) -> Tool:
        async def handler(arguments: BaseModel, call: ToolCall) -> Reply:
            self._received = _plain(arguments)
            if self._runs(tool):
                return await tool.handler(arguments, call)
            scripted = self._case.tools.get(tool.name)
            return call.reply_with(scripted.returns if scripted else None)

        return replace(tool, handler=handler)


def _plain(value: object) -> Any:
    """As JSON, under the names that the model uses. `model_dump` would mask or leave out some values."""
    match value:
        case BaseModel():
            fields = type(value).model_fields.items()
            names = {key: alias for key, each in fields if isinstance(alias := each.validation_alias, str)}
            return {names.get(key, key): _plain(each) for key, each in value}
        case Mapping():
            return {str(_plain(key)): _plain(each) for key, each in value.items()}
        case list() | tuple():
            return list(map(_plain, value))
        case set() | frozenset():
            return sorted(map(_plain, value), key=str)
        case SecretStr():
            return value.get_secret_value()
        case Decimal():
            return float(value)
    return to_jsonable_python(value, serialize_unknown=True)
