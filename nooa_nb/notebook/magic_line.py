"""The first line of a `%%agent` cell. Nothing in it is expanded."""

import argparse
import keyword
import re
import shlex
import typing
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn

from nooa_nb.core.errors import ConfigError
from nooa_nb.middleware.costs import parse_budget

USAGE = "%%agent [NAME] [--model M] [--max-steps N] [--budget B] [--kernel K] [-> VAR[: TYPE]]"
_BEFORE_ARROW = re.compile(r"""((?:"[^"]*"|'[^']*'|[^"'])*?)->(.*)""", re.DOTALL)


class LineParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. The task goes below this line.\nUsage: {self.usage}")


class CommandParser(LineParser):
    """For the rest of a `%agent` command's line."""

    def __init__(self, usage: str) -> None:
        super().__init__(usage=f"%agent {usage}", add_help=False, allow_abbrev=False)

    def parse_line(self, line: str) -> argparse.Namespace:
        return self.parse_args(split_words(line, self))

    def format_help(self) -> str:
        self.usage = str(self.usage).replace("%", "%%")
        return super().format_help()

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}.\nUsage: {self.usage}")


@dataclass(frozen=True)
class CellLine:
    options: argparse.Namespace
    variable: str | None = None
    type_text: str | None = None


def parse_cell_line(line: str) -> CellLine:
    parser = _cell_parser()
    arrow = _BEFORE_ARROW.fullmatch(line)
    options = parser.parse_args(split_words(arrow[1] if arrow else line, parser))
    if not arrow:
        return CellLine(options)
    variable, colon, type_text = (part.strip() for part in arrow[2].partition(":"))
    if not is_name(variable) or (colon and not type_text):
        parser.error("Write the result last, as `-> name` or `-> name: type`")
    return CellLine(options, variable, type_text or None)


def evaluate_type(text: str, namespace: dict[str, Any]) -> Any:
    """The annotation that `text` names in the user's namespace, with `typing` at hand."""
    advice = (
        "Use a type such as int, list[str], pd.DataFrame or a class of yours, after any options."
    )
    try:
        annotation = eval(
            text, {**{name: getattr(typing, name) for name in typing.__all__}, **namespace}
        )
    except Exception as error:
        reason = error.msg if isinstance(error, SyntaxError) else error
        raise ConfigError(f"Cannot evaluate the type `{text}`: {reason}. {advice}") from None
    is_typing = typing.get_origin(annotation) or type(annotation).__module__.startswith("typing")
    if not (isinstance(annotation, type) or is_typing):
        raise ConfigError(f"`{text}` is a {type(annotation).__name__}, not a type. {advice}")
    return annotation


def is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def split_words(text: str, parser: LineParser) -> list[str]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""  # for Windows paths
    try:
        return list(lexer)
    except ValueError:
        parser.error("A quote is not closed")


def variable_name(text: str) -> str:
    if not is_name(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a variable name")
    return text


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


@cache
def _cell_parser() -> LineParser:
    parser = LineParser(usage=USAGE, add_help=False, allow_abbrev=False)
    parser.add_argument("name", nargs="?", type=variable_name, metavar="NAME")
    parser.add_argument("--model")
    parser.add_argument("--kernel")
    parser.add_argument("--max-steps", type=positive)
    parser.add_argument("--budget", type=parse_budget)
    return parser
