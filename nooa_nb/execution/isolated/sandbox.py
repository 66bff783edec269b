"""What an isolated kernel gets of this machine: few variables and, if contained, few files."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.secrets import holds_secret

_PASSED_ON = """PATH HOME USER LANG LC_ALL LC_CTYPE TZ TMPDIR PYTHONPATH LD_LIBRARY_PATH VIRTUAL_ENV
    CONDA_PREFIX CUDA_VISIBLE_DEVICES OMP_NUM_THREADS DOCKER_HOST XDG_RUNTIME_DIR SSL_CERT_FILE
    SYSTEMROOT PATHEXT TEMP TMP USERPROFILE APPDATA LOCALAPPDATA""".split()
_SYSTEM = """/usr /bin /sbin /lib /lib32 /lib64 /etc/ld.so.cache /etc/alternatives /etc/fonts
    /etc/localtime /etc/passwd /etc/group /sys/devices/system/cpu""".split()
_WALLS = ["--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
_NOT_RUN = "No code was run."


def environment(scratch: Path) -> dict[str, str]:
    """A list of what may pass, since no rule could tell every key by its name."""
    given = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    # IPython's start-up files often set keys.
    own = {"IPYTHONDIR": str(scratch / "ipython"), "PYDEVD_DISABLE_FILE_VALIDATION": "1"}
    return {name: value for name, value in given.items() if not holds_secret(value)} | own


def contained(
    command: list[str], scratch: Path, folder: Path, readable: Iterable[Path]
) -> list[str]:
    """`command` under bubblewrap: no network, the system and Python to read, `folder` to write."""
    words = [_bubblewrap(), *_WALLS, "--proc", "/proc", "--dev", "/dev"]
    python = _python_folders(command[0])
    for inside in ("/tmp", "/dev/shm"):
        (outside := scratch / Path(inside).name).mkdir(exist_ok=True)
        words += ["--bind", str(outside), inside]
    for path in dict.fromkeys([*_SYSTEM, *python, *map(str, readable)]):
        words += ["--ro-bind-try", path, path]
    for path in (str(scratch), str(folder)):
        words += ["--bind", path, path]
    # These stay read-only inside `folder` too: a .venv there runs outside the walls later.
    for kept in (Path(path).resolve() for path in (*python, *map(str, readable))):
        if kept.is_relative_to(folder):
            words += ["--ro-bind", str(kept), str(kept)]
    words += ["--remount-ro", "/", "--remount-ro", "/dev", "--chdir", str(folder)]
    words += ["--setenv", "HOME", "/tmp", "--setenv", "TMPDIR", "/tmp"]
    # With this variable, ipykernel takes bubblewrap's process 1 as a sign that its parent died.
    return [*words, "--unsetenv", "JPY_PARENT_PID", "--", *command]


def _bubblewrap() -> str:
    if sys.platform != "linux" or not (program := shutil.which("bwrap")):
        raise ConfigError(
            f"Containment needs Linux and bubblewrap, and there is no `bwrap` here. {_NOT_RUN} "
            "Install it (`apt install bubblewrap`), or use a container's kernelspec."
        )
    tried = _run(program, *_WALLS, "--ro-bind", "/", "/", "--proc", "/proc", "true")
    if tried.returncode:
        raise ConfigError(
            f"bubblewrap cannot contain anything here: {tried.stderr.strip()[:300]} {_NOT_RUN} "
            "Allow unprivileged user namespaces, or use a container's kernelspec."
        )
    return program


def _python_folders(program: str) -> list[str]:
    path = shutil.which(program) or ""
    if not Path(path).name.startswith(("python", "pypy")):
        raise ConfigError(
            f"Containment needs a kernelspec that starts Python itself, not {program}. {_NOT_RUN}"
        )
    asked = _run(path, "-I", "-c", "import sys; print(sys.prefix, sys.base_prefix, sep='\\n')")
    folders = asked.stdout.splitlines()
    while os.path.islink(path):  # an environment's Python is a chain of links
        path = os.path.normpath(os.path.join(os.path.dirname(path), os.readlink(path)))
        folders.append(str(Path(path).parent.parent))
    return [name for name in dict.fromkeys(folders) if not Path.home().is_relative_to(name)]


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, stdin=subprocess.DEVNULL)
