"""What only the source of a class tells: the docstrings under its fields."""

import ast
import inspect
import linecache
import textwrap
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from types import FrameType
from typing import Self

from nooa_nb.core.user import kernel

CLASS_SOURCE = "_nooa_source"


def source_lines(filename: str, module: dict[str, object]) -> list[str]:
    """The lines of a file or cell, also under `%%time`. Code given to `exec` has none."""
    if filename == "<timed exec>" and (running := kernel()):
        cell: str = running.get_parent().get("content", {}).get("code", "")
        return (
            cell.lstrip().splitlines(keepends=True)[1:]
            if cell.lstrip().startswith("%%time")
            else []
        )
    return linecache.getlines(filename, module)


@dataclass
class ClassSource:
    """`inspect.getsource` fails for a class in a cell, so its lines are kept as it is defined."""

    lines: list[str]
    first_line: int

    @classmethod
    def at(cls, frame: FrameType) -> Self:
        return cls(source_lines(frame.f_code.co_filename, frame.f_globals), frame.f_lineno)

    @cached_property
    def field_docstrings(self) -> dict[str, str]:
        try:
            block = inspect.getblock(self.lines[self.first_line - 1 :])
            body = getattr(ast.parse(textwrap.dedent("".join(block))).body[0], "body", [])
        except (SyntaxError, IndexError):
            return {}
        found = {}
        for pair in pairwise(body):
            match pair:
                case (
                    ast.AnnAssign(target=ast.Name(name)) | ast.Assign(targets=[ast.Name(name)]),
                    ast.Expr(ast.Constant(str(text))),
                ):
                    found[name] = text
        return found
