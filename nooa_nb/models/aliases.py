"""`llm_config.yaml`: short names for models. The last layer that has a name wins."""

import os
import re
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.files import config_folder, read_yaml
from nooa_nb.models.keys import key_file
from nooa_nb.models.settings import ModelSettings

FILE_NAME = "llm_config.yaml"
FORMAT_VERSION = 1
_KEYS = (
    "model_name", "api_base", "api_key_env", "max_tokens", "context_window", "temperature",
    "client_type", "media_inputs", "tool_call_mode", "route", "max_retries", "timeout", "top_p",
    "reasoning_effort", "extra_body", "input_price", "cached_input_price", "output_price",
    "cache_markers", "cache_ttl", "connect_timeout", "idle_timeout", "longest_backoff", "always_stream",
)  # fmt: skip
_NUMBERS = ("max_tokens", "temperature", "top_p")


def alias_files() -> list[Path]:
    """The layers: the user's, the project's, and the one that NOOA_NB_LLM_CONFIG names."""
    layers = [config_folder() / FILE_NAME, Path(FILE_NAME).absolute()]
    if named := os.environ.get("NOOA_NB_LLM_CONFIG"):
        if not Path(named).is_file():
            raise ConfigError(f"NOOA_NB_LLM_CONFIG names {named}, which is not a file.")
        layers.append(Path(named))
    return layers


def aliases() -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for path in alias_files():
        if path.is_file():
            status = path.stat()
            found |= _read_unless_unchanged(path, status.st_mtime_ns, status.st_size)
    return found


@lru_cache(maxsize=8)
def _read_unless_unchanged(path: Path, *_stamp: int) -> dict[str, dict[str, Any]]:
    return read_aliases(path)


def read_aliases(path: Path) -> dict[str, dict[str, Any]]:
    document = read_yaml(path) or {}
    if not isinstance(document, dict) or not isinstance(document.get("models") or {}, dict):
        raise ConfigError(
            f"{_place(path, 'models')}: it must hold `models:`, with one entry under it for each alias."
        )
    if str(version := document.get("version", FORMAT_VERSION)) != str(FORMAT_VERSION):
        raise ConfigError(
            f"{_place(path, 'version')}: format version {version}. Upgrade nooa_nb to read it."
        )
    if unknown := document.keys() - {"models", "version"}:
        key = unknown.pop()
        raise ConfigError(f"{_place(path, key)}: unknown key {key!r}. Aliases go under `models:`.")
    found = {}
    for name, entry in (document.get("models") or {}).items():
        try:
            found[str(name)] = checked_alias(entry)
        except ConfigError as error:
            keys = entry if isinstance(entry, dict) else ()
            named = [word for word in re.findall(r"\w+", str(error)) if word in keys]
            where = _place(path, "models", name, *named[:1])
            raise ConfigError(f"{where}, alias {name!r}: {error}") from None
    return found


def _place(path: Path, *keys: object) -> str:
    """The file, and the line of the innermost of these nested keys."""
    import yaml

    node: Any = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    line = 0
    for wanted in keys:
        for key, value in node.value if node.id == "mapping" else ():
            if key.value == str(wanted):
                node, line = value, key.start_mark.line
    return f"{path}, line {line + 1}"


def checked_alias(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise ConfigError("give it settings, starting with `model_name:`.")
    for key, value in entry.items():
        if key == "api_key":
            raise ConfigError("this file holds no keys. Name a variable with `api_key_env:`.")
        if key not in _KEYS:
            nearest = get_close_matches(str(key), _KEYS, n=1, cutoff=0)[0]
            raise ConfigError(f"unknown key {key!r}. Did you mean {nearest!r}?")
        if key in _NUMBERS and not isinstance(value, int | float | None):
            raise ConfigError(f"{key} is {value!r}. Give a plain number.")
        if key == "api_key_env" and value is not None:
            key_file(str(value))
    if not isinstance(entry.get("model_name"), str):
        raise ConfigError("`model_name:` is missing.")
    ModelSettings.from_keywords(entry["model_name"], entry)
    return entry
