"""Which words of a task may name a column: by its label, by parts of it, or in short."""

import re
from collections.abc import Iterator

from nooa_nb.execution.drafts.columns import Column
from nooa_nb.execution.drafts.links import Link
from nooa_nb.execution.drafts.words import (
    Word,
    abbreviates,
    letters_of,
    likeness,
    singular,
    word_set,
)

_IN_SHORT_FORMS = frozenset("of per capita number max maximum min minimum percent".split())
_SUMMARIES = ("average", "mean", "median", "total")
_LONGEST_NAME = 7  # words
# By a word's place in the task: how like it is to a part of the label, and to which.
_Hits = dict[int, tuple[float, int]]


def column_links(task: str, words: list[Word], column: Column) -> Iterator[Link]:
    if column.parts:
        yield from _as_spelled(task, words, column)
        yield from _by_parts(words, column)
        yield from _run_together(words, column)


def _as_spelled(task: str, words: list[Word], column: Column) -> Iterator[Link]:
    """A label that is not one plain word can mean nothing else."""
    for found in re.finditer(rf"(?<!\w){re.escape(column.label)}(?!\w)", task, re.IGNORECASE):
        places = tuple(n for n, word in enumerate(words) if word.start in range(*found.span()))
        is_odd = len(places) > 1 or not column.label.isalpha()
        if places and words[places[-1]].end <= found.end() and is_odd:
            yield Link(places, column.piece, 0, 5)


def _run_together(words: list[Word], column: Column) -> Iterator[Link]:
    """As `airdate`, `dob`, `tmax` for "maximum temperature", or `mean_pm2_5` for "PM2.5"."""
    letters = "".join(column.parts)
    for start in range(len(words) if len(letters) > 1 else 0):
        for run in (words[start : start + size] for size in (1, 2, 3, 4)):
            texts, places = [word.text for word in run], tuple(range(start, start + len(run)))
            joined = letters_of("".join(texts))
            if singular("".join(texts)) == singular(letters) and len(run) != len(column.parts):
                yield Link(places, column.piece, 0, 4)
            elif len(run) == 1:
                is_code = len(joined) > 2 and not (joined.isalpha() or joined.isdigit())
                if is_code and joined in letters:
                    yield Link(places, column.piece, 0.4, 3)
            elif _may_be_shortened(run):
                if abbreviates(letters, texts):
                    yield Link(
                        places, column.piece.tagged("SHORT"), 0.6 if len(letters) > 2 else 1.2, 1.5
                    )
                elif len(run) == 2 and len(letters) > 3 and abbreviates(letters, texts[::-1]):
                    yield Link(places, column.piece.tagged("SHORT"), 0.7, 1.5)


def _may_be_shortened(run: list[Word]) -> bool:
    return word_set("linking").isdisjoint((run[0].text, run[-1].text)) and all(
        word.kind == "plain" and (word.text in _IN_SHORT_FORMS or not word.is_common)
        for word in run
    )


def _by_parts(words: list[Word], column: Column) -> Iterator[Link]:
    """Runs of words that are like parts of the label. A year or a sex may stand apart from them."""
    hits: _Hits = {}
    for place, word in enumerate(words):
        like, part = max((likeness(word.text, part), -n) for n, part in enumerate(column.parts))
        if like and (like == 1 or singular(word.text) not in word_set("linking")):
            hits[place] = like, -part
    said = {part for _, part in hits.values()}
    for place, (like, part) in hits.items():  # the second year in "sales in 2019 and 2020"
        is_told = len(said) > 1 or re.fullmatch(r"(?i)(x|y|yr|year)?_?\d{4}", column.label)
        if words[place].kind == "number" and is_told and len(column.parts[part]) > 1:
            doubt = 1.6 - like + 0.3 * (len(column.parts) - len(said))
            yield Link((place,), column.piece, doubt, 3)
    for run in _runs(words, hits, len(column.parts)):
        covered = {hits[place][1] for place in run}
        apart = {
            part: place
            for place, (_, part) in hits.items()
            if part not in covered and not words[place].is_common
        }
        for extra in dict.fromkeys([(), tuple(apart.values())]):
            yield from _weighed(words, column, hits, run, extra)


def _runs(words: list[Word], hits: _Hits, parts: int) -> Iterator[list[int]]:
    for first in hits:
        for last in (place for place in hits if first <= place < first + _LONGEST_NAME):
            run = [place for place in range(first, last + 1) if place in hits]
            between = {words[place].text for place in range(first, last) if place not in hits}
            ends = {singular(words[place].text) for place in (first, last)}
            if (
                between <= word_set("within_names")
                and len({hits[place][1] for place in run}) == len(run)
                and (len(run) == parts or ends.isdisjoint(word_set("linking")))
            ):
                yield run


def _weighed(
    words: list[Word], column: Column, hits: _Hits, run: list[int], apart: tuple[int, ...]
) -> Iterator[Link]:
    used, found, minor = [*run, *apart], column.piece, word_set("within_names")
    unsaid = [part for n, part in enumerate(column.parts) if n not in {hits[p][1] for p in used}]
    is_whole = not unsaid and all(hits[place][0] > 0.8 for place in used)
    tells = any(not words[place].is_common and words[place].kind != "number" for place in run)
    if not tells and not (is_whole and all(words[place].kind != "number" for place in run)):
        return
    doubt = (
        sum(1 - hits[place][0] for place in used)
        + sum(0.2 + 0.04 * abs(place - run[0]) for place in apart)
        + sum(0.1 if singular(part) in minor else 0.25 for part in unsaid) ** 0.7
        + 0.3 * any(map(str.isdigit, unsaid))
        + 0.3 * (not tells)
        + 0.4 * (bool(unsaid) and words[run[0]].text in _SUMMARIES)
        # A flag chooses rows, so half of its name is not enough.
        + 0.8 * ("FLAG" in found.tags and len(run) == 1 and not minor.issuperset(unsaid))
    )
    doubt += 0.8 * ("FLAG" in found.tags and max(hits[place][0] for place in run) < 0.55)
    weight = 3.5 if is_whole else 2.5 - 1.4 * doubt
    # With a column `episode`, "how many episodes" counts rows.
    may_count_rows = len(column.parts) < 3 and not (is_whole and "FRACTIONAL" in found.tags)
    if may_count_rows and any(
        words[p].text != singular(words[p].text) == column.parts[hits[p][1]] for p in run
    ):
        found = found.tagged("ROWNOUN")
    elif is_whole and run[0] and words[run[0] - 1].text == "and":
        weight = 5  # as in "by region and status"
    said = words[run[0]].text
    if len(used) == 1 and said.endswith("ed") and hits[run[0]][0] < 1:
        weight = 1  # a verb, as in "how many were weighed"
    if len(used) == 1 and not is_whole and said not in column.parts:
        found = found.tagged("LOOSE" if singular(said) == said else "LOOSE PLURAL")
    if all(words[place].kind == "implied" for place in used):
        found, weight = found.tagged("IMPLIED"), 1
    yield Link((*range(run[0], run[-1] + 1), *apart), found, doubt, weight)
