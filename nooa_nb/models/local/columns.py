"""The columns in a table's description, and which of them a task names."""

import ast
import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

UNKNOWN = "…"
QUOTED = r"""'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*\""""
TABLE = re.compile(r"^(\w+): pandas DataFrame(.*)((?:\n  .*)*)", re.MULTILINE)
_LINKING_WORDS = frozenset("a an and by for from in is of on or per the to".split())
_NAMES_NO_COLUMN = _LINKING_WORDS | frozenset("max mean min no number time total value".split())


@dataclass(frozen=True)
class Column:
    """`label` is as code writes it, and `about` is the rest of its line in the description."""

    label: str
    about: str

    @property
    def is_number(self) -> bool:
        return not self.about or bool(re.match(r"(?i)u?int|float|.*numbers as text", self.about))

    @property
    def has_few_values(self) -> bool:
        return "values " in self.about or len(re.findall(QUOTED, self.about)) > 2

    @property
    def yes(self) -> str:
        """How the column says yes, if it holds only yes and no."""
        if self.about.startswith("bool"):
            return "True"
        shown = re.split(r"values |e\.g\. ", self.about)[-1].split(", ")
        is_flag = sorted(map(str.lower, shown)) in (["0", "1"], ["'no'", "'yes'"])
        return max(shown, key=str.lower) if is_flag else ""

    @cached_property
    def words(self) -> list[str]:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", ast.literal_eval(self.label))
        return re.findall(r"[^\W_]+", spaced.lower().replace("(s)", ""))


@dataclass(frozen=True)
class Table:
    """`named` has the columns that the task names, each with its place in the task."""

    name: str
    columns: list[Column]
    named: dict[Column, int]
    ends_with_total: bool

    @property
    def date_column(self) -> Column | None:
        candidates = [*self.named, *self.columns]
        return next((c for c in candidates if re.match("datetime|.*dates as text", c.about)), None)

    @property
    def year_column(self) -> Column | None:
        return next((c for c in self.columns if c.is_number and "year" in c.words), None)

    @property
    def label_column(self) -> Column | None:
        """The column that tells the rows apart for a person."""
        texts = [
            c
            for c in self.columns
            if re.match(r"(str|obj)\w*, (has missing, )?e\.g\. .\D", c.about)
        ]
        return min(texts, key=lambda column: "name" not in column.words, default=None)

    def values(self, column: Column) -> str:
        return f"{self.name}[{column.label}]"

    def dates(self, column: Column) -> str:
        is_parsed = column.about.startswith("datetime")
        return self.values(column) if is_parsed else f"pd.to_datetime({self.values(column)})"

    def where(self, conditions: list[str]) -> str:
        if not conditions:
            return f"{self.name}.iloc[:-1]" if self.ends_with_total else self.name
        parts = conditions if len(conditions) == 1 else [f"({one})" for one in conditions]
        return f"{self.name}[{' & '.join(parts)}]"


def tables_in(context: str, task: str) -> list[Table]:
    """The one that the task names first leads; else the one with the most columns named."""
    tables = []
    for name, heading, lines in TABLE.findall(context):
        detailed = re.findall(rf"^  ({QUOTED}): (.*)", lines, re.MULTILINE)
        names_only = [(label, "") for label in re.findall(QUOTED, heading.partition(": ")[2])]
        columns = [Column(label, about) for label, about in detailed or names_only]
        tables.append(Table(name, columns, _named(columns, task, name), "is a total" in heading))

    def rank(table: Table) -> tuple[int, int]:
        found = re.search(rf"\b{re.escape(table.name.lower())}\b", task)
        return found.start() if found else len(task), -len(table.named)

    return sorted(tables, key=rank)


def _named(columns: list[Column], task: str, table: str) -> dict[Column, int]:
    """Each column that some word points to more than to any other, with the place of that word."""
    words = list(re.finditer(r"[^\W_]+", task))
    found: dict[Column, int] = {}
    for n, word in enumerate(words):
        if word[0] in _LINKING_WORDS:
            continue
        around = [other[0] for other in words[max(0, n - 3) : n + 4]]
        around += [first + second for first, second in pairwise(around)]  # as in `percapita`
        scores: dict[tuple[int, float], list[Column]] = defaultdict(list)
        for column in columns:
            if any(_is_alike(own, word[0]) for own in column.words):
                said = [own for own in column.words if any(_is_alike(own, w) for w in around)]
                is_whole = len(said) == len(column.words)
                if not is_whole and any(_is_alike(part, word[0]) for part in table.split("_")):
                    continue
                if set(said) - _NAMES_NO_COLUMN or _is_asked_for(column, task):
                    scores[len(said), is_whole].append(column)
        if scores and len(best := scores[max(scores)]) == 1:
            found.setdefault(best[0], word.start())
    return found


def _is_asked_for(column: Column, task: str) -> bool:
    """A column that is called Total or Time."""
    return bool(re.search(rf"(est|most|least|'s|its) {column.words[0]}\b\W*$", task))


def _is_alike(own: str, word: str) -> bool:
    own, word = (re.sub(r"(?<=...)(ies|y|e?s|e|ed|ing)$", "", text) for text in (own, word))
    is_short_form = len(own) > 3 or own in ("max", "min", "avg", "pop", "num", "lat", "lon", "mag")
    return own == word or (is_short_form and word.startswith(own))
