"""Risky calls that no audit event reveals: native readers and writers, SQL, shell lines, hard exits.

They are found in the code's text and checked as they run, when their arguments are known.
"""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from nooa_nb.core.errors import RestrictedCodeError
from nooa_nb.execution.approval import Kind, require
from nooa_nb.execution.guard import check_host, check_read, check_shell_line, check_write
from nooa_nb.execution.step import Step, guarded_step, trusted
from nooa_nb.prompts import prompt

_FORMATS = "parquet|feather|orc|hdf|netcdf|zarr|csv|ipc|ipc_stream|json|ndjson|avro|delta|excel"
_WRITERS = rf"(?:to|write|sink)_(?:{_FORMATS}|table|dataset|to_dataset|file)|ParquetWriter|imwrite"
_READERS = rf"(?:read|scan)_(?:{_FORMATS}|table|file)"
_SQL = r"execute(?:many|script)?|exec_driver_sql|sql|query|raw_sql|read_(?:sql|database)(?:_query|_uri)?"
_PATH_KEYWORDS = ("path", "file", "where", "path_or_buf", "target", "source", "root_path", "base_dir",
                  "dest", "store", "filename", "workbook")  # fmt: skip
_SQL_NOISE = re.compile(r"--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|\"[^\"]*\"", re.DOTALL)
_DESTRUCTIVE_SQL = re.compile(
    r"\b(?:drop\s+\w+\s+\S|delete\s+(?:\w+\s+)?from\b|truncate\s+\w|update\s+[^;]{1,200}?\sset\b|alter\s+\w+\s+\S"
    r"|(?:replace|merge)\s+into\b|or\s+replace\b|insert\s+overwrite\b|do\s+update\b)",
    re.IGNORECASE,
)
_SQL_COPY = re.compile(r"\bcopy\b.*\bto\s+'([^']+)'", re.IGNORECASE | re.DOTALL)
_KERNEL_MAGICS = ("reset", "reset_selective", "xdel", "agent")
_CODE_MAGICS = ("time", "timeit", "capture", "prun")
_WAITING_MAGICS = ("debug", "pdb", "edit")
_SHELL_MAGICS = (
    "pip",
    "conda",
    "mamba",
    "micromamba",
    "uv",
    "bash",
    "sh",
    "script",
    "sx",
    "system",
)


def check_sql(step: Step, statement: str) -> None:
    if _DESTRUCTIVE_SQL.search(
        _SQL_NOISE.sub(lambda m: " " if m[0][0] in "-/" else " x ", statement)
    ):
        require(step, "sql", f"run the SQL `{' '.join(statement.split())}`")
    if copy := _SQL_COPY.search(statement):
        check_write(step, copy[1])


def _paths(step: Step, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[str]:
    """The local paths among the arguments. An address among them is asked about."""
    given = [*args[:2], *(kwargs[name] for name in _PATH_KEYWORDS if name in kwargs)]
    paths = [os.fspath(value) for value in given if isinstance(value, str | os.PathLike)][:1]
    if paths and re.match(r"(?!file:)\w{2,}://", paths[0]):
        check_host(step, urlsplit(paths[0]).hostname)
        return []
    return [os.path.expanduser(path.removeprefix("file://")) for path in paths if "\n" not in path]


def _writer(step: Step, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    for path in _paths(step, args, kwargs):
        if not os.path.isdir(path) or os.listdir(path):
            check_write(step, path)


def _reader(step: Step, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    for path in _paths(step, args[:1], kwargs):
        check_read(step, path)


def _sql(step: Step, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if getattr(function, "__name__", "") == "query" and hasattr(
        getattr(function, "__self__", None), "iloc"
    ):
        return
    for value in (*args[:1], *kwargs.values()):
        if isinstance(value, str) or type(value).__module__.startswith(
            ("sqlalchemy.sql", "psycopg")
        ):
            check_sql(step, str(value))


def _table_writer(step: Step, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    words = [value for value in (*args, *kwargs.values()) if isinstance(value, str)]
    if {"replace", "delete_rows"} & set(words[1:]):
        require(step, "sql", f"replace the database table {words[0]}")


def _shell(step: Step, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if hasattr(getattr(function, "__self__", None), "user_ns"):
        check_shell_line(step, args[0])


def _magic(step: Step, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    name, text = args[0], " ".join(args[1:])
    if name in _WAITING_MAGICS:
        raise RestrictedCodeError(prompt("refused_input"))
    if name in _KERNEL_MAGICS:
        require(step, "kernel", f"run `%{name} {text}`")
    elif name in _SHELL_MAGICS:
        check_shell_line(step, f"{name} {text}")
        if name in ("bash", "sh", "script"):  # another thread starts their interpreter
            interpreter = f"{name} {args[1]}".removeprefix("script ").strip()
            step.answers["process", f"run `{interpreter}`"] = True
    elif name == "sql":
        check_sql(step, text)
    elif name in _CODE_MAGICS:
        for kind in _risks_in("\n".join(args[1:])):
            require(step, kind, f"run `%{name} {text}`")


def _risks_in(code: str) -> list[Kind]:
    """IPython compiles a magic's code itself, so its calls are judged by their text alone."""
    kinds: list[Kind] = ["process"] if re.search(r"(?m)(?:^|=)\s*[!%][\w!%]", code) else []
    for name, quote in re.findall(r"(\w+)\s*\(\s*(?=(['\"]?))", code):
        check = check_for(name)
        if (
            check is _sql
            and quote
            and not (_DESTRUCTIVE_SQL.search(code) or _SQL_COPY.search(code))
        ):
            continue
        if check not in (None, _reader):
            known: dict[Any, Kind] = {
                _writer: "files",
                _shell: "process",
                _magic: "process",
                _hard_exit: "kernel",
                _native_connection: "network",
            }
            kinds.append(known.get(check, "sql"))
    return list(dict.fromkeys(kinds))


def _native_connection(
    step: Step, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    driver = (getattr(function, "__module__", None) or "").partition(".")[0].lstrip("_")
    target = next((str(value) for value in (*args, *kwargs.values())), ":memory:")
    if (
        driver in ("psycopg", "psycopg2", "MySQLdb", "pyodbc", "oracledb", "duckdb")
        and target != ":memory:"
    ):
        require(step, "network", f"connect to the database {target}")


def _hard_exit(step: Step, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if function in (os._exit, os.abort) or getattr(function, "__name__", "") == "do_shutdown":
        raise RestrictedCodeError(prompt("refused_exit"))


_CHECKS = [
    (re.compile(names), check)
    for names, check in (
        (_WRITERS, _writer),
        (_READERS, _reader),
        (_SQL, _sql),
        ("to_sql|write_database|to_gbq", _table_writer),
        ("drop_all", lambda step, *_: require(step, "sql", "drop every table")),
        ("system|getoutput", _shell),
        ("run_line_magic|run_cell_magic", _magic),
        ("connect", _native_connection),
        ("_exit|abort|do_shutdown", _hard_exit),
    )
]


@lru_cache(maxsize=4_096)
def check_for(name: str) -> Callable[..., None] | None:
    return next((check for names, check in _CHECKS if names.fullmatch(name)), None)


def check_call(name: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    if (step := guarded_step()) and (check := check_for(name)):
        with trusted():
            check(step, function, args, kwargs)
