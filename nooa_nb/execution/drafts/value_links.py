"""Which words of a task may name a text that a column holds, and so choose rows."""

import re
from collections import defaultdict
from collections.abc import Iterator

from nooa_nb.execution.drafts.columns import Column, Table
from nooa_nb.execution.drafts.links import Link
from nooa_nb.execution.drafts.pieces import Piece, piece
from nooa_nb.execution.drafts.words import Word, letters_of, likeness, root, singular, word_set

_LONGEST_VALUE = 8  # words
_MOST_COMPARED = 300
_MOST_SEARCHED = 2000
_SAYS_EQUAL = re.compile(r"((is|was|equals?|set|to|as|the|exactly|(entries|values) (of|in)) )*")
_SEXES = ({"f", "female", "woman", "women", "girl"}, {"m", "male", "man", "men", "boy"})


def value_links(task: str, words: list[Word], table: Table, columns: list[Link]) -> Iterator[Link]:
    """`columns` are the links to columns: a value is surer beside the name of its own."""
    own = {singular(word) for name in table.names for word in name.lower().split("_")}
    for column in (c for c in table.columns if c.texts and "DATE" not in c.piece.tags):
        whole = list(_whole(task, words, column))
        for link in [*whole, *_in_part(words, column)]:
            said = [words[place] for place in link.places]
            is_own = own.issuperset(singular(word.text) for word in said)
            if is_own and (link.doubt >= 0.3 or said[0].typed in table.names):
                continue
            if all(word.kind != "implied" for word in said):
                yield link
                yield from _beside_its_column(link, columns, words) if link in whole else ()


def _whole(task: str, words: list[Word], column: Column) -> Iterator[Link]:
    is_few, spellings = "FEW" in column.piece.tags, defaultdict(list)
    for text in column.texts:
        spellings[letters_of(text)].append(text)
    roots = {root(key): key for key in spellings}
    # From one who types no capitals, any word may be a name.
    unmarked = 1.3 if _has_capitals(words) else 0.7
    for places, said in _spans(words, _LONGEST_VALUE):
        typed = " ".join({word.start: word.typed for word in said}.values())
        key, is_marked = letters_of(typed), _is_marked(words, places[0])
        is_common = all(word.is_common or word.kind == "number" for word in said)
        like, found = 1.0, key
        if key not in spellings:
            is_plural = is_few and key != singular(key) and singular(key) in spellings
            like, found = (
                (0, "")
                if is_common and not is_plural
                else _nearest(said, key, roots, spellings, is_few)
            )
            like *= (
                is_marked or singular(key) == found or (is_few and key not in word_set("harmless"))
            )
        if not like or (key in word_set("linking") and not is_marked):
            continue
        # 'A' and 'A-' have the same letters, and so have '1.5' and '15'.
        there = [text for text in spellings[found] if task.startswith(text, said[0].start)]
        text = max(there, key=len, default=spellings[found][0])
        if said[0].kind == "number" and len(said) == 1 and typed not in text:
            continue
        doubt = 1 - like + (0 if is_few else 0.2 if is_marked or len(said) > 1 else unmarked)
        is_plain = like == 1 and (is_common or (len(key) < 3 and key.isalpha()))
        if is_plain and not (is_marked and there):
            doubt += 1.2 if is_few and len(key) > 2 else 2.5
        yield Link(places, _value(f"== {text!r}", column, text), doubt, 4 - 3 * doubt)


def _nearest(
    said: list[Word], key: str, roots: dict[str, str], spellings: dict[str, list[str]], is_few: bool
) -> tuple[float, str]:
    found = roots.get(root(key)) or roots.get(key) or roots.get(root(key.removesuffix("s")), "")
    if len(found) > 3 or (found and found in (singular(key), key.removesuffix("ers"))):
        return 0.8, found
    if len(said) > 1 or len(key) < 2 or len(spellings) > _MOST_COMPARED:
        return 0, ""
    return max((_sameness(said[0], texts[0], is_few), key) for key, texts in spellings.items())


