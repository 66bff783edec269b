"""Paths as a cell shows them: notebooks get shared, and a whole path names its owner."""

import os
from pathlib import Path


def short_path(path: str | os.PathLike[str]) -> str:
    """From the working folder or from `~`, if it lies in one of them."""
    whole = Path(path).parent.resolve() / Path(path).name
    for start, shown in ((Path.cwd(), Path()), (Path.home().resolve(), Path("~"))):
        if whole.is_relative_to(start):
            return str(shown / whole.relative_to(start))
    return str(whole)
