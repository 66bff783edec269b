"""Where the toolkit keeps files, and how it reads the YAML that users write."""

import os
from pathlib import Path
from typing import Any

from nooa_nb.core.errors import ConfigError

MAX_YAML_BYTES = 2_000_000
MAX_YAML_NODES = 200_000


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "nooa_nb"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nooa_nb"


def read_yaml(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            return parse_yaml(file.read(MAX_YAML_BYTES + 1), str(path))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None


def parse_yaml(source: bytes | str, where: str) -> Any:
    """Plain data from YAML. Errors name `where` and the line."""
    import yaml

    if len(source) > MAX_YAML_BYTES:
        raise ConfigError(f"{where} is over the limit of {MAX_YAML_BYTES:,} bytes for a YAML file.")
    loader = yaml.CSafeLoader(source)
    try:
        root = loader.get_single_node()
        _check_nodes(root, where)
        return loader.construct_document(root) if root else None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ConfigError(f"{where}{line}: {error.problem}. Correct the YAML there.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{where} is not readable as UTF-8 YAML: {error}") from None
    finally:
        loader.dispose()


def _check_nodes(root: Any, where: str) -> None:
    """Refuse repeated keys, which YAML drops silently, and aliases that expand without end."""
    waiting, seen = [root] if root else [], 0
    while waiting:
        node = waiting.pop()
        if node.id == "sequence":
            waiting += node.value
        elif node.id == "mapping":
            keys: set[str] = set()
            for key, value in node.value:
                if key.id == "scalar" and key.value in keys and key.value != "<<":
                    line = key.start_mark.line + 1
                    raise ConfigError(
                        f"{where}, line {line}: {key.value!r} is given twice. Keep one."
                    )
                keys.add(str(key.value) if key.id == "scalar" else "")
                waiting += (key, value)
        seen += 1
        if seen + len(waiting) > MAX_YAML_NODES:
            raise ConfigError(
                f"{where} expands to over {MAX_YAML_NODES:,} values. Use fewer aliases."
            )
