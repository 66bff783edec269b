"""The audit hook that sees risky effects of generated code. It catches accidents; it contains nothing."""

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from nooa_nb.core.files import cache_folder, config_folder
from nooa_nb.core.secrets import learn_secrets
from nooa_nb.execution.approval import require
from nooa_nb.execution.step import FILE_PREFIX, Step, guarded_step, trusted

_CREDENTIALS = re.compile(
    r"/(?:\.env(?:\.(?!example|sample|template)[\w.]+)?|[\w-]+\.env|[._]netrc|\.pgpass|\.pypirc|\.npmrc"
    r"|\.git-credentials|\.my\.cnf|\.databrickscfg|id_(?:rsa|dsa|ecdsa|ed25519)|kaggle\.json"
    r"|[\w.-]*(?:credentials|secrets?|service.account)(?:\.(?:json|ya?ml|toml|ini|txt|cfg))?"
    r"|[^/]*\.(?:key|p12|pfx)|[^/]*(?:key|private)[^/]*\.pem|huggingface/(?:token|stored_tokens)"
    r"|\.docker/config\.json|gh/hosts\.yml|proc/[^/]+/environ|etc/shadow)$"
    r"|/\.(?:ssh|aws|gnupg|kube|azure)/|/\.config/gcloud/",
    re.IGNORECASE,
)
_INSTALLS = re.compile(
    r"\b(?:pip3?|uv|conda|mamba|micromamba|apt(?:-get)?|npm|brew)\b.*\b(?:(?:un)?install|add)\b"
)
# How libraries count cores, name the system and find fonts.
_PROBES = re.compile(
    r"lscpu(?: --parse=core)?|cat /proc/cpuinfo|uname -\w|sysctl -n [\w.]+|(?:/sbin/)?ldconfig -p"
    r"|nproc|file -b \S+|fc-list --(?:help|format=\S+)|wmic CPU Get NumberOfCores /Format:csv"
)
_SHELL_LINES = re.compile(r"IPython.utils._process")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_TRUNC | os.O_APPEND | os.O_CREAT


