"""Which words of a task name columns and values of a table. Most tasks have several readings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from nooa_nb.execution.drafts.columns import Column, Table
from nooa_nb.execution.drafts.pieces import Piece, piece
from nooa_nb.execution.drafts.words import Word, abbreviates, likeness, root, singular, word_set

_READINGS = 24
_IN_NAMES = frozenset("of per capita number max maximum min minimum percent".split())
_SAYS_EQUAL = frozenset("is was equal equals set to as the exactly".split())
_MOST_COMPARED = 300
_LONGEST_VALUE = 8  # words
_LETTERS = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Link:
    """`doubt` is the cost of reading those words as `piece`, and `weight` that of ignoring them."""

    places: tuple[int, ...]
    piece: Piece
    doubt: float
    weight: float


def links_in(task: str, words: list[Word], table: Table) -> list[Link]:
    columns = [link for column in table.columns for link in _to_column(task, words, column)]
    spans = list(_spans(words))
    values = [link for column in table.columns for link in _to_values(words, spans, column)]
    own = {singular(word) for name in table.names for word in name.lower().split("_")}
    # The table's own name is seldom a value, and never where it follows "from".
    values = [
        value
        for value in values
        if not own.issuperset(singular(words[place].text) for place in value.places)
        or (value.doubt < 0.3 and words[value.places[0]].typed not in table.names)
    ]
    values = [v for v in values if all(words[place].kind != "implied" for place in v.places)]
    found = [*columns, *(link for value in values for link in _with_its_column(value, columns, words))]
    return [link for link in found if all(words[place].kind != "new" for place in link.places)]


def readings(links: list[Link], unlinked: list[float]) -> list[tuple[Link, ...]]:
    """The likeliest sets of links that share no word. `unlinked` is the cost of each word alone."""
    best: list[tuple[float, frozenset[int], tuple[Link, ...]]] = [(0, frozenset(), ())]
    for place, cost in enumerate(unlinked):
        starting = [link for link in links if min(link.places) == place]
        grown = []
        for so_far, taken, chosen in best:
            grown.append((so_far + cost * (place not in taken), taken, chosen))
            grown += [
                (so_far + link.doubt, taken | set(link.places), (*chosen, link))
                for link in starting
                if taken.isdisjoint(link.places)
            ]

        def outlook(reading: tuple[float, frozenset[int], object], now: int = place) -> float:
            return reading[0] - sum(unlinked[later] for later in reading[1] if later > now)

        best = sorted(grown, key=outlook)[:_READINGS]
    return [chosen for _, _, chosen in best]


def _is_common(word: Word) -> bool:
    return singular(word.text) in word_set("linking") | word_set("operations")


def _is_marked(words: list[Word], place: int) -> bool:
    """Quoted, or with a capital inside a sentence."""
    word, opens = words[place], place == 0 or words[place - 1].text == ";"
    return word.kind == "quoted" or (word.typed[:1].isupper() and not opens)


def _to_column(task: str, words: list[Word], column: Column) -> Iterator[Link]:
    if not column.parts:
        return
    for found in re.finditer(rf"(?<!\w){re.escape(column.label)}(?!\w)", task, re.IGNORECASE):
        places = tuple(
            n for n, word in enumerate(words) if found.start() <= word.start < found.end()
        )
        is_odd = len(places) > 1 or not column.label.isalpha()
        if places and words[places[-1]].end <= found.end() and is_odd:
            yield Link(places, column.piece, 0, 5)
    yield from _by_parts(words, column)
    letters = "".join(column.parts)
    for start in range(len(words) if len(letters) > 1 else 0):
        for run in (words[start : start + size] for size in (1, 2, 3, 4)):
            texts, places = [word.text for word in run], tuple(range(start, start + len(run)))
            if singular("".join(texts)) == singular(letters) and len(run) != len(column.parts):
                yield Link(places, column.piece, 0, 4)
            elif len(run) == 1 and not texts[0].isalpha() and len(key := _key(texts[0])) > 2:
                if key in letters and not key.isdigit():  # PM2.5 in mean_pm2_5
                    yield Link(places, column.piece, 0.4, 3)
            elif len(run) == 2 and texts[::-1] != column.parts and _is_turned(texts, letters):
                yield Link(places, column.piece, 0.7, 1.5)
            elif len(run) > 1 and not any(_is_common(w) for w in run if w.text not in _IN_NAMES):
                ends = {run[0].text, run[-1].text}
                is_plain = all(w.kind == "plain" for w in run) and not ends & word_set("linking")
                if is_plain and abbreviates(letters, texts):
                    yield Link(places, column.piece, 0.6 if len(letters) > 2 else 1.2, 1.5)


def _is_turned(texts: list[str], letters: str) -> bool:
    """As `tmax` for "maximum temperature", or `yearacc` for "accident year"."""
    common = (word_set("linking") | word_set("operations")) - _IN_NAMES
    is_plain = all(text.isalpha() and text not in common for text in texts)
    return is_plain and len(letters) > 3 and abbreviates(letters, texts[::-1])


def _by_parts(words: list[Word], column: Column) -> Iterator[Link]:
    """Runs of words that are like parts of the label. A year or a sex may stand apart from them."""
    hits = {}
    for place, word in enumerate(words):
        like, part = max((likeness(word.text, part), -n) for n, part in enumerate(column.parts))
        if like and (like == 1 or singular(word.text) not in word_set("linking")):
            hits[place] = like, -part
    for place, (like, part) in hits.items():  # the second year in "sales in 2019 and 2020"
        is_sibling = len({n for _, n in hits.values()}) > 1 and len(column.parts[part]) > 1
        if words[place].kind == "number" and is_sibling:
            unsaid = len(column.parts) - len({n for _, n in hits.values()})
            yield Link((place,), column.piece, 1.6 - like + 0.3 * unsaid, 3)
    for first in hits:
        for last in (place for place in hits if first <= place < first + 7):
            run = [place for place in range(first, last + 1) if place in hits]
            between = [words[place].text for place in range(first, last) if place not in hits]
            ends = {singular(words[place].text) for place in (first, last)}
            covered = [hits[place][1] for place in run]
            if not word_set("within_names").issuperset(between) or len(set(covered)) < len(run):
                continue
            if len(run) < len(column.parts) and not ends.isdisjoint(word_set("linking")):
                continue
            apart = {hits[p][1]: p for p in hits if p not in run and not _is_common(words[p])}
            apart = {part: place for part, place in apart.items() if part not in covered}
            for extra in ([], list(apart.values()))[: 2 if apart else 1]:
                if link := _link(words, column, hits, run, extra):
                    yield replace(link, places=(*range(first, last + 1), *extra))


def _link(
    words: list[Word],
    column: Column,
    hits: dict[int, tuple[float, int]],
    run: list[int],
    apart: list[int],
) -> Link | None:
    used = [*run, *apart]
    unsaid = [part for n, part in enumerate(column.parts) if n not in {hits[p][1] for p in used}]
    is_whole = not unsaid and all(hits[place][0] > 0.8 for place in used)
    telling = [p for p in run if not _is_common(words[p]) and words[p].kind != "number"]
    if not telling and not (is_whole and all(words[p].kind != "number" for p in run)):
        return None
    doubt = sum(1 - hits[place][0] for place in used)
    doubt += sum(0.2 + 0.04 * abs(place - run[0]) for place in apart)
    # A flag chooses rows, so half of its name is not enough.
    doubt += 0.8 * ("FLAG" in column.piece.tags and len(run) == 1 and bool(set(unsaid) - word_set("within_names")))
    doubt += 0.3 * any(map(str.isdigit, unsaid))
    doubt += sum(0.1 if singular(p) in word_set("within_names") else 0.25 for p in unsaid) ** 0.7
    doubt += 0.3 * (not telling) + 0.4 * (bool(unsaid) and words[run[0]].text in _SUMMARIES)
    weight = 3.5 if is_whole else 2.5 - 1.4 * doubt
    found = column.piece
    # With a column `episode`, "how many episodes" counts rows.
    if any(words[p].text == f"{column.parts[hits[p][1]]}s" for p in run) and len(column.parts) < 3:
        found = replace(found, tags=found.tags | {"ROWNOUN"})
    if all(words[place].kind == "implied" for place in used):
        found, weight = replace(found, tags=found.tags | {"IMPLIED"}), 1
    return Link((), found, doubt, weight)


_SUMMARIES = ("average", "mean", "median", "total")


def _key(text: str) -> str:
    return "".join(_LETTERS.findall(text.lower()))


def _spans(words: list[Word]) -> Iterator[tuple[tuple[int, ...], str]]:
    for start, first in enumerate(words):
        for end in range(start, min(start + _LONGEST_VALUE, len(words))):
            run = words[start : end + 1]
            if _key(first.typed) and _key(run[-1].typed):
                typed = {word.start: word.typed for word in run}.values()
                yield tuple(range(start, end + 1)), _key("".join(typed))


def _to_values(
    words: list[Word], spans: list[tuple[tuple[int, ...], str]], column: Column
) -> Iterator[Link]:
    tags = column.piece.tags
    if "DATE" in tags:
        return
    keyed = {key: list(same) for key, same in groupby(sorted(column.texts, key=_key), _key)}
    # From one who types no capitals, any word may be a name.
    unmarked = 1.3 if any(word.typed[:1].isupper() for word in words) else 0.7
    near = {root(key): key for key in keyed}
    for places, key in spans:
        said = [words[place] for place in places]
        like, found = (1.0, key) if key in keyed else (0.8, near.get(root(key)) or near.get(key))
        if like < 1 and found and len(found) < 4 and found not in (singular(key), key.removesuffix("ers")):
            found = None
        if not found and len(said) == 1 and len(keyed) < _MOST_COMPARED:
            alike = ((_sameness(said[0], keyed[other][0], "FEW" in tags), other) for other in keyed)
            like, found = max(alike, default=(0, ""))
        is_marked = _is_marked(words, places[0])
        if like < 1 and not (is_marked or "FEW" in tags or singular(key) == found):
            continue
        if key in word_set("linking") and not is_marked:
            continue
        if not (found and like) or (like < 1 and (len(key) < 2 or all(map(_is_common, said)))):
            continue
        typed = " ".join(word.typed for word in said)
        text = typed if typed in keyed[found] else keyed[found][0]
        is_plain = all(_is_common(word) or word.kind == "number" for word in said)
        is_plain |= len(key) < 3 and key.isalpha() and like == 1
        doubt = 1 - like + (0 if "FEW" in tags else 0.2 if is_marked or len(said) > 1 else unmarked)
        if is_plain and not (is_marked and typed == text):
            doubt += 1.2 if "FEW" in tags and len(key) > 2 else 2.5
        code = f"({column.piece.code} == {text!r})"
        yield Link(places, _value(code, column, text), doubt, 4 - 3 * doubt)
    yield from _to_parts_of_values(words, column)


def _sameness(word: Word, text: str, is_one_of_few: bool) -> float:
    """As "women" for F, "Japanese" for Japan, "Republicans" for R, or "UK" for United Kingdom."""
    value, is_name = _key(text), word.typed[0].isupper() and word.start > 0
    if word.typed.isupper() and word.text == "".join(re.findall(r"\b[A-Z]", text)).lower():
        return 0.7
    if is_name and value.isalpha() and word.text.startswith(value[:-1] if len(value) > 5 else value):
        return 0.7 if len(value) > 3 else 0.3 * (is_one_of_few and word.typed[1:].islower() and word.text.endswith(("s", "an", "ic")))
    if is_one_of_few and {singular(word.text), value} in _INITIALS:
        return 0.8
    like = likeness(word.text, value) if is_one_of_few and len(value) > 3 else 0
    return like if like > 0.5 else 0


_INITIALS = [{w, "f"} for w in ("female", "woman", "women", "girl")] + [
    {w, "m"} for w in ("male", "man", "men", "boy")
]


def _to_parts_of_values(words: list[Word], column: Column) -> Iterator[Link]:
    """As "fiber" for 'Fiber optic', or "Chicago" for 'Chicago, Illinois'."""
    page = "\n".join(column.texts).lower() if len(column.texts) < 2000 else ""
    is_few = "FEW" in column.piece.tags
    is_casual = not any(word.typed[:1].isupper() for word in words)
    for start in range(len(words)):
        for run in (words[start : start + size] for size in (1, 2, 3)):
            phrase = " ".join(word.text for word in run)
            if len(phrase) < 4 or phrase not in page or _is_common(run[0]) or _is_common(run[-1]):
                continue
            inside = re.compile(rf"(?<![^\W_]){re.escape(phrase)}(?![^\W_])", re.IGNORECASE)
            holders = [text for text in column.texts if inside.search(text)]
            if not holders or any(_key(text) == _key(phrase) for text in holders):
                continue
            code = f"({column.piece.code} == {holders[0]!r})"
            if len(holders) > 1:
                code = f"{column.piece.code}.str.contains({phrase!r}, case=False, na=False)"
            is_marked = _is_marked(words, start) and len(holders[0]) < 60
            is_name = holders[0].istitle() and len(holders[0]) < 30 and len(holders) < 50
            doubt = 0.6 if (is_few and len(holders[0]) < 30) or is_marked else 0.9 if is_name and is_casual else 2
            if re.fullmatch(r"[\w ]+", phrase) and singular(phrase) not in word_set("harmless"):
                places = tuple(range(start, start + len(run)))
                yield Link(places, _value(code, column, phrase), doubt, 2 - doubt)


def _value(code: str, column: Column, text: str) -> Piece:
    tags = "IF VALUE TEXT LITERAL" + " ONEROW" * ("UNIQUE" in column.piece.tags)
    return piece(code, tags, column.piece.code, repr(text))


def _with_its_column(value: Link, columns: list[Link], words: list[Word]) -> Iterator[Link]:
    """As in "grade D" and "a bad status". That leaves no doubt that the word is a value."""
    yield value
    first, last = value.places[0], value.places[-1]
    for column in columns:
        gap = range(max(column.places) + 1, first) or range(last + 1, min(column.places))
        is_beside = first - max(column.places) == 1 or min(column.places) - last == 1
        is_beside |= bool(gap) and {words[place].text for place in gap} <= _SAYS_EQUAL
        if column.piece.code == value.piece.subject and is_beside:
            doubt = (min(value.doubt, 0.4) + column.doubt) / 2
            yield Link((*value.places, *column.places, *gap), value.piece, doubt, max(value.weight, 3))
