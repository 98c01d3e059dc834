"""`@tool`: a typed function's signature gives the arguments, and its docstring the description."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextvars import copy_context
from functools import partial
from threading import Thread
from types import NoneType
from typing import Annotated, Any, get_args, get_type_hints, overload

from pydantic import BaseModel, ConfigDict, Field, RootModel, create_model

from griot.voice_tools.runtime.definition import DEADLINE_SECONDS, SLOW_SECONDS, Tool, ToolCall
from griot.voice_tools.runtime.reply import Reply

Function = Callable[..., Any]


@overload
def tool(function: Function, /) -> Tool: ...
@overload
def tool(
    *,
    limit: int | None = None,
    deduplicate: bool = False,
    deadline: float | None = None,
    background: bool = False,
    precomputable: bool = False,
    sentences: Sequence[str] = (),
) -> Callable[[Function], Tool]: ...
def tool(
    function: Function | None = None,
    /,
    *,
    limit: int | None = None,
    deduplicate: bool = False,
    deadline: float | None = None,
    background: bool = False,
    precomputable: bool = False,
    sentences: Sequence[str] = (),
) -> Tool | Callable[[Function], Tool]:
    """Make a tool of a function. Raises TypeError if a model could not be told how to call it."""

    def define(function: Function) -> Tool:
        typed = _TypedFunction(function)
        return Tool(
            function.__name__,
            inspect.getdoc(function) or "",
            typed.arguments,
            typed.handle,
            needs_redis=bool(typed.calls),
            limit=limit,
            deduplicate=deduplicate,
            deadline=deadline or (SLOW_SECONDS if background else DEADLINE_SECONDS),
            background=background,
            precomputable=precomputable,
            sentences=sentences,
        )

    return define(function) if function else define


class _TypedFunction:
    def __init__(self, function: Function) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__name__}: should return its result, not yield it")
        self._function, self._signature = function, inspect.signature(function)
        hints = get_type_hints(function, include_extras=True)
        types = {name: hints.get(name) for name in self._signature.parameters}
        self.calls = [name for name, hint in types.items() if _is_call(hint)]
        """The parameters that are given the `ToolCall`."""
        first, second, *_ = [*types, "", ""]
        is_model_then_call = _is_model(types.get(first)) and (
            second in self.calls or types.get(second, str) in (None, Any, object)
        )
        given = [name for name in types if name not in self.calls]
        if is_model_then_call:  # Any further parameters keep their defaults.
            self.calls = [second]
            given = [first, *(name for name in list(types)[2:] if not self._has_default(name))]

        self._whole = given[0] if len(given) == 1 and _is_model(types[given[0]]) else None
        """The one parameter whose model's fields are the arguments, if it is written so."""
        self._fields = {name: _field_name(name) for name in given}
        self.arguments: type[BaseModel] = hints[self._whole] if self._whole else self._model(types)

    async def handle(self, arguments: BaseModel, call: ToolCall) -> Reply:
        values: dict[str, Any] = dict.fromkeys(self.calls, call)
        for name, field in self._fields.items():
            values[name] = arguments if name == self._whole else getattr(arguments, field)
        bound = inspect.BoundArguments(self._signature, values)
        run = partial(self._function, *bound.args, **bound.kwargs)
        try:
            returned = run() if inspect.iscoroutinefunction(self._function) else await _in_own_thread(run)
            if inspect.isawaitable(returned):  # A plain decorator around an async function gives one too.
                returned = await returned
        except (Exception, asyncio.CancelledError, GeneratorExit):
            raise
        except BaseException as error:  # SystemExit would stop the event loop, and every call with it.
            raise RuntimeError(f"the tool raised {error!r}") from error
        return call.reply_with(returned)

    def _has_default(self, name: str) -> bool:
        return self._signature.parameters[name].default is not inspect.Parameter.empty

    def _model(self, types: dict[str, Any]) -> type[BaseModel]:
        fields: dict[str, Any] = {}
        for name, field in self._fields.items():
            parameter, where = self._signature.parameters[name], f"{self._function.__name__}: {name}"
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                raise TypeError(f"{where}: name each argument, or give the decorator functools.wraps")
            if types[name] is None:
                raise TypeError(f"{where}: needs a type, such as {name}: str")
            hint = types[name] if field == name else Annotated[types[name], Field(alias=name)]
            fields[field] = hint, ... if parameter.default is parameter.empty else parameter.default
        config = ConfigDict(allow_inf_nan=False, protected_namespaces=())
        return create_model(self._function.__name__, __config__=config, **fields)


async def _in_own_thread(run: Callable[[], Any]) -> Any:
    """A pool's threads would be used up by slow tools, and one that hung would block the exit."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(run())
        except StopIteration as error:  # It cannot pass through a future.
            future.set_exception(RuntimeError(f"the tool raised {error!r}"))
        except BaseException as error:
            future.set_exception(error)

    Thread(target=copy_context().run, args=[work], daemon=True).start()
    return await asyncio.wrap_future(future)


def _field_name(name: str) -> str:
    """An argument may have a name that pydantic keeps for itself."""
    return f"argument_{name}" if name.startswith("_") or hasattr(BaseModel, name) else name


def _is_call(hint: object) -> bool:
    return hint is ToolCall or get_args(hint) == (ToolCall, NoneType)


def _is_model(hint: object) -> bool:
    return isinstance(hint, type) and issubclass(hint, BaseModel) and not issubclass(hint, RootModel)
