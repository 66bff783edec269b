"""Rewrites a task by the rules in prompts/draft_rules.yaml, which explains their notation."""

import re
from dataclasses import dataclass, field, replace
from functools import cache

from nooa_nb.execution.drafts.columns import Table
from nooa_nb.execution.drafts.follow_ups import INSTEAD
from nooa_nb.execution.drafts.pieces import FORMS, JOINERS, Piece, blank, piece
from nooa_nb.execution.drafts.words import singular
from nooa_nb.prompts import prompt_data

_NOTATION = re.compile(r"<\w+>|[A-Z]+\d?(?:[&!][A-Z]+)*|[a-z\d*]+|\.\.\.|\(\?<?[=!]|\{\d,\d\}|\S")
_SLOT = re.compile(r"\{([A-Z][^{}]*)\}")
_VARIED = frozenset(("END", "SUMMARY", "WANTED", "YEARLIKE", "MONTHNAME"))
_MOST_CHOICES = 80
_GUESS_COST = 1.0  # of a column that the model must choose


@dataclass
class Sentence:
    """Words and pieces, each followed by a space. A piece stands as its number and its tags."""

    table: Table
    text: str = ""
    pieces: list[Piece] = field(default_factory=list)
    cost: float = 0
    used: set[str] = field(default_factory=set)
    passed_over: list[str] = field(default_factory=list)  # what rules took, used or not

    def token(self, new: Piece) -> str:
        self.pieces.append(new)
        return f"#{len(self.pieces) - 1}:{':'.join(sorted(new.tags))}: "

    def left(self) -> list[Piece]:
        return [self.pieces[int(number)] for number in re.findall(r"#(\d+)", self.text)]


@dataclass(frozen=True)
class Rule:
    """With no `code`, `gives` is the words that take the place of what was matched."""

    clauses: list[tuple[str, re.Pattern[str]]]
    gives: str
    code: str


def rewrite(sentence: Sentence) -> None:
    for stage in _stages():
        _vary(sentence)
        _mark_pairs(sentence)
        for rule in stage:
            for _ in range(8):
                if not _apply(rule, sentence):
                    break
                if "ANSWER" in rule.gives:
                    return


@cache
def _stages() -> list[list[Rule]]:
    return [[_rule(*rule) for rule in stage] for stage in prompt_data("draft_rules").values()]


def _rule(clauses: str, gives: str = "", code: str = "") -> Rule:
    marked = (re.findall(r"^([!?]?)(.*)", part.strip())[0] for part in clauses.split("&&"))
    return Rule([(mark, _compiled(pattern)) for mark, pattern in marked], gives, code)


def _compiled(pattern: str) -> re.Pattern[str]:
    written = []
    for n, part in enumerate(_NOTATION.findall(_expanded(pattern))):
        if part[0].isupper():
            name, *conditions = re.findall(r"[&!]?[A-Z]+\d?", part)
            tags = [f"&{name.rstrip('0123456789')}", *conditions]
            tests = "".join(rf"(?{'=' if t[0] == '&' else '!'}\S*:{t[1:]}:)" for t in tags)
            token = rf"(?!the |of )(?P<{name}_{n}>[^#\s;,]+) " if name == "WORD" else ""
            written.append(f"(?:{token})" if token else rf"(?:#{tests}(?P<{name}_{n}>\d+)\S* )")
        elif part[0].isalnum() or part[0] in "*,;":
            word = part.replace("*", "[a-z]*") if "*" in part else singular(part)
            written.append(f"(?:{word} )")
        else:
            kept = f"(?P<kept_{n}>"
            forms = {"[": kept, "]": ")", "_": rf"(?:(?P<skipped_{n}>[^#\s;,]+) )", "...": rf"{kept}(?:[^\s;]+ )*?)"}
            written.append((forms | {"$": r"(?=; |$)"}).get(part, part))
    return re.compile(rf"(?<!\S)(?:{''.join(written)})")


def _expanded(pattern: str) -> str:
    phrases = prompt_data("draft_words")["phrases"]
    return re.sub(r"<(\w+)>", lambda name: f"({_expanded(phrases[name[1]])})", pattern)


def _apply(rule: Rule, sentence: Sentence) -> bool:
    """The first clause's words give way to the result, and the other clauses' words go."""
    text, named, skipped = sentence.text, {}, set()
    for mark, pattern in rule.clauses:
        found = pattern.search(text)
        if (mark == "" and not found) or (mark == "!" and found):
            return False
        if found:
            text = _cut(found, "" if "@ " in text else "@ ")
            for group, said in found.groupdict().items():
                name = group.partition("_")[0]
                if said and name == "WORD":
                    named[name] = piece(repr(said), "TEXT", text=repr(said))
                elif said and name == "skipped":
                    skipped.add(said)
                elif said and name.isupper():
                    named.setdefault(name, sentence.pieces[int(said)])
    result = "".join(f"{singular(word)} " for word in rule.gives.split())
    if rule.code:
        filling = _Filling(sentence, text, named)
        try:
            code = _SLOT.sub(lambda slot: filling.fill(slot[1]), rule.code)
        except LookupError:
            return False
        text, sentence.cost = filling.text, sentence.cost + filling.cost
        sentence.used |= {code for part in filling.used for code in (part.subject, part.code)}
        result = sentence.token(_made(rule, code, filling.used))
    before, sentence.text = sentence.text, text.replace("@ ", result)
    gone = set(before.split()) - set(sentence.text.split())
    sentence.passed_over += [
        token for token in gone if token in skipped or re.match(r"#.*:(COL|IF):", token)
    ]
    return sentence.text != before


