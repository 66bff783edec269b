"""Where the toolkit keeps files, and how it reads the YAML that users write."""

import codecs
import os
from pathlib import Path
from typing import Any

from nooa_nb.core.errors import ConfigError

MAX_YAML_BYTES = 2_000_000
MAX_YAML_NODES = 200_000
MAX_YAML_DEPTH = 100


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "nooa_nb"


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nooa_nb"


def read_text(path: Path) -> str:
    """A file of settings or a prompt, without its byte order mark and with plain line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_YAML_BYTES + 1)
        if len(data) > MAX_YAML_BYTES:
            raise ConfigError(f"{path} is over the limit of {MAX_YAML_BYTES:,} bytes. Split it.")
        return data.decode(encoding_of(data)).replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ConfigError(f"{path}, line {line}: this is not UTF-8. Save it as UTF-8.") from None


def encoding_of(start: bytes) -> str:
    """UTF-8, unless a byte order mark says otherwise."""
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    return "utf-8-sig" if start.startswith(codecs.BOM_UTF8) else "utf-8"


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), str(path))


def parse_yaml(source: bytes | str, where: str) -> Any:
    """Plain data from YAML. Errors name `where` and the line."""
    import yaml

    if len(source) > MAX_YAML_BYTES:
        raise ConfigError(f"{where} is over the limit of {MAX_YAML_BYTES:,} bytes for a YAML file.")
    loader = yaml.CSafeLoader(source)
    try:
        _check_depth(source, where)
        root = loader.get_single_node()
        _check_nodes(root, where)
        return loader.construct_document(root) if root else None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        pasted = " The file has no-break spaces: retype them." if "\\xa0" in ascii(source) else ""
        raise ConfigError(f"{where}{line}: {problem}. Correct the YAML there.{pasted}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise ConfigError(f"{where} is not readable as UTF-8 YAML: {error}") from None
    finally:
        loader.dispose()


def _too_deep(where: str) -> ConfigError:
    return ConfigError(f"{where} is nested over {MAX_YAML_DEPTH} deep. Flatten it.")


def _check_depth(source: bytes | str, where: str) -> None:
    """The C parser recurses, so deep nesting in a long file would end the process."""
    import yaml

    depth = 0
    for event in yaml.parse(source, yaml.CSafeLoader) if len(source) > 5_000 else ():
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_YAML_DEPTH:
            raise _too_deep(where)


def _check_nodes(root: Any, where: str) -> None:
    """Refuse repeated keys, which YAML drops silently, and aliases that expand without end."""
    waiting, seen, characters = [(root, 0)] if root else [], 0, 0
    while waiting:
        node, depth = waiting.pop()
        if node.id == "scalar":
            characters += len(node.value)
        elif node.id == "sequence":
            waiting += ((item, depth + 1) for item in node.value)
        else:
            keys: set[str] = set()
            for key, value in node.value:
                if key.id == "scalar" and key.value in keys and key.value != "<<":
                    line = key.start_mark.line + 1
                    raise ConfigError(
                        f"{where}, line {line}: {key.value!r} is given twice. Keep one."
                    )
                keys.add(str(key.value) if key.id == "scalar" else "")
                waiting += ((key, depth + 1), (value, depth + 1))
        seen += 1
        if depth > MAX_YAML_DEPTH:
            raise _too_deep(where)
        if seen + len(waiting) > MAX_YAML_NODES or characters > 10 * MAX_YAML_BYTES:
            raise ConfigError(
                f"{where} expands to over {MAX_YAML_NODES:,} values or {10 * MAX_YAML_BYTES:,} "
                "characters. Use fewer aliases."
            )
