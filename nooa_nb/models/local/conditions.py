"""The conditions on rows that an English task states, as pandas code."""

import ast
import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby

from nooa_nb.models.local.columns import QUOTED, Column, Table

NUMBER = r"(?<![\w.])-?\d[\d,]*(?:\.\d+)?"
OR_MORE = "more|above|over|higher|greater|older|later"
OR_LESS = "less|fewer|below|under|lower|younger|earlier"
_MENTION = re.compile(
    rf"(\w+)\[({QUOTED})\](?: == ({QUOTED})|\.str\.contains\(({QUOTED})(?:, na=False)?\))"
)
_DENIAL = (
    r"\b(not|never|no|non|without|besides|except|excluding|other than|outside)"
    r"(( an?| the| from| in| on)? |-)$"
)
_YEAR = r"(?<![\d.,-])(1[5-9]|20)\d\d(?![\d-]|[.,]\d)"
_COMPARES = r"differ|chang|increas|decreas|\b(ris|rose|gr[oe]w|f[ae]ll|drop|by how)"
MONTHS = [name.lower() for name in calendar.month_name]
# In "the mean pay of staff under 30", it is not the pay that is under 30.
_OTHER_SUBJECT = r" (of|for|among) (the |all )?(?!at |more |less |over |under )[a-z]+ "
_RANGE = re.compile(rf"between \$?({NUMBER}) and \$?({NUMBER})(?![\w%]|\.\d)")
_LIMIT = re.compile(
    rf"(?P<number>{NUMBER})(?![\w%]|[.,-]\d|%? (standard|times|\w+ with the))|(?P<sign>negative|positive)"
    r"|(the|its) (?P<middle>median|mean|average)"
)
_COMPARISONS = {
    "at least|no (less|fewer) than|since": ">=",
    "at most|no more than|up to|until": "<=",
    "above|over|after|exceed(s|ing)?|(more|greater|higher|larger|longer|older|heavier) than": ">",
    "below|under|before|(less|fewer|lower|smaller|shorter|younger|lighter) than": "<",
}


@dataclass(frozen=True)
class Condition:
    """`said` is the value as the task gives it, if that is a text."""

    label: str
    code: str
    said: str = ""

    @property
    def picks_one_value(self) -> bool:
        return not self.code.startswith("~") and (self.said != "" or " == " in self.code)


def conditions_in(task: str, table: Table, context: str) -> list[Condition]:
    texts = list(_texts(task, table, context))
    others = [*_years(task, table), *_months(task, table), *_limits(task, table)]
    others += _flags(task, table, [*texts, *others])
    # A number stored as text has been found among the texts already.
    found = {(text.label, text.said) for text in texts}
    return [*texts, *(c for c in others if (c.label, c.code.rpartition(" ")[2]) not in found)]


def _texts(task: str, table: Table, context: str) -> Iterator[Condition]:
    """A value that stands in several columns is taken from one that the task names."""
    named = [column.label for column in table.named]
    mentions = [m for m in _MENTION.finditer(context.rpartition("\n")[2]) if m[1] == table.name]
    for text, places in groupby(mentions, lambda m: ast.literal_eval(m[3] or m[4]).lower()):
        mention = min(places, key=lambda m: m[2] not in named)
        before, is_there, _ = task.partition(text.strip(' "'))
        is_denied = is_there and re.search(_DENIAL, before)
        yield Condition(mention[2], f"~({mention[0]})" if is_denied else mention[0], text)


def _years(task: str, table: Table) -> Iterator[Condition]:
    if column := table.year_column:
        years = table.values(column)
    elif column := table.date_column:
        years = f"{table.dates(column)}.dt.year"
    else:
        return
    span = re.search(rf"(?:between|from) ({_YEAR}) (?:and|to|through) ({_YEAR})", task)
    if span and not re.search(_COMPARES, task):
        yield Condition(column.label, f"{years}.between({span[1]}, {span[3]})")
        return
    for year in re.finditer(_YEAR, task):
        comparison = _comparison_before(year) or "=="
        yield Condition(column.label, f"{years} {comparison} {year[0]}")


