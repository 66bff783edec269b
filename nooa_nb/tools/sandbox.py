"""Where built-in tools may reach: the working folder, and public addresses."""

import os
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field

from nooa_nb.core.errors import NooaError
from nooa_nb.core.options import Options


class ToolError(NooaError):
    """A tool could not do what was asked. The model gets the message, with no traceback."""


class Sandbox(Options):
    """`sandbox_config`. It confines the file tools and `web_fetch`, but no shell command."""

    type: Literal["local"] = "local"
    work_dir: Path | None = None
    allowed_paths: list[Path] = Field(default_factory=list)
    readable_paths: list[Path] = Field(default_factory=list)
    allowed_hosts: list[str] = Field(default_factory=list)

    @property
    def folder(self) -> Path:
        return real_path(self.work_dir or ".")

    def starting_at(self, folder: Path) -> Self:
        """As written in a file of `folder`."""
        paths = {
            name: [folder / path.expanduser() for path in getattr(self, name)]
            for name in ("allowed_paths", "readable_paths")
        }
        work_dir = self.work_dir and folder / self.work_dir.expanduser()
        return self.model_copy(update={**paths, "work_dir": work_dir})

    def resolve(self, path: str | Path, writing: bool = False) -> Path:
        """The real place of `path`, with links followed, if tools may go there."""
        real = real_path(path, self.folder)
        if not self.holds(real, writing):
            raise ToolError(
                f"{path} is outside the working folder {self.folder}. "
                "The user can add it to allowed_paths in sandbox_config."
            )
        return real

    def holds(self, real: Path, writing: bool = False) -> bool:
        roots = [self.folder, *self.allowed_paths, *([] if writing else self.readable_paths)]
        return any(real.is_relative_to(real_path(root)) for root in roots)

    def name_of(self, real: Path) -> str:
        folder = self.folder
        return (real.relative_to(folder) if real.is_relative_to(folder) else real).as_posix()


def real_path(path: str | Path, folder: str | Path = ".") -> Path:
    return Path(os.path.realpath(os.path.join(folder, os.path.expanduser(path))))


@lru_cache(maxsize=256)
def path_patterns(*lines: str) -> Any:
    """As in a .gitignore file."""
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(lines)


current_sandbox: ContextVar[Sandbox | None] = ContextVar("sandbox", default=None)


def sandbox() -> Sandbox:
    return current_sandbox.get() or Sandbox()
