"""Fills the slots in a rule's code: from its match, else from anywhere in the task."""

import re
from dataclasses import dataclass, field, replace

from nooa_nb.execution.drafts.pieces import FORMS, JOINERS, Piece, blank, piece
from nooa_nb.execution.drafts.sentences import Sentence

_SLOT = re.compile(r"\{([A-Z][^{}]*)\}")
_LEFT_TO_THE_MODEL = ("AMOUNT", "GROUP", "NAME", "YEAR", "FLAG", "GAPS")
_MOST_CHOICES = 80
_GUESS_COST = 1.0


@dataclass
class Filling:
    """`text` is what is left of the sentence. A slot that cannot be filled is a LookupError."""

    sentence: Sentence
    text: str
    named: dict[str, Piece]
    cost: float = 0
    used: list[Piece] = field(default_factory=list)

    def filled(self, code: str) -> str:
        return _SLOT.sub(lambda slot: self._fill(*slot[1].split()), code)

    def _fill(self, name: str, *how: str) -> str:
        if how == ("all",):
            codes = (FORMS["label"](p) if "COL" in p.tags else p.code for p in self._every(name))
            return ", ".join(dict.fromkeys(codes))
        if how == ("together",):
            return self._true_or_false(" & ".join(part.code for part in self._every(name)))
        found = self._piece(name)
        if how == ("surely",):
            return self._true_or_false(found.code)
        if len(how) == 1:
            return FORMS[how[0]](found)
        code = found.code
        for joiner, other in zip(how[::2], how[1::2], strict=True):
            code = JOINERS[joiner](code, self._piece(other).code)
        return code

    def _true_or_false(self, condition: str) -> str:
        """On a nullable column it can be neither, and that row would be lost or changed."""
        columns = (c.piece for c in self.sentence.table.columns if "NULLABLE" in c.piece.tags)
        return f"({condition})" + ".fillna(False)" * any(c.code in condition for c in columns)

    def _every(self, tag: str) -> list[Piece]:
        every = [self._take(tag, set())]
        while f":{tag}:" in self.text:
            every.append(self._take(tag, set()))
        self.used += every
        return every

    def _piece(self, slot: str) -> Piece:
        name, tag = slot.rstrip("?"), slot.rstrip("?0123456789")
        if name not in self.named:
            try:
                self.named[name] = self._take(tag, {part.code for part in self.named.values()})
            except LookupError:
                if slot == name:
                    raise
                self.named[name] = self._unnamed(tag)
        self.used.append(self.named[name])
        return self.named[name]

    def _take(self, tag: str, but: set[str]) -> Piece:
        pieces = self.sentence.pieces
        found = map(int, re.findall(rf"#(\d+)(?=\S*:{tag}:)", self.text))
        free = [number for number in found if pieces[number].code not in but]
        number = sorted(free, key=lambda n: "IMPLIED" in pieces[n].tags)[0]
        self.text = re.sub(rf"#{number}:\S* ", "", self.text)
        return pieces[number]

    def _unnamed(self, tag: str) -> Piece:
        table = self.sentence.table
        if (only := table.only(tag)) and only.code not in {part.code for part in self.used}:
            self.cost += _GUESS_COST if tag in ("AMOUNT", "GROUP", "POPULATION") else 0.2
            return replace(only, code=only.text) if tag == "DATE" else only
        if tag not in _LEFT_TO_THE_MODEL:
            raise LookupError(tag)
        self.cost += _GUESS_COST
        said = {part.subject for part in [*self.sentence.used, *self.used]}
        free = [
            c for c in table.columns if {tag, "REAL"} <= c.piece.tags and c.piece.code not in said
        ]
        yes = free[0].piece.text if tag == "FLAG" else ""
        labels = [column.label for column in free if not yes or column.piece.text == yes]
        code = f"ROWS[{blank(labels[:_MOST_CHOICES])}]"
        return piece(code, tag, code, yes)
