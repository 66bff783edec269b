"""A number in a task is most often compared with a column whose values come near it."""

import re

from nooa_nb.core.events import BLANK
from nooa_nb.execution.drafts.columns import Table
from nooa_nb.execution.drafts.pieces import blank

_COMPARISON = re.compile(
    r"\['(?P<label>[^'\\]*)'\]( [<>=]=? |\.between\(.*?, )(?P<n>-?[\d.]+(e\d)?)"
)
_FAR_COST = 2.5


def within_ranges(code: str, table: Table) -> tuple[str, float]:
    """The code with only such columns in its blanks, and the doubt that its others add."""
    ranges = {column.label: column.range for column in table.columns if column.range}
    doubt = 0.0
    for found in _COMPARISON.finditer(code):
        labels, number = found["label"].removeprefix(BLANK).split(BLANK), float(found["n"])
        near = [label for label in labels if _is_near(number, ranges.get(label))]
        if not near:
            is_absurd = all(abs(number) > 100 * ranges[label][1] for label in labels)
            doubt += _FAR_COST * (1 + is_absurd)
        elif near != labels:
            code = code.replace(found[0], found[0].replace(repr(found["label"]), blank(near)))
    return code, doubt


def _is_near(number: float, ends: tuple[float, float] | None) -> bool:
    if ends is None or number == 0:  # any column may be asked whether it is negative
        return True
    low, high = ends
    return low - min(high - low, abs(low) * 0.75) <= number <= high + (high - low) / 2
