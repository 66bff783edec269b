"""Turning replay on and off. The recorder itself loads on first use."""

import os
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from nooa_nb.core.errors import FatalError

if TYPE_CHECKING:
    from nooa_nb.middleware.recorder import Recorder

_chosen: "Recorder | None" = None


class ReplayMissError(FatalError):
    """In strict mode, a request has no recorded reply."""


class _UntilTheBlockEnds:
    def __init__(self, previous: "Recorder | None") -> None:
        self._previous = previous

    def __enter__(self) -> None:
        """Replay is already on."""

    def __exit__(self, *_: object) -> None:
        global _chosen
        _chosen = self._previous

    def _ipython_display_(self) -> None:
        """As a cell's last line, the call shows nothing."""


def set_replay(path: str | os.PathLike[str] | None, *, strict: bool = False) -> _UntilTheBlockEnds:
    """Record replies to `path`, and serve them again when the same request recurs.

    With `strict`, or NOOA_NB_REPLAY_STRICT=1, no model is asked: a miss is an error. None goes back
    to NOOA_NB_REPLAY, which is usually off. In a `with` statement it holds for that block.
    """
    global _chosen
    previous = _chosen
    _chosen = None if path is None else _recorder(path, strict or _must_be_strict())
    return _UntilTheBlockEnds(previous)


def active_recorder() -> "Recorder | None":
    if _chosen is None and (named := os.environ.get("NOOA_NB_REPLAY")):
        return _from_environment(named, _must_be_strict())
    return _chosen


def _must_be_strict() -> bool:
    value = os.environ.get("NOOA_NB_REPLAY_STRICT", "")
    return value.strip().lower() not in ("", "0", "false", "no")


def _recorder(path: str | os.PathLike[str], strict: bool) -> "Recorder":
    from nooa_nb.middleware.recorder import Recorder

    return Recorder(Path(path), strict)


_from_environment = cache(_recorder)
