"""Adding an alias to `llm_config.yaml`. The user's comments and layout stay as they are."""

import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.files import parse_yaml
from nooa_nb.core.saving import locked, replace_file
from nooa_nb.models.aliases import FORMAT_VERSION, read_aliases


def as_yaml(data: Json) -> str:
    return yaml.safe_dump(data, sort_keys=False, allow_unicode=True)


def save_alias(path: Path, name: str, entry: Json) -> None:
    try:
        with locked(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            existing = read_aliases(path) if path.exists() else {}  # a damaged file ends it here
            text = path.read_bytes().decode("utf-8-sig") if path.exists() else ""
            replace_file(path, _edited(text, existing | {name: entry}, name, path).encode())
    except (OSError, UnicodeError) as error:
        raise ConfigError(f"Cannot save to {path}: {error}. It is as it was.") from None


def _edited(text: str, wanted: Json, name: str, path: Path) -> str:
    block = as_yaml({name: wanted[name]})
    edited = _with_block(text.replace("\r\n", "\n"), name, block)
    with suppress(ConfigError, KeyError, AttributeError):
        models = parse_yaml(edited, str(path))["models"]
        if {str(alias): entry for alias, entry in models.items()} == wanted:
            return edited.replace("\n", "\r\n") if "\r\n" in text else edited
    if "#" not in text:  # braces or anchors, and no comment to lose
        return as_yaml({"version": FORMAT_VERSION, "models": wanted})
    raise ConfigError(
        f"{path} cannot be edited without losing comments. Add under `models:`\n{block}"
    )


def _with_block(text: str, name: str, block: str) -> str:
    lines = [line + "\n" for line in text.removesuffix("\n").split("\n")] if text else []
    root: Any = yaml.compose(text, yaml.SafeLoader)
    top = (
        {key.value: (key, value) for key, value in root.value}
        if root and root.id == "mapping"
        else {}
    )
    if "models" not in top:
        version = [] if "version" in top else [f"version: {FORMAT_VERSION}\n"]
        return "".join([*lines, *version, "models:\n", textwrap.indent(block, "  ")])
    heading, models = top["models"]
    pairs = models.value if models.id == "mapping" else []
    start = end = _last_line(models) + 1 if pairs else heading.start_mark.line + 1
    for key, value in pairs:
        if key.value == name:
            start, end = key.start_mark.line, _last_line(value) + 1
    lines[start:end] = [
        textwrap.indent(block, " " * (pairs[0][0].start_mark.column if pairs else 2))
    ]
    return "".join(lines)


def _last_line(node: Any) -> int:
    """A block's own end mark lies at the next key, past that key's comments."""
    while node.id != "scalar" and not node.flow_style:
        node = node.value[-1][1] if node.id == "mapping" else node.value[-1]
    return int(node.end_mark.line)
