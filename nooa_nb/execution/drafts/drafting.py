"""Reads a task in each likely way, and keeps the draft that leaves least of it unexplained."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from nooa_nb.core.log import Turn
from nooa_nb.execution.drafts.column_links import column_links
from nooa_nb.execution.drafts.columns import MOST_COLUMNS, Table, table_of
from nooa_nb.execution.drafts.costs import LEFT_OUT, Costs
from nooa_nb.execution.drafts.follow_ups import INSTEAD, standing_alone
from nooa_nb.execution.drafts.joins import is_idle_join, with_joins
from nooa_nb.execution.drafts.links import Link, readings
from nooa_nb.execution.drafts.pieces import blank, label_of
from nooa_nb.execution.drafts.ranges import within_ranges
from nooa_nb.execution.drafts.rules import rewrite
from nooa_nb.execution.drafts.sentences import sentence_of
from nooa_nb.execution.drafts.value_links import value_links
from nooa_nb.execution.drafts.words import Word, parts_of, plainly, singular, words_in
from nooa_nb.execution.drafts.writing import code_of
from nooa_nb.prompts import prompt_data

MOST_DOUBT = 4.5
LONGEST_TASK = 400
_MOST_TABLES = 3
_ASIDE_COST = 2.5
_TIE = 0.01
_COLUMN = r"(?<=[\[(])'([^'\\…]*)'(?=[\])])"


@dataclass(frozen=True, order=True)
class Draft:
    """`rest` is what the rules left of the task."""

    doubt: float
    code: str
    rest: str
    table: str

    @property
    def is_change(self) -> bool:
        return ":CHANGE:" in self.rest


def draft_for(task: str, frames: Mapping[str, Any], history: Sequence[Turn] = ()) -> str:
    """Nothing, unless the draft accounts for nearly all of the task."""
    task = standing_alone(task, history)
    for steps in dict.fromkeys([(task,), tuple(re.split(_pattern("next_step"), task))]):
        drafts = [best_draft(step, frames) for step in steps]
        sure = [draft for draft in drafts if draft and draft.doubt <= MOST_DOUBT]
        if len(sure) == len(steps) and all(draft.is_change for draft in sure[:-1]):
            return "\n".join(draft.code for draft in sure)
    return ""


def best_draft(task: str, frames: Mapping[str, Any]) -> Draft | None:
    drafts = sorted(drafts_of(task, frames))
    if (not drafts or drafts[0].doubt > _ASIDE_COST) and INSTEAD not in task:
        for shorter in {re.sub(aside, "", task) for aside in _pattern("asides")} - {task}:
            others = (draft for draft in drafts_of(shorter, frames) if not draft.is_change)
            drafts += [replace(draft, doubt=draft.doubt + _ASIDE_COST) for draft in others]
        drafts += _without_its_reason(task, frames)
    if not drafts:
        return None
    best = min(drafts)
    code = _with_ties_left_open(best, drafts)
    if best.is_change:
        rivals = [d for d in drafts if d.table != best.table and d.doubt - best.doubt < 0.15]
        is_ordered = re.search(_pattern("order"), plainly(task)) and INSTEAD not in task
        if rivals or code != best.code or not is_ordered:
            return replace(best, doubt=best.doubt + LEFT_OUT)
    return replace(best, code=code)


def _without_its_reason(task: str, frames: Mapping[str, Any]) -> Iterator[Draft]:
    """A change, if its reason names no rows and no column that the order itself leaves out."""
    if not (found := re.search(_pattern("reasons"), task)):
        return
    order, reason = task.replace(found[0], ""), plainly(found[0])
    best = min((draft for draft in drafts_of(order, frames) if draft.is_change), default=None)
    if best and best.table in frames:
        table = table_of(best.table, frames[best.table])
        named = [
            link.piece for link in links_in(reason, words_in(reason), table) if link.doubt < 0.6
        ]
        columns = [label_of(part.code) for part in named if "REAL" in part.tags]
        names_rows = any("VALUE" in part.tags and part.text not in best.code for part in named)
        if not names_rows and (not columns or any(label in best.code for label in columns)):
            yield best


def _with_ties_left_open(best: Draft, drafts: list[Draft]) -> str:
    """Where columns fit equally well, the choice is the model's."""
    choices: dict[str, set[str]] = defaultdict(set)
    for other in (draft for draft in drafts if draft.doubt - best.doubt < _TIE):
        mine, theirs = (re.split(_COLUMN, draft.code) for draft in (best, other))
        swaps = {(a, b) for a, b in zip(mine[1::2], theirs[1::2], strict=False) if a != b}
        if mine[::2] == theirs[::2] and len(swaps) == 1:
            choices[min(swaps)[0]].update(*swaps)
    code = best.code
    for label, labels in choices.items():
        code = code.replace(repr(label), blank(sorted(labels)))
    return code


