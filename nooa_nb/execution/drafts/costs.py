"""How much of a task a draft leaves unexplained. A word that it does not know costs 1."""

import re
from collections.abc import Collection, Iterable
from itertools import pairwise

from nooa_nb.core.events import BLANK
from nooa_nb.execution.drafts.follow_ups import INSTEAD
from nooa_nb.execution.drafts.links import Link
from nooa_nb.execution.drafts.pieces import Piece
from nooa_nb.execution.drafts.sentences import Sentence
from nooa_nb.execution.drafts.words import Word, parts_of, singular, word_set
from nooa_nb.prompts import prompt_data

LEFT_OUT = 5.0  # a number, a name or an operation
_QUALIFIES = re.compile(r"^[^;]*\b(for|in|by|among|during|with|without|that|who( \w+){0,2})$")


class Costs:
    """What it costs to leave each word of one task out."""

    def __init__(self, words: list[Word], links: list[Link], tables: Collection[str]) -> None:
        own = {singular(part) for name in tables for part in [name, *name.lower().split("_")]}
        self._of: dict[str, float] = {}
        self._unlinked_names: set[str] = set()
        self._qualifiers: set[str] = set()
        self.before_rules: list[float] = []
        self._units = _units_in(
            b.text for a, b in pairwise(words) if a.kind == "number" or a.text == "in"
        )
        self._linked_units = _units_of(link.piece.subject for link in links if link.doubt < 1)
        for place, word in enumerate(words):
            text, earlier = singular(word.text), [word.text for word in words[:place]]
            weight = max((link.weight for link in links if place in link.places), default=0)
            is_name = word.typed[:1].isupper() and earlier[-1:] not in ([], [";"])
            if text in word_set("linking") or text in own:
                cost = 0.0
            elif text in word_set("operations") or (is_name and weight > 3):
                cost = LEFT_OUT
            elif word.kind == "implied":
                cost = max(weight, 0.3)
            elif text in word_set("harmless"):
                cost = min(weight / 3, 0.99)
            elif is_name:
                cost = LEFT_OUT
                self._unlinked_names |= set() if weight else {text}
            else:
                cost = max(weight, 1)
            self._of[text] = LEFT_OUT if cost >= 1 and INSTEAD in earlier else cost
            is_last = all(max(link.places) <= place for link in links if link.doubt < 1)
            is_last &= all(later.kind == "plain" for later in words[place:])
            is_adjective = re.search(r"\bof( the)?$", " ".join(earlier)) and any(
                singular(later.text) in {*own, "people"} for later in words[place + 1 : place + 2]
            )
            if is_adjective or (is_last and _QUALIFIES.search(" ".join(earlier))):
                self._qualifiers.add(text)
            is_for_rules = text in word_set("operations") or word.kind == "number"
            self.before_rules.append(min(cost, 0.4) if is_for_rules else self._of[text])

    def of(self, sentence: Sentence, code: str) -> float:
        blanks, left = code.count(f"'{BLANK}"), sentence.text.split()
        subjects = {part.subject for part in [*sentence.used, *sentence.left("IF")]}
        doubt = sentence.cost + sum(map(self._word, left))
        doubt += sum(
            _unused(part, sentence, subjects) for part in sentence.pieces_in(sentence.text)
        )
        labels = {column.label for column in sentence.table.columns}
        doubt += 1.5 * any("YEARLIKE" in p.tags and p.code in labels for p in sentence.used)
        doubt += LEFT_OUT * self._mixes_units(code)
        is_change = bool(sentence.left("CHANGE"))
        for token in sentence.passed_over:
            doubt += self._word(token) / (1 if is_change and self._word(token) > 3 else 3)
            doubt += sum(1.1 for part in sentence.pieces_in(token) if part.subject not in subjects)
        # A name that the table does not have may be the one for a blank.
        doubt -= 3 * min(blanks, len(self._unlinked_names.intersection(left)))
        if is_change:  # an unknown word may be what keeps it from losing data
            return 3 * doubt + LEFT_OUT * (blanks + sum(self._word(word) >= 1 for word in left))
        return doubt + LEFT_OUT * (not blanks and self._has_unmet_condition(left, code))

    def _mixes_units(self, code: str) -> bool:
        """As "over 4 kg" would, on a column `mass_g` or `depth_mm`."""
        said, linked = self._units, self._linked_units
        if not said:
            return False
        compared = _units_of(re.findall(r"\['([^']*)'\] [<>]", code))
        if compared and said.isdisjoint(compared):
            return True
        others = {measure for measure, _ in linked - said}
        return any(measure in others for measure, _ in said - linked)

    def _word(self, word: str) -> float:
        return self._of.get(word, LEFT_OUT * (word in word_set("operations")))

    def _has_unmet_condition(self, left: list[str], code: str) -> bool:
        """As in "the mean price for premium buyers", or "how many were late"."""
        unknown = [place for place, word in enumerate(left) if self._word(word) >= 1]
        if re.fullmatch(r"len\(\w+\)", code):
            return (
                any(not left[place - 1].startswith("#") for place in unknown[:1])
                or len(unknown) > 1
            )
        return any(left[place] in self._qualifiers for place in unknown)


def _units_in(words: Iterable[str]) -> set[tuple[str, str]]:
    """Each unit that is named, with what it measures."""
    said = set(map(singular, words))
    return {
        (measure, names)
        for measure, units in prompt_data("draft_words")["units"].items()
        for names in units
        if not said.isdisjoint(map(singular, names.split()))
    }


def _units_of(labels: Iterable[str]) -> set[tuple[str, str]]:
    return _units_in(part for label in labels for part in parts_of(label)[-1:])


def _unused(part: Piece, sentence: Sentence, subjects: set[str]) -> float:
    is_said_twice = any(
        part.code == other.code and part.tags <= other.tags for other in sentence.used
    )
    is_used = is_said_twice or part.code in subjects or not part.tags.isdisjoint(("ANSWER", "IF"))
    if "YEARLIKE" in part.tags:  # as in "the 1987 salary", of `sal87`
        in_label = re.compile(rf"(?<!\d)({part.code}|{part.code[2:]})\D*'\]$")
        is_used |= any(map(in_label.search, subjects))
    return (
        0 if is_used else 1 if part.tags & {"NAME", "ID"} else 3 if "CMP" in part.tags else LEFT_OUT
    )
