"""A configured agent's prompts as Jinja templates, and the values that they always have."""

import os
import platform
import re
import sys
import time
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.files import read_text
from nooa_nb.prompts import prompt
from nooa_nb.tools.sandbox import real_path, sandbox


def environment_values() -> Json:
    values = {
        "date": time.strftime("%Y-%m-%d %H:%M:%S"),
        "username": os.environ.get("USER") or os.environ.get("USERNAME") or Path.home().name,
        "working_directory": str(sandbox().folder),
        "operating_system": f"{platform.system()} {platform.release()}",
        "platform": sys.platform,
        "shell_tool_backend": "bash",
        "shell_tool_guidance": prompt("shell_guidance"),
    }
    return {**values, "timestamp": time.strftime("%Y-%m-%dT%H:%M:%S"), "env_content": values}


def is_template(text: str) -> bool:
    return re.search(r"\{[{%#]", text) is not None


def render(text: str, values: Mapping[str, Any], folder: Path | None = None) -> str:
    """In a sandbox, where an undefined name is empty. `include` reads files of `folder`."""
    try:
        return str(_compiled(text, folder).render(values)) if is_template(text) else text
    except Exception as error:
        line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
        raise ConfigError(
            f"The template fails{line}: {type(error).__name__}: {error}. Correct it, or put plain "
            "braces between {% raw %} and {% endraw %}."
        ) from None


@lru_cache(maxsize=128)
def _compiled(text: str, folder: Path | None) -> Any:
    from jinja2 import ChainableUndefined, FunctionLoader
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    def included(name: str) -> str | None:
        is_inside = folder and real_path(name, folder).is_relative_to(real_path(folder))
        return read_text(folder / name) if folder and is_inside else None

    options: Json = {"undefined": ChainableUndefined, "loader": FunctionLoader(included)}
    return ImmutableSandboxedEnvironment(**options, cache_size=0).from_string(text)
