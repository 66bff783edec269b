"""`${env.X}`, `${variables.a.b}` and `${this_file_dir}` in agent files, filled after parsing."""

import os
import re
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.files import MAX_YAML_BYTES, MAX_YAML_NODES, parse_yaml
from nooa_nb.core.options import as_mapping, located
from nooa_nb.core.secrets import learn_secrets

_PLACEHOLDER = re.compile(r"\$\{(env\.\w+|variables(?:\.[\w-]+)+|this_file_dir)\}")
# While YAML is parsed, noncharacters stand for the braces, which it would read as its own.
_MARKED = re.compile("\ufdd0([^\ufdd1]*)\ufdd1")


class Substituted(str):
    """A whole value from the environment, which may yet become a number or a yes or no."""


def parse_with_placeholders(text: str, where: str, folder: Path) -> dict[str, Any]:
    data = parse_yaml(_PLACEHOLDER.sub("\ufdd0\\1\ufdd1", text), where)
    with located(where):
        keys = as_mapping(data)
        filler = _Filler(keys.pop("variables", None) or {}, folder)
        return dict(filler.fill(keys))


class _Filler:
    def __init__(self, variables: Any, folder: Path) -> None:
        self._variables, self._folder = variables, folder
        self._open: list[str] = []
        self._values, self._characters = MAX_YAML_NODES, 10 * MAX_YAML_BYTES

    def fill(self, value: Any) -> Any:
        self._values -= 1
        self._characters -= len(value) if isinstance(value, str) else 0
        if self._values < 0 or self._characters < 0 or len(self._open) > 20:
            raise ConfigError("The variables expand too far, or refer to themselves. Use fewer.")
        if isinstance(value, dict):
            return {self.fill(key): self._under(key, item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self.fill, value))
        if not isinstance(value, str):
            return value
        if lone := _MARKED.fullmatch(value):
            return self._value(lone[1])
        return _MARKED.sub(lambda found: str(self._value(found[1])), value)

    def _under(self, key: Any, value: Any) -> Any:
        with nullcontext() if self._open else located(key):
            value = self.fill(value)
        if isinstance(value, Substituted):  # only plain text is taken for a secret later
            learn_secrets({key: str(value)})
        return value

    def _value(self, name: str) -> Any:
        source, *path = name.split(".")
        if source == "this_file_dir":
            return str(self._folder)
        if source == "env":
            if path[0] not in os.environ:
                raise ConfigError(f"The environment variable {path[0]} is not set. Set it first.")
            return Substituted(os.environ[path[0]])
        value = self._variables
        for part in path:
            if not isinstance(value, dict) or part not in as_mapping(value):
                raise ConfigError(f"${{{name}}} is not defined. Add it under `variables:`.")
            value = as_mapping(value)[part]
        self._open.append(name)
        value = self.fill(value)
        self._open.pop()
        return value