def _months(task: str, table: Table) -> Iterator[Condition]:
    if column := table.date_column:
        for month in re.findall(rf"\b(?:in|of|during|and|than) ({'|'.join(MONTHS[1:])})\b", task):
            yield Condition("month", f"{table.dates(column)}.dt.month == {MONTHS.index(month)}")


def _flags(task: str, table: Table, others: list[Condition]) -> list[Condition]:
    """Such as `returned orders`. In `the mean of returned` and `by returned` it is no condition."""
    flags = []
    for column, at in table.named.items():
        is_operand = re.search(
            r"\b(by|per|each|and|between|which|column|mean|sum|average)( of)? $", task[:at]
        )
        is_operand = is_operand or re.match(r"\w+ (is|=|column|class|rate|no\b|false)", task[at:])
        if column.yes and not is_operand and all(c.label != column.label for c in others):
            code = f"{table.values(column)} == {column.yes}"
            is_denied = re.search(_DENIAL, task[:at])
            flags.append(Condition(column.label, f"~({code})" if is_denied else code))
    return flags


def _limits(task: str, table: Table) -> Iterator[Condition]:
    """Such as `a price above 5`, `at least 4 wins`, `4 cylinders` or `a price above its median`."""
    for found in _RANGE.finditer(task):
        before = [
            c
            for c, at in table.named.items()
            if re.fullmatch(r"\S+ (is |of )?", task[at : found.start()])
        ]
        if before and before[0].is_number and "year" not in before[0].words:
            ends = ", ".join(end.replace(",", "") for end in found.groups())
            yield Condition(before[0].label, f"{table.values(before[0])}.between({ends})")
    for found in _LIMIT.finditer(task):
        column, comparison = _limited_by(found, table)
        if column and comparison and not (found["middle"] and "deviation" in task):
            limit = (found["number"] or "0").replace(",", "")
            if found["middle"]:
                limit = f"{table.values(column)}.{found['middle'].replace('average', 'mean')}()"
            yield Condition(column.label, f"{table.values(column)} {comparison} {limit}")


def _limited_by(limit: re.Match[str], table: Table) -> tuple[Column | None, str]:
    task, comparison = limit.string, _comparison_before(limit)
    numbers = {c: at for c, at in table.named.items() if c.is_number and "year" not in c.words}
    following = next((c for c, at in numbers.items() if 0 <= at - limit.end() <= 1), None)
    earlier = next((c for c, at in reversed(numbers.items()) if at < limit.start()), None)
    if limit["sign"]:
        return following or earlier, "<" if limit["sign"] == "negative" else ">"
    if re.search(r"(before|after|since|until) $", task[: limit.start()]) and (
        table.year_column or table.date_column
    ):
        return None, ""
    if (
        earlier
        and not following
        and re.search(_OTHER_SUBJECT, task[numbers[earlier] : limit.start()])
    ):
        return None, ""
    if comparison or not limit["number"]:
        return following or earlier, comparison
    if following and not re.search(r"(the|top|first|last) $", task[: limit.start()]):
        return following, "=="
    is_adjacent = earlier and re.fullmatch(r"\w+ ", task[numbers[earlier] : limit.start()])
    return earlier, "==" if is_adjacent else ""


def _comparison_before(found: re.Match[str]) -> str:
    before = found.string[: found.start()]
    if beyond := re.match(
        rf" or (?:({OR_MORE})|{OR_LESS})\b(?! \$?\d| than)", found.string[found.end() :]
    ):
        return ">=" if beyond[1] else "<="
    if before.endswith("from ") and re.match(r" on(wards?)?\W*$", found.string[found.end() :]):
        return ">="
    signs = (
        sign for words, sign in _COMPARISONS.items() if re.search(rf"\b({words}) \$?$", before)
    )
    return next(signs, "")
