"""`Agent(tools=, middlewares=)`: giving any agent what a configured one has."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nooa_nb.agents.plain_methods import plain_method
from nooa_nb.core.errors import ConfigError
from nooa_nb.middleware.chain import install
from nooa_nb.tools.imports import BUILT_IN_TOOLS
from nooa_nb.tools.skills import Skill
from nooa_nb.tools.tool import Tool
from nooa_nb.tools.toolbox import tools_from

if TYPE_CHECKING:
    from nooa_nb.agents.agent import Agent


def equip(
    agent: "Agent", tools: Iterable[Any] | Mapping[str, Any], middlewares: Iterable[Any]
) -> None:
    named = tools.items() if isinstance(tools, Mapping) else [(None, tool) for tool in tools]
    for name, given in named:
        if configured := agent._configured:
            if isinstance(given, Skill):
                configured.skills.append(given)
            else:
                configured.tools += tools_from(given, Path.cwd())
            continue
        tool = _for_code(given)
        name = name or getattr(tool, "__name__", None) or getattr(tool, "name", None)
        name = re.sub(r"\W", "_", name if isinstance(name, str) else type(tool).__name__.lower())
        if hasattr(agent, name):
            raise ConfigError(f"The agent already has {name!r}. Pass tools={{'other_name': tool}}.")
        setattr(agent, name, tool)
    if agent._configured:
        agent._configured.middlewares += middlewares
    elif middlewares := list(middlewares):
        install(agent, middlewares)


def _for_code(given: Any) -> Any:
    """A function of the user's keeps its arguments as they are, and like a method does not ask."""
    if isinstance(given, Tool) or hasattr(type(given), "_for_prompt"):
        return given
    is_built_in = getattr(given, "__name__", "") in BUILT_IN_TOOLS and "nooa_nb" in given.__module__
    if callable(given) and not is_built_in:
        return plain_method(given, False) if hasattr(given, "__code__") else given
    return tools_from(given, Path.cwd())[0]