def _cut(found: re.Match[str], mark: str) -> str:
    text, kept, position = found.string, [], found.start()
    spans = sorted(found.span(name) for name in found.re.groupindex if name.startswith("kept"))
    for start, end in [*spans, (found.end(), len(text))]:
        if start >= position:
            if mark and (start > position or end == len(text) == found.end() or start == found.end()):
                kept, mark = [*kept, mark], ""
            kept.append(text[start:end])
            position = end
    return text[: found.start()] + "".join(kept)


def _made(rule: Rule, code: str, parts: list[Piece]) -> Piece:
    tags = frozenset(rule.gives.replace("DERIVED", "COL NUM AMOUNT ORDERED").split())
    source = next((part for part in parts if part.subject), Piece("", frozenset()))
    if "SAME" in tags:
        return replace(source, code=code, tags=source.tags - {"UNPARSED", "REAL"} | tags - {"SAME"})
    subject = code if "COL" in tags else source.subject
    tags |= source.tags & {"UNIQUE", "GROUP", "DATE"} if "KEY" in tags else set()
    return Piece(code, tags, subject)


@dataclass
class _Filling:
    """Fills the slots of one rule's code: from its match, else from anywhere in the task."""

    sentence: Sentence
    text: str
    named: dict[str, Piece]
    cost: float = 0
    used: list[Piece] = field(default_factory=list)

    def fill(self, slot: str) -> str:
        name, *how = slot.split()
        if how in (["all"], ["together"]):
            every = [self._take(name, set())]
            while f":{name}:" in self.text:
                every.append(self._take(name, set()))
            self.used += every
            codes = (FORMS["label"](part) if "COL" in part.tags else part.code for part in every)
            return (", " if how == ["all"] else " & ").join(dict.fromkeys(codes))
        found = self._piece(name)
        code = FORMS[how.pop()](found) if len(how) == 1 else found.code
        for joiner, other in zip(how[::2], how[1::2], strict=True):
            code = JOINERS[joiner](code, self._piece(other).code)
        return code

    def _piece(self, slot: str) -> Piece:
        name = slot.rstrip("?")
        if name not in self.named:
            tag = name.rstrip("0123456789")
            try:
                self.named[name] = self._take(tag, {part.code for part in self.named.values()})
            except LookupError:
                if slot == name:
                    raise
                self.named[name] = self._unnamed(tag)
        self.used.append(self.named[name])
        return self.named[name]

    def _take(self, tag: str, taken: set[str]) -> Piece:
        found = re.findall(rf"#(\d+)(?=\S*:{tag}:)", self.text)
        found = [n for n in found if self.sentence.pieces[int(n)].code not in taken]
        number = min(found, key=lambda n: "IMPLIED" in self.sentence.pieces[int(n)].tags, default=None)
        if number is None:
            raise LookupError(tag)
        self.text = re.sub(rf"#{number}:\S* ", "", self.text)
        return self.sentence.pieces[int(number)]

    def _unnamed(self, tag: str) -> Piece:
        if (only := self.sentence.table.only(tag)) and only.code not in {p.code for p in self.used}:
            self.cost += 0.2
            is_text = "UNPARSED" in only.tags
            return replace(only, code=f"pd.to_datetime({only.code})") if is_text else only
        if tag not in ("AMOUNT", "GROUP", "NAME", "YEAR", "FLAG", "GAPS"):
            raise LookupError(tag)
        self.cost += _GUESS_COST
        said = self.sentence.used | {part.subject for part in self.used}
        columns = [
            column
            for column in self.sentence.table.columns
            if {tag, "REAL"} <= column.piece.tags and column.piece.code not in said
        ]
        yes = columns[0].piece.text if tag == "FLAG" else ""
        labels = [column.label for column in columns if not yes or column.piece.text == yes]
        code = f"ROWS[{blank(labels[:_MOST_CHOICES])}]"
        return piece(code, tag, code, yes)


def _vary(sentence: Sentence) -> None:
    """What a follow-up says takes the place of what was said before of the same kind."""

    def kind(number: str) -> object:
        part = sentence.pieces[int(number)]
        return ("IF", part.subject) if "IF" in part.tags else part.tags & _VARIED or None

    for new in re.finditer(r"#(\d+)\S* ", sentence.text.partition(f"{INSTEAD} ")[2]):
        before = sentence.text.partition(new[0])[0].rpartition(f"{INSTEAD} ")[0]
        old = [o[0] for o in re.finditer(r"#(\d+)\S* ", before) if kind(o[1]) == kind(new[1])]
        if len(old) == 1 and kind(new[1]):
            sentence.text = sentence.text.replace(new[0], "").replace(old[0], new[0])


def _mark_pairs(sentence: Sentence) -> None:
    """Two conditions on one column are most often two groups to compare."""
    conditions = {part.code: part for part in sentence.left() if "IF" in part.tags}
    subjects = [part.subject for part in conditions.values()]
    pair = [c.code for c in conditions.values() if c.subject and subjects.count(c.subject) == 2]
    marks = dict(zip(pair, ("FIRST", "SECOND"), strict=False)) if len(pair) == 2 else {}

    def marked(token: re.Match[str]) -> str:
        old = sentence.pieces[int(token[1])]
        if conditions.pop(old.code, None) is None:  # said twice
            return ""
        tags = old.tags - {"FIRST", "SECOND"} | {marks.get(old.code, "IF")}
        return sentence.token(replace(old, tags=tags))

    sentence.text = re.sub(r"#(\d+)(?=\S*:IF:)\S* ", marked, sentence.text)
