"""Skills: instructions that a model reads only when it needs them."""

import inspect
import re
import sys
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.files import parse_yaml, read_text
from nooa_nb.core.options import as_mapping, located, nearest
from nooa_nb.execution.api_docs import api, is_function, members
from nooa_nb.execution.hiding import hidden, spec
from nooa_nb.tools import files
from nooa_nb.tools.processes import CommandResult, run_program
from nooa_nb.tools.sandbox import Sandbox, ToolError, current_sandbox, real_path
from nooa_nb.tools.state import holding

_FRONT_MATTER = re.compile(r"\s*---[ \t]*(\n.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_INTERPRETERS = {".py": [sys.executable], ".sh": ["bash"]}


class Skill:
    """A folder with a SKILL.md, or a `name`, a `description` and the instructions as `content`.

    A subclass may add methods; its docstring is then its instructions.
    """

    name = description = _content = ""
    folder: Path | None = None

    def __init__(
        self,
        path: str | Path | None = None,
        *,
        name: str | None = None,
        description: str | None = None,
        content: str = "",
    ) -> None:
        keys = {}
        if path is not None:
            place = real_path(path)
            self.folder = place.parent if place.name == "SKILL.md" else place
            keys = _read(self.folder)[0]
        self._content = content
        self.name = name or keys.get("name") or self.name or type(self).__name__
        self.description = description or keys.get("description") or self.description

    @classmethod
    @hidden
    def from_folder(cls, folder: str | Path, name: str | None = None) -> Self:
        return cls(folder, name=name)

    def __repr__(self) -> str:
        return f"Skill({self.name!r})"

    def load(self) -> str:
        """The instructions. Print them before you use this skill."""
        if self.folder:
            return _read(self.folder)[1]
        own = None if type(self) is Skill else type(self).__doc__
        return self._content or inspect.cleandoc(own or "")

    def read_file(self, path: str, offset: int = 0) -> str:
        """Read a file in the skill's folder."""
        with holding(current_sandbox, self._sandbox()):
            return files.read_file(path, offset)

    async def run_script(self, name: str, *args: str, timeout: float = 30) -> CommandResult:
        """Run a script of the skill's folder, or of `scripts` in it."""
        place = self._sandbox()
        for script in map(place.resolve, (name, f"scripts/{name}")):
            if script.is_file():
                command = [*_INTERPRETERS.get(script.suffix, []), str(script), *map(str, args)]
                return await run_program(command, Path.cwd(), timeout)
        raise ToolError(f"The skill {self.name} has no script {name}.")

    def _sandbox(self) -> Sandbox:
        if self.folder is None:
            raise ToolError(f"The skill {self.name} has no folder.")
        return Sandbox(work_dir=self.folder)

    def _for_prompt(self) -> str:
        unusable = () if self.folder else ("read_file", "run_script")
        found = {n: m for n, m in members(self).items() if is_function(m) and n not in unusable}
        return f"a skill: {self.description}\n{api(self, found)}"


TextSkill = Skill


def _read(folder: Path) -> tuple[dict[str, str], str]:
    file = folder / "SKILL.md"
    text = read_text(file)
    if not (front := _FRONT_MATTER.match(text)):
        raise ConfigError(
            f"{file}: Start it with `name:` and `description:` between two --- lines."
        )
    data = parse_yaml(front[1], str(file))
    with located(file):
        keys = {key: as_mapping(data).get(key) for key in ("name", "description")}
        if missing := [key for key, value in keys.items() if value in (None, "")]:
            raise ConfigError(f"The key {missing[0]!r} is missing. Add it.")
    return {key: str(value).strip() for key, value in keys.items()}, text[front.end() :].strip()


class SkillRegistry:
    """An agent's skills by name. The model is told only of those that are active."""

    def __init__(self, agent: object) -> None:
        self._agent = agent
        self._fields: dict[str, str] = {}

    @hidden
    def register(self, name: str, skill: object) -> None:
        """Make `skill` the agent's field: "group.x" becomes `agent.x`."""
        field = re.sub(r"\W", "_", name.rpartition(".")[2])
        if name not in self._fields and getattr(self._agent, field, skill) is not skill:
            raise ConfigError(f"The agent already has {field!r}. Register it under another name.")
        setattr(self._agent, field, skill)
        self._fields[name] = field
        spec(self._agent, field, hidden=True)

    def activate(self, names: list[str] | str) -> None:
        """Reveal skills, by names or patterns such as "group.*"."""
        for pattern in [names] if isinstance(names, str) else names:
            found = [field for name, field in self._fields.items() if fnmatchcase(name, pattern)]
            if not found:
                raise ConfigError(
                    f"No skill is named {pattern!r}. {nearest(pattern, self._fields)}"
                )
            for field in found:
                spec(self._agent, field, hidden=False)
