"""Writing files that several kernels share, so that none sees half of another's write."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from nooa_nb.core.files import cache_folder


def locked(path: Path) -> AbstractContextManager[Any]:
    """The lock lives in the cache folder, so that nothing appears beside the user's file."""
    import hashlib

    from filelock import FileLock

    folder = cache_folder() / "locks"
    folder.mkdir(parents=True, exist_ok=True)
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:32]
    return FileLock(folder / name, timeout=60)


def replace_file(path: Path, data: bytes, mode: int | None = None) -> None:
    """All or nothing. A link is followed, and the file keeps its permissions unless given `mode`."""
    import tempfile

    path = path.resolve()
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        os.chmod(draft, mode or (path.stat().st_mode if path.exists() else 0o644))
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
