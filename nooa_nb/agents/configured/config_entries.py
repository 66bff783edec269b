"""From the items of an agent's lists to tools, skills, middleware, tracers, hooks and servers."""

import inspect
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pydantic

from nooa_nb.agents.configured.placeholders import Substituted
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.options import Options, items_under, located, nearest
from nooa_nb.core.secrets import learn_secrets, mask
from nooa_nb.middleware.dispatch import check_middleware
from nooa_nb.tools.arguments import annotation_of
from nooa_nb.tools.imports import imported
from nooa_nb.tools.mcp_connection import MCPServer
from nooa_nb.tools.mcp_tools import servers_in
from nooa_nb.tools.skills import Skill
from nooa_nb.tools.toolbox import tools_from

HOOK_LISTS = ("before_model_hooks", "after_model_hooks", "before_tool_hooks", "after_tool_hooks")


class _SkillEntry(Options):
    path: Path
    name: str | None = None


class _ImportEntry(Options):
    target: str = pydantic.Field(alias="import")
    params: dict[str, Any] = pydantic.Field(default_factory=dict)


def resolved(key: str, entries: Any, folder: Path) -> list[Any]:
    """The objects for the list under `key`. What is one already stays as it is."""
    groups = items_under(key, entries, lambda entry: LISTS[key](entry, folder))
    return [item for group in groups for item in group]


def _tools(entry: Any, folder: Path) -> list[Any]:
    tools = tools_from(entry, folder)
    for tool in tools:
        fixed = tool.options.extra_kwargs
        has_text = any(isinstance(value, Substituted) for value in fixed.values())
        if has_text and not tool.options.lazy:
            fixed |= _typed(tool.implementation, fixed)
    return tools


def _skills(entry: Any, folder: Path) -> list[Any]:
    if isinstance(entry, Skill):
        return [entry]
    given = _SkillEntry.of(entry if isinstance(entry, dict) else {"path": entry})
    return [Skill.from_folder(folder / given.path.expanduser(), given.name)]


def _servers(entry: Any, folder: Path) -> list[Any]:
    if isinstance(entry, str | Path):
        return servers_in(folder / Path(entry).expanduser())
    if isinstance(entry, MCPServer):
        return [entry]
    server = MCPServer.of(entry)
    server.cwd = folder / (server.cwd or ".")
    return [server]


def _middlewares(entry: Any, folder: Path) -> list[Any]:
    return [check_middleware(_built(entry, folder))]


def _tracers(entry: Any, folder: Path) -> list[Any]:
    try:
        tracer = _built(entry, folder)
        if not hasattr(tracer, "start_span"):
            raise ConfigError(f"{tracer!r} is no tracer. Subclass BaseTracer.")
    except ConfigError as error:
        warnings.warn(f"A tracer is skipped. {error}", stacklevel=1)
        return []
    return [tracer]


def _hooks(entry: Any, folder: Path) -> list[Any]:
    if not callable(hook := _built(entry, folder)):
        raise ConfigError(f"{hook!r} is no hook. Give a function of one argument.")
    return [hook]


def _built(entry: Any, folder: Path) -> Any:
    """A class or a factory is called with `params`. A function of one argument is a hook itself."""
    if not isinstance(entry, str | dict):
        return entry
    given = _ImportEntry.of({"import": entry} if isinstance(entry, str) else entry)
    maker = imported(given.target, folder)
    with located("params"):
        params = {
            name: str(folder / Path(value).expanduser())
            if name.endswith(("_path", "_file")) and isinstance(value, str)
            else value
            for name, value in given.params.items()
            if value is not None
        }
        if not callable(maker):
            return maker
        known = inspect.signature(maker).parameters
        needs_one = any(p.default is p.empty and p.kind < p.VAR_POSITIONAL for p in known.values())
        if not params and needs_one and not inspect.isclass(maker):
            return maker
        takes_any = any(p.kind is p.VAR_KEYWORD for p in known.values())
        if not takes_any and (wrong := params.keys() - known.keys()):
            raise ConfigError(f"There is no key {min(wrong)!r}. {nearest(min(wrong), known)}")
        learn_secrets(params)
        try:
            return maker(**_typed(maker, params))
        except ConfigError:
            raise
        except Exception as error:
            reason = mask(f"{type(error).__name__}: {error}")
            raise ConfigError(f"{given.target} cannot be built: {reason}. Correct them.") from None


def _typed(function: Any, values: Json) -> Json:
    """Text from the environment takes its parameter's type, and our own parameters are checked."""
    typed, known = dict(values), inspect.signature(function).parameters
    is_ours = getattr(function, "__module__", "").startswith("nooa_nb.")
    for name in values.keys() & known.keys():
        if is_ours or isinstance(values[name], Substituted):
            try:
                annotation, default = annotation_of(known[name], function), known[name].default
                if annotation is Any and type(default) in (int, float, bool):
                    annotation = type(default)
                typed[name] = pydantic.TypeAdapter(annotation).validate_python(values[name])
            except pydantic.ValidationError as error:
                raise ConfigError(f"{name}: {error.errors()[0]['msg']}. Correct it.") from None
            except (NameError, pydantic.PydanticUserError):
                continue  # a type that text cannot become
    return typed


LISTS: dict[str, Callable[[Any, Path], list[Any]]] = {
    "tools": _tools,
    "skills": _skills,
    "mcp_servers": _servers,
    "middlewares": _middlewares,
    "tracers": _tracers,
    **dict.fromkeys(HOOK_LISTS, _hooks),
}
