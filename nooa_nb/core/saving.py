"""Writing files that several kernels share, so that none sees half of another's write."""

import os
import shutil
import zlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

_LOCKS = 16  # paths share them, as a lock file can never be deleted safely


def locked(path: Path) -> AbstractContextManager[Any]:
    """Hold only one at a time. It is in a folder of ours, so nothing appears beside `path`."""
    from filelock import FileLock

    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    (folder := state / "nooa_nb").mkdir(parents=True, exist_ok=True)
    number = zlib.crc32(os.fsencode(path.resolve())) % _LOCKS
    return FileLock(folder / f"{number}.lock", timeout=60)


def replace_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """All or nothing. A link is followed, and the file keeps its permissions unless given `mode`."""
    path = path.resolve()
    draft = path.with_name(f".{os.urandom(6).hex()}.tmp")
    keeps_mode = mode is None and path.exists()
    try:
        draft.touch(mode or (0o600 if keeps_mode else 0o666), exist_ok=False)
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if keeps_mode:
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
