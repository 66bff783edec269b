"""One reading of a task, as the text that rules rewrite."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from nooa_nb.execution.drafts.columns import Table
from nooa_nb.execution.drafts.links import Link
from nooa_nb.execution.drafts.pieces import Piece, piece
from nooa_nb.execution.drafts.words import Word, singular

_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_MONTHS = """January February March April May June July August September October November
    December""".split()


@dataclass
class Sentence:
    """Words and pieces, each followed by a space. A piece stands as its number and its tags."""

    table: Table
    cost: float = 0
    text: str = ""
    pieces: list[Piece] = field(default_factory=list)
    used: list[Piece] = field(default_factory=list)  # in the code of other pieces
    passed_over: list[str] = field(default_factory=list)  # taken by rules, used or not

    def token(self, new: Piece) -> str:
        self.pieces.append(new)
        return f"#{len(self.pieces) - 1}:{':'.join(sorted(new.tags))}: "

    def pieces_in(self, text: str) -> list[Piece]:
        return [self.pieces[int(number)] for number in re.findall(r"#(\d+)", text)]

    def left(self, tag: str) -> list[Piece]:
        return [part for part in self.pieces_in(self.text) if tag in part.tags]


def sentence_of(
    words: list[Word], reading: tuple[Link, ...], table: Table, names: Collection[str]
) -> Sentence:
    """`names` are those of all the tables."""
    sentence = Sentence(table, sum(link.doubt for link in reading))
    tokens = ["joined ; "] if len(table.names) > 1 else []
    linked = {place: link for link in reading for place in link.places}
    for place, word in enumerate(words):
        if link := linked.get(place):
            tokens += [sentence.token(link.piece)] if place == link.places[0] else []
        elif word.typed in names and word.typed not in table.names:
            tokens.append("othertable ")
        elif word.typed not in names and (literal := _literal(word)):
            tokens.append(sentence.token(literal))
        else:
            tokens.append(f"{singular(word.text)} ")
    sentence.text = "".join(tokens)
    return sentence


def _literal(word: Word) -> Piece | None:
    if word.kind == "number":
        code = word.text if "." in word.text else str(int(word.text))
        is_year = re.fullmatch(r"(1[5-9]|20)\d\d", word.typed)
        traits = {"YEARLIKE": is_year, "ONE": code == "1", "WHOLE": code.isdigit()}
        return piece(code, " ".join(["N LITERAL", *filter(traits.get, traits)]), text=code)
    if word.kind == "date":
        return piece(repr(word.text), "DAY")
    if word.kind in ("quoted", "new") or "_" in word.text:
        return piece(
            repr(word.typed), "TEXT LITERAL" + " NEW" * (word.kind == "new"), text=repr(word.typed)
        )
    if (name := singular(word.text).title()) in _WEEKDAYS:
        return piece(repr(name), "DAYNAME")
    if name in _MONTHS and word.typed != "may":
        return piece(str(_MONTHS.index(name) + 1), "MONTHNAME")
    return None
