"""From the name of a local model to a GGUF file: found, downloaded or converted."""

import hashlib
import json
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from filelock import FileLock

_SAFETENSORS_FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")
_USUAL_GGUF = ("*q8_0.gguf", "*q4_k_m.gguf")
_CONVERSION = 1  # a new number makes every converted file again
_USE_GGUF = "Name a GGUF edition of it, as in local/OWNER/MODEL-GGUF or local/FOLDER/FILE.gguf."


class DownloadNeededError(Exception):
    """Holds the number of bytes that the user has not yet agreed to."""


def gguf_of(name: str, cache: Path, may_download: bool, notify: Callable[[str], None]) -> Path:
    path = Path(name).expanduser()
    if path.is_file():
        return path.resolve()
    if path.is_dir():
        first = path.resolve() / _files_to_use(name, [file.name for file in path.iterdir()])[0]
    else:
        first = _from_hub(name, may_download, notify)
    return first if first.suffix == ".gguf" else _converted(name, first.parent, cache, notify)


def _files_to_use(name: str, present: list[str]) -> list[str]:
    if set(_SAFETENSORS_FILES) <= set(present):
        return list(_SAFETENSORS_FILES)
    ggufs = sorted(file for file in present if file.endswith(".gguf") and "mmproj" not in file)
    for pattern in (*_USUAL_GGUF, "*"):
        if len(fitting := [file for file in ggufs if fnmatch(file.lower(), pattern)]) == 1:
            return fitting
    if ggufs:
        raise RuntimeError(f"{name} has several models. Name one, as in local/{name}/{ggufs[0]}")
    raise RuntimeError(f"{name} has no .gguf file and no single model.safetensors. {_USE_GGUF}")


def _from_hub(name: str, may_download: bool, notify: Callable[[str], None]) -> Path:
    """The first of the model's files. A whole earlier download is used without the network."""
    import huggingface_hub as hub

    parts = name.split("/")
    repository, one_file = "/".join(parts[:2]), "/".join(parts[2:])
    try:
        snapshot = Path(hub.snapshot_download(repository, local_files_only=True, allow_patterns=[]))
        files = (
            [one_file] if one_file else _files_to_use(name, [f.name for f in snapshot.iterdir()])
        )
        if all((snapshot / file).exists() for file in files):
            return snapshot / files[0]
    except (OSError, ValueError, RuntimeError):
        pass
    try:
        wanted = [one_file] if one_file else ["*.gguf", *_SAFETENSORS_FILES]
        offered = hub.snapshot_download(repository, allow_patterns=wanted, dry_run=True)
    except Exception as error:
        reason = str(error).strip().partition("\n")[0]
        raise RuntimeError(
            f"{name} is no file or folder, and the model hub did not give it ({reason}). "
            "Check the name and the connection."
        ) from None
    files = _files_to_use(name, [file.filename for file in offered])
    size = sum(f.file_size or 0 for f in offered if f.will_download and f.filename in files)
    if size and not may_download:
        raise DownloadNeededError(size)
    progress = _progress_bar(name, size, notify)
    return Path(
        hub.snapshot_download(repository, allow_patterns=files, tqdm_class=progress), files[0]
    )


def _progress_bar(name: str, size: int, notify: Callable[[str], None]) -> Any:
    from huggingface_hub.utils import tqdm

    class Progress(tqdm):  # type: ignore[misc]
        done, tenths = 0.0, 0

        def __init__(self, *args: Any, **options: Any) -> None:
            self.counts_bytes = options.get("unit") == "B"
            super().__init__(*args, **options)

        def update(self, n: float | None = 1) -> None:
            self.done += (n or 0) * self.counts_bytes
            if size and (tenths := min(10, int(10 * self.done / size))) > Progress.tenths:
                Progress.tenths = tenths
                notify(f"Downloading {name}: {tenths * 10}% of {size / 1e9:.1f} GB")

    return Progress


def kept_as(cache: Path, source: Path, *more: object) -> Path:
    """Where in `cache` to keep what is made from `source`. A changed source gets a new place."""
    identity = repr((str(source), source.stat().st_size, source.stat().st_mtime, *more))
    return cache / hashlib.sha256(identity.encode()).hexdigest()[:16]


def _converted(name: str, folder: Path, cache: Path, notify: Callable[[str], None]) -> Path:
    kept = kept_as(cache, folder / "model.safetensors", _CONVERSION).with_suffix(".gguf")
    with FileLock(kept.with_suffix(".lock")):
        if not kept.exists():
            from nooa_nb.models.local.conversion import is_convertible, write_gguf

            config, tokenizer = (
                json.loads((folder / file).read_bytes()) for file in _SAFETENSORS_FILES[:2]
            )
            if not is_convertible(config, tokenizer):
                raise RuntimeError(f"Only SmolLM2 and its like run from safetensors. {_USE_GGUF}")
            notify(f"Preparing {name}. This happens once.")
            write_gguf(folder, config, tokenizer, kept.with_suffix(".partial"))
            kept.with_suffix(".partial").replace(kept)
    return kept