def _sameness(word: Word, text: str, is_few: bool) -> float:
    """As "women" for F, "Japanese" for Japan, "Republicans" for R, or "UK" for United Kingdom."""
    value, is_name = letters_of(text), word.typed[0].isupper() and word.start > 0
    if word.typed.isupper() and word.typed == "".join(re.findall(r"\b[A-Z]", text)):
        return 0.7
    if is_name and value.isalpha() and word.text.startswith(value[: max(5, len(value) - 1)]):
        is_a_people = is_few and re.fullmatch("[A-Z][a-z]+(s|an|ic)", word.typed)
        return 0.7 if len(value) > 3 else 0.3 if is_a_people else 0
    if is_few and any({singular(word.text), singular(value)} <= sex for sex in _SEXES):
        return 0.8
    like = likeness(word.text, value) if is_few and len(value) > 3 else 0
    return like if like >= 0.6 else 0


def _in_part(words: list[Word], column: Column) -> Iterator[Link]:
    """As "fiber" for 'Fiber optic', or "Chicago" for 'Chicago, Illinois'."""
    page = "\n".join(column.texts).lower() if len(column.texts) < _MOST_SEARCHED else ""
    for places, said in _spans(words, 3):
        phrase = " ".join(word.text for word in said)
        is_telling = singular(phrase) not in (*column.parts, *word_set("harmless"))
        is_telling &= not (said[0].is_common or said[-1].is_common)
        if not (phrase in page and is_telling and re.fullmatch(r"[\w ]{4,}", phrase)):
            continue
        inside = re.compile(rf"(?<![^\W_]){phrase}(?![^\W_])", re.IGNORECASE)
        holders = [text for text in column.texts if inside.search(text)]
        if not holders or letters_of(phrase) in map(letters_of, holders):
            continue
        first, test = holders[0], f".str.contains({phrase!r}, case=False, na=False)"
        typed = inside.findall(first)[0]
        if _is_marked(words, places[0]):
            doubt = 0.6 if len(first) < 60 else 0
        elif "FEW" in column.piece.tags and singular(phrase) == phrase:
            doubt = 0.6 if len(first) < 30 else 0
        else:
            is_name = first.istitle() and len(first) < 30 and len(holders) < 50
            doubt = 0.9 if is_name and not _has_capitals(words) else 0
        found = _value(test if holders[1:] else f"== {first!r}", column, typed)
        if doubt:  # else the words are likely there by chance
            yield Link(places, found, doubt, 2 - doubt)


def _beside_its_column(value: Link, columns: list[Link], words: list[Word]) -> Iterator[Link]:
    """As in "grade D" and "the status is bad"."""
    for column in (link for link in columns if link.piece.code == value.piece.subject):
        first, second = sorted((value.places, column.places))
        gap = range(max(first) + 1, min(second))
        between = "".join(f"{words[place].text} " for place in gap)
        if max(first) < min(second) and _SAYS_EQUAL.fullmatch(between):
            doubt = (min(value.doubt, 0.4) + column.doubt) / 2
            yield Link(
                (*value.places, *column.places, *gap), value.piece, doubt, max(value.weight, 3)
            )


def _spans(words: list[Word], longest: int) -> Iterator[tuple[tuple[int, ...], list[Word]]]:
    for start in range(len(words)):
        for end in range(start + 1, min(start + longest, len(words)) + 1):
            if letters_of(words[start].typed) and letters_of(words[end - 1].typed):
                yield tuple(range(start, end)), words[start:end]


def _is_marked(words: list[Word], place: int) -> bool:
    """Quoted, or with a capital inside a sentence."""
    word, opens = words[place], place == 0 or words[place - 1].text == ";"
    return word.kind == "quoted" or (word.typed[:1].isupper() and not opens)


def _has_capitals(words: list[Word]) -> bool:
    return any(word.typed[:1].isupper() for word in words)


def _value(test: str, column: Column, text: str) -> Piece:
    code = column.piece.code
    return piece(f"({code} {test})", "IF VALUE TEXT LITERAL", code, repr(text))
