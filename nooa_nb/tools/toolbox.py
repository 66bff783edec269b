"""The tools that one run offers, with those that lead to more: `ToolSearch` and `LoadSkill`."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.options import as_mapping, nearest
from nooa_nb.core.run import current_run
from nooa_nb.core.text import shorten
from nooa_nb.execution.api_docs import is_function, members
from nooa_nb.prompts import prompt
from nooa_nb.tools.imports import BUILT_IN_TOOLS, built_in, imported
from nooa_nb.tools.sandbox import Sandbox, ToolError
from nooa_nb.tools.skills import Skill
from nooa_nb.tools.tool import Tool, ToolOptions

_SEARCH = {
    "properties": {"query": {"type": "string"}, "max_results": {"type": "integer", "default": 5}},
    "required": ["query"],
}
_LOAD = {"properties": {"skill_name": {"type": "string"}}, "required": ["skill_name"]}


def tools_from(entry: Any, folder: Path) -> list[Tool]:
    """The tools for one item of `tools`: a Tool, a function, a name, an entry or a toolkit."""
    if isinstance(entry, str):
        if entry.endswith((".yaml", ".yml")):
            return [Tool.from_yaml(folder / entry)]
        entry = imported(entry, folder) if ":" in entry else built_in(entry)
    if isinstance(entry, Tool):
        return [entry]
    if callable(entry):
        return [Tool.from_function(entry)]
    if isinstance(entry, Skill):
        raise ConfigError("A skill goes in `skills`, not in `tools`.")
    if hasattr(entry, "_tools"):  # an MCPTool
        return list(entry._tools)
    if hasattr(entry, "_for_prompt"):
        names = [name for name, member in members(entry).items() if is_function(member)]
        return [Tool.from_function(getattr(entry, name)) for name in names]
    keys = {key: value for key, value in as_mapping(entry).items() if value is not None}
    if "yaml_path" in keys:
        path = folder / Path(str(keys.pop("yaml_path"))).expanduser()
        keys |= {"folder": folder} if "binding" in keys else {}
        if "sandbox_config" in keys:
            keys["sandbox_config"] = Sandbox.of(keys["sandbox_config"]).starting_at(folder)
        return [Tool.from_yaml(path, **keys)]
    if wrong := [key for key in keys if key not in ToolOptions.model_fields]:
        advice = nearest(wrong[0], ["yaml_path", *ToolOptions.model_fields])
        raise ConfigError(f"There is no key {wrong[0]!r}. {advice}")
    binding = keys.pop("binding", None)
    if binding is None and keys.get("name") not in BUILT_IN_TOOLS:
        raise ConfigError("The key 'yaml_path' is missing. Add it, or a binding with annotations.")
    function = imported(binding, folder) if isinstance(binding, str) else binding
    return [Tool.from_function(function or built_in(keys["name"]), **keys, folder=folder)]


class Toolbox:
    """An agent's tools. `offered` are those that the model has been told of."""

    def __init__(self) -> None:
        self.offered: dict[str, Tool] = {}
        self._deferred: dict[str, Tool] = {}
        self._skills: dict[str, Skill] = {}
        self._found: set[str] = set()
        self._added: dict[str, Tool] = {}

    def fill(self, tools: Iterable[Tool], skills: Iterable[Skill]) -> None:
        """Take what the configuration now holds. What earlier runs found or added stays."""
        named: dict[str, Tool] = {}
        for tool in tools:
            if named.setdefault(tool.name, tool) is not tool:
                raise ConfigError(f"Two tools are named {tool.name!r}. Rename one.")
        named |= self._added
        self._deferred = {name: tool for name, tool in named.items() if tool.options.defer_loading}
        self._skills = {skill.name: skill for skill in skills}
        for name, tool in named.items():
            if tool.options.as_skill:
                about = tool.options.skill_description
                self._skills[name] = Skill(name=name, description=about, content=tool.description)
        offered = {n: t for n, t in named.items() if n not in self._deferred or n in self._found}
        if self._deferred:
            names = shorten(", ".join(self._deferred), 2000)
            about = prompt("tool_search", names=names)
            offered.setdefault("ToolSearch", Tool("ToolSearch", about, _SEARCH, self._search))
        if self._skills:
            about = prompt("load_skill")
            offered.setdefault("LoadSkill", Tool("LoadSkill", about, _LOAD, self._load_skill))
        self.offered = offered

    def add(self, tool: Any) -> None:
        """Offer a further tool, from the next request on."""
        for made in tools_from(tool, Path.cwd()):
            self._added[made.name] = made
            self._offer(made)

    def _offer(self, tool: Tool) -> None:
        self.offered[tool.name] = tool
        if run := current_run.get():  # it has a dict of its own if another run has started since
            run.tools[tool.name] = tool

    def skills_for_prompt(self) -> str:
        lines = [
            f"- {name}: {skill.description}"
            + (f" (folder: {skill.folder})" if skill.folder else "")
            for name, skill in self._skills.items()
        ]
        return prompt("skills", skills="\n".join(lines)) if lines else ""

    async def _search(self, query: str, max_results: int = 5) -> str:
        wanted = _words(query)

        def score(tool: Tool) -> int:
            about = _words(f"{tool.description} {tool.options.search_hint}")
            return 3 * len(wanted & _words(tool.name)) + len(wanted & about)

        best = sorted(filter(score, self._deferred.values()), key=score, reverse=True)
        found = best[: max(max_results, 1)]
        self._found |= {tool.name for tool in found}
        for tool in found:
            self._offer(tool)
        lines = [f"{tool.name}: {shorten(tool.spec.description, 200)}" for tool in found]
        return "\n".join(["You can now call:", *lines]) if found else "No tool matches."

    async def _load_skill(self, skill_name: str) -> str:
        if skill_name not in self._skills:
            raise ToolError(
                f"No skill is named {skill_name!r}. {nearest(skill_name, self._skills)}"
            )
        return self._skills[skill_name].load()


def _words(text: str) -> set[str]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold())
    return {word.removesuffix("s") for word in words} - {"", "a", "the", "to", "of", "for", "and"}