@cache
def install_guard() -> None:
    """Once, on first use: an audit hook cannot be removed."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _CHECKS and (step := guarded_step()) and not _library_is_loading():
        # A child that the step forked was approved as a whole, and cannot ask.
        if getattr(step, "process", None) in (None, os.getpid()):
            with trusted():
                _CHECKS[event](step, *arguments)


def _library_is_loading() -> bool:
    """Installed libraries write caches and probe the system as they are imported."""
    frame: Any = sys._getframe(2)
    while frame and not frame.f_code.co_filename.startswith(FILE_PREFIX):
        if frame.f_code.co_name == "<module>" and is_installed(frame.f_code.co_filename):
            return str(frame.f_back and frame.f_back.f_code.co_filename).startswith(
                "<frozen importlib"
            )
        frame = frame.f_back
    return False


def is_installed(path: str) -> bool:
    return "site-packages" in path or "dist-packages" in path or path.startswith(_stdlib())


@cache
def _stdlib() -> str:
    return sysconfig.get_path("stdlib")


def _absolute(path: Any, folder_fd: int | None = None) -> str:
    name = os.fsdecode(path)
    if folder_fd not in (None, -1) and not os.path.isabs(name):
        name = os.path.join(os.path.realpath(f"/dev/fd/{folder_fd}"), name)
    folder, last = os.path.split(os.path.abspath(name))
    return os.path.join(os.path.realpath(folder), last)


def _is_scratch(path: str) -> bool:
    caches = (f"{cache_folder().parent}{os.sep}matplotlib", str(Path.home() / ".matplotlib"))
    return "__pycache__" in path or path == os.devnull or path.startswith(caches)


def _is_ours(step: Step, path: str) -> bool:
    """Whether this run made the file, or a folder that holds it."""
    return not step.effects.created.isdisjoint((path, *map(str, Path(path).parents)))


def check_write(step: Step, path: Any, verb: str = "overwrite") -> None:
    target = os.path.realpath(os.fsdecode(path))
    if _is_scratch(target):
        return
    if not os.path.exists(target):
        step.effects.created.add(target)
    elif not _is_ours(step, target):
        require(step, "files", f"{verb} {target}")
    step.effects.written.add(target)


def check_read(step: Step, path: Any) -> None:
    given = os.path.abspath(os.fsdecode(path))
    target = os.path.realpath(given)
    named = any(_CREDENTIALS.search(name.replace(os.sep, "/")) for name in (given, target))
    sensitive = named or target.startswith(str(config_folder() / "keys"))
    if (
        sensitive
        and os.path.isfile(target)
        and not _is_ours(step, target)
        and not is_installed(target)
    ):
        require(step, "credentials", f"read the credentials file {target}")
        with open(target, errors="replace") as file:
            pairs = re.findall(r"""([\w-]+)["']?\s*[=:]\s*["']?([^\s"',]+)""", file.read(100_000))
        learn_secrets(dict(pairs))


def _open(step: Step, path: Any, mode: str | None, flags: int) -> None:
    if isinstance(path, int):
        return
    if flags & _WRITING and not os.path.isdir(path):  # a folder: an unnamed temporary file in it
        if not (flags & os.O_EXCL and os.path.exists(path)):
            check_write(step, path, "overwrite" if flags & os.O_TRUNC else "change")
    else:
        check_read(step, path)


def _delete(step: Step, path: Any, folder_fd: int | None = None, verb: str = "delete") -> None:
    target = _absolute(path, folder_fd)
    if _is_scratch(target) or not os.path.lexists(target):
        return
    if not _is_ours(step, target):
        if step.effects.deleted.isdisjoint(map(str, Path(target).parents)):
            require(step, "files", f"{verb} {target}")
            step.effects.deleted.add(target)
    step.effects.written.discard(target)


def _rename(step: Step, source: Any, destination: Any, source_fd: int, destination_fd: int) -> None:
    old, new = _absolute(source, source_fd), _absolute(destination, destination_fd)
    was_ours = _is_ours(step, old)
    _delete(step, old, verb="move")
    check_write(step, new)
    if not was_ours and not _is_scratch(old):  # it is still the user's data under its new name
        step.effects.created -= {new, *map(str, Path(new).parents)}


def _make_folder(step: Step, path: Any, _mode: int, folder_fd: int) -> None:
    if not os.path.lexists(target := _absolute(path, folder_fd)):
        step.effects.created.add(target)


def check_command(step: Step, command: Any) -> None:
    words = isinstance(command, list | tuple)
    text = shlex.join(map(os.fsdecode, command)) if words else os.fsdecode(command)
    require(step, "install" if _INSTALLS.search(text) else "process", f"run `{text}`")
    step.answers["process", "started"] = True


def check_shell_line(step: Step, line: Any) -> None:
    check_command(step, line)
    step.answers["process", "shell line"] = True


def _spawn(step: Step, _program: Any, command: Any, *_: Any) -> None:
    words = command if isinstance(command, list | tuple) else [command]
    if _PROBES.fullmatch(" ".join(map(os.fsdecode, words))):
        return
    frame: Any = sys._getframe() if step.answers.get(("process", "shell line")) else None
    while frame and not frame.f_code.co_filename.startswith(FILE_PREFIX):
        if _SHELL_LINES.search(frame.f_code.co_filename):
            return  # IPython is carrying out the line that was approved
        frame = frame.f_back
    check_command(step, command)


def _fork(step: Step, *_: Any) -> None:
    # A command that was just approved forks on its way.
    if not step.answers.get(("process", "started")):
        require(step, "process", "start a process")


def check_host(step: Step, host: Any, *_: Any) -> None:
    if host:
        require(step, "network", f"connect to {os.fsdecode(host)}")
        step.answers["network", "resolved"] = True


def _connect(step: Step, _socket: Any, address: Any) -> None:
    # An approved name comes back here as a number.
    if not step.answers.get(("network", "resolved")):
        host = address[0] if isinstance(address, tuple) else address
        require(step, "network", f"connect to {os.fsdecode(host)}")


def _open_database(step: Step, database: Any) -> None:
    name = os.fsdecode(database).removeprefix("file:").partition("?")[0]
    if os.path.isfile(name) and not _is_ours(step, os.path.realpath(name)):
        require(step, "network", f"connect to the database {os.path.realpath(name)}")
    elif name not in ("", ":memory:") and "memory" not in os.fsdecode(database):
        check_write(step, name)


def _signal(step: Step, process: int, number: int) -> None:
    if number and not step.answers.get(("process", "started")):
        require(step, "kernel", f"send signal {int(number)} to process {process}")


_CHECKS: dict[str, Callable[..., None]] = {
    "open": _open,
    "os.remove": _delete,
    "os.rmdir": _delete,
    "shutil.rmtree": lambda step, path, fd=None: _delete(step, path, fd, "delete the folder"),
    "os.rename": _rename,
    "os.truncate": lambda step, path, _: None if isinstance(path, int) else check_write(step, path),
    "os.mkdir": _make_folder,
    "subprocess.Popen": _spawn,
    "os.system": check_command,
    "os.exec": lambda step, _, command, env: check_command(step, command),
    "os.spawn": lambda step, _, path, command, env: check_command(step, command),
    "os.posix_spawn": _spawn,
    "os.startfile": lambda step, path, _: check_command(step, path),
    "os.fork": _fork,
    "os.forkpty": _fork,
    "os.kill": _signal,
    "os.killpg": _signal,
    "socket.getaddrinfo": check_host,
    "socket.gethostbyname": check_host,
    "nooa_nb.media_url": check_host,  # the provider would read it
    "socket.connect": _connect,
    "socket.sendto": _connect,
    "sqlite3.connect": _open_database,
}
