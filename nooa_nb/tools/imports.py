"""Import strings in agent and tool files: `module:attr` and `file.py:attr`."""

import hashlib
import importlib
import importlib.util
import sys
from functools import reduce
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any

import nooa_nb
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.options import nearest

_FIRST_HOME = "nexau.archs."
_BUILT_IN_TOOLS = {
    "files": "read_file search_file_content list_directory glob read_many_files",
    "edits": "write_file replace multiedit_tool",
    "patches": "apply_patch",
    "shell": "run_shell_command background_task_manage_tool run_code_tool",
    "web": "google_web_search web_fetch",
    "session": "write_todos ask_user save_memory complete_task",
    "visual": "read_visual_file",
}
BUILT_IN_TOOLS = {name: home for home, names in _BUILT_IN_TOOLS.items() for name in names.split()}
# Further public names that files may give under their first home's modules.
_OTHER_BUILT_INS = """
    format_run_shell_command_output LongToolOutputMiddleware ContextCompactionMiddleware
    RuntimeEnvironmentMiddleware LoggingMiddleware create_logging_hook create_tool_logging_hook
    InMemoryTracer LangfuseTracer
""".split()
_versions: dict[str, tuple[int, int]] = {}


def built_in(name: str) -> Any:
    if name in BUILT_IN_TOOLS:
        return getattr(importlib.import_module(f"nooa_nb.tools.{BUILT_IN_TOOLS[name]}"), name)
    if name in _OTHER_BUILT_INS:
        return getattr(nooa_nb, name)
    advice = nearest(name, [*BUILT_IN_TOOLS, *_OTHER_BUILT_INS])
    raise ConfigError(f"Nothing built in is named {name!r}. {advice}")


def is_own(text: str) -> bool:
    return text.strip().startswith((_FIRST_HOME, "nooa_nb:", "nooa_nb."))


def imported(text: str, folder: Path) -> Any:
    """What `text` names. A module in `folder` comes before an installed one."""
    where, _, attribute = text.strip().rpartition(":")
    if not where or not attribute:
        raise ConfigError(f"{text!r} is no import string. Write module:name or file.py:name.")
    if where.startswith(_FIRST_HOME):
        return built_in(attribute)
    if where.endswith(".py"):
        file = folder / Path(where).expanduser()
        if not file.is_file():
            raise ConfigError(f"There is no file {file}. Paths start at the YAML file's folder.")
        folder, where = file.parent, file.stem
    try:
        module = _module(where, folder.resolve())
    except Exception as error:
        raise ConfigError(
            f"Cannot import {text}: {type(error).__name__}: {error}. Install or correct it."
        ) from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        public = [name for name in dir(module) if name[0] != "_"]
        raise ConfigError(f"{where} has no {attribute!r}. {nearest(attribute, public)}") from None


def _module(name: str, folder: Path) -> ModuleType:
    place, top = folder.joinpath(*name.split(".")), name.partition(".")[0]
    file = next(filter(Path.is_file, [place / "__init__.py", place.with_suffix(".py")]), None)
    if file is None:
        return importlib.import_module(name)
    importlib.invalidate_caches()
    if not _is_found_in(top, folder):
        # Under a package for this folder, so that two agents can each have a tools.py.
        package = f"_nooa_nb_{hashlib.sha256(bytes(folder)).hexdigest()[:12]}"
        spec = ModuleSpec(package, None, is_package=True)
        spec.submodule_search_locations = [str(folder)]
        sys.modules.setdefault(package, importlib.util.module_from_spec(spec))
        name = f"{package}.{name}"
    sys.path.insert(0, str(folder))  # for its imports of its neighbours
    try:
        version = (status := file.stat()).st_mtime_ns, status.st_size
        if _versions.get(name, version) != version:  # edited since, as happens in a notebook
            # Its compiled copy is trusted for the same size and second.
            Path(importlib.util.cache_from_source(file)).unlink(missing_ok=True)
            sys.modules.pop(name, None)
        module, _versions[name] = importlib.import_module(name), version
        return module
    finally:
        sys.path.remove(str(folder))


def _is_found_in(top: str, folder: Path) -> bool:
    spec = None if top == "__main__" else importlib.util.find_spec(top)
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return any(Path(place).resolve().parent == folder for place in places)