def drafts_of(task: str, frames: Mapping[str, Any]) -> Iterator[Draft]:
    if len(task) > LONGEST_TASK:
        return
    words = words_in(task := plainly(task))
    frames = likeliest(frames, words)
    tables = with_joins(frames, [table_of(name, frame) for name, frame in frames.items()])
    links = [links_in(task, words, table) for table in tables]
    costs = Costs(words, [link for found in links for link in found], frames)
    named = {name for name in frames if _is_named(name, task)}
    for rank, (table, found) in enumerate(zip(tables, links, strict=True)):
        surplus = 0.02 * rank + 0.8 * (len(table.names) - 1) + len(named - {*table.names})
        surplus -= 0.2 * _is_named(singular(table.names[0]), task)
        for reading in readings(found, costs.before_rules):
            rewrite(sentence := sentence_of(words, reading, table, frames))
            if (code := code_of(sentence)) and not is_idle_join(table, code, task):
                code, far = within_ranges(code, table)
                doubt = round(costs.of(sentence, code) + surplus + far, 3)
                yield Draft(doubt, code, sentence.text, table.code)


def links_in(task: str, words: list[Word], table: Table) -> list[Link]:
    columns = [link for column in table.columns for link in column_links(task, words, column)]
    exact = {link.places for link in columns if not link.doubt}
    columns = _not_outdone(columns, columns)
    columns = [
        link for link in columns if "SHORT" not in link.piece.tags or link.places[-1:] not in exact
    ]
    values = list(value_links(task, words, table, columns))
    found = [*_not_outdone(columns, values), *values]
    taken = {place for place, word in enumerate(words) if word.kind == "new"} | {
        place  # in "drop price from orders", no column `order` is meant
        for place, (before, word) in enumerate(pairwise(words), 1)
        if word.typed in table.names and before.text in ("from", "in", "to")
    }
    return [link for link in found if taken.isdisjoint(link.places) or _is_a_label(link, words)]


def _not_outdone(links: list[Link], rivals: list[Link]) -> list[Link]:
    """A doubtful link gives way to an exact one on the same words."""
    exact = {link.places for link in rivals if not link.doubt}
    return [link for link in links if link.doubt < 0.4 or link.places not in exact]


def _is_a_label(link: Link, words: list[Word]) -> bool:
    first = words[link.places[0]]
    return first.kind != "new" and link.piece.code == f"ROWS[{first.typed!r}]"


def likeliest(frames: Mapping[str, Any], words: list[Word]) -> dict[str, Any]:
    """Of tables that are alike, the newest is more likely meant, unless it is a small part."""
    said, longest = {singular(word.text) for word in words}, max(map(len, frames.values()))

    def fit(name: str) -> tuple[bool, int, bool]:
        labels = " ".join(map(str, frames[name].columns[:MOST_COLUMNS]))
        parts = set(map(singular, parts_of(labels)))
        return singular(name.lower()) in said, len(said & parts), len(frames[name]) > longest / 2

    ranked = sorted(frames, key=fit)[::-1]
    return {name: frames[name] for name in ranked[:_MOST_TABLES]}


def _is_named(name: str, task: str) -> bool:
    spelled = re.escape(name).replace("_", "[_ ]")
    return re.search(rf"(?i)(?<!\w){spelled}s?(?!\w)", task) is not None


def _pattern(name: str) -> Any:
    return prompt_data("draft_words")[name]
