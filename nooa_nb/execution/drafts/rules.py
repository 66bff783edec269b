"""Applies the rules to a sentence, in order, until one makes its answer."""

import re
from dataclasses import replace

from nooa_nb.execution.drafts.follow_ups import INSTEAD
from nooa_nb.execution.drafts.notation import Rule, stages
from nooa_nb.execution.drafts.pieces import Piece, piece
from nooa_nb.execution.drafts.sentences import Sentence
from nooa_nb.execution.drafts.slots import Filling
from nooa_nb.execution.drafts.words import singular

_VARIED = frozenset(("END", "SUMMARY", "WANTED", "YEARLIKE", "MONTHNAME"))
_MOST_REPEATS = 8
_HERE = "@ "  # where the result of a rule goes
_TOKEN = re.compile(r"#(\d+)\S* ")


def rewrite(sentence: Sentence) -> None:
    for stage in stages():
        _vary(sentence)
        _mark_pair(sentence)
        for rule in stage:
            for _ in range(_MOST_REPEATS):
                if not _apply(rule, sentence):
                    break
                if "ANSWER" in rule.gives:
                    return


def _apply(rule: Rule, sentence: Sentence) -> bool:
    """The first clause's words give way to the result, and the other clauses' words go."""
    before = text = sentence.text
    groups: list[tuple[str, str]] = []
    for mark, pattern in rule.clauses:
        found = pattern.search(before if mark == "!" else text)
        if (mark == "" and not found) or (mark == "!" and found):
            return False
        if found:
            text = _cut(found, "" if _HERE in text else _HERE)
            groups += [(g.partition("_")[0], said) for g, said in found.groupdict().items() if said]
    result = "".join(f"{singular(word)} " for word in rule.gives.split())
    if rule.code:
        named = {
            name: piece(repr(said), "TEXT") if name == "WORD" else sentence.pieces[int(said)]
            for name, said in reversed(groups)
            if name.isupper()
        }
        filling = Filling(sentence, text, named)
        try:
            code = filling.filled(rule.code)
        except LookupError:
            return False
        text, result = filling.text, sentence.token(_made(rule, code, filling.used))
        sentence.cost += filling.cost
        sentence.used += filling.used
    sentence.text = text.replace(_HERE, result)
    sentence.passed_over += [
        token
        for token in set(before.split()) - set(sentence.text.split())
        if ("skipped", token) in groups or re.match(r"#.*:(COL|IF):", token)
    ]
    return sentence.text != before


def _cut(found: re.Match[str], mark: str) -> str:
    """The text without the match, but with its kept parts, and `mark` where the cut begins."""
    text, position = found.string, found.start()
    parts = [text[:position]]
    kept = sorted(found.span(name) for name in found.re.groupindex if name.startswith("kept"))
    for start, end in [*kept, (found.end(), len(text))]:
        if start >= position:
            if start > position or start == found.end():
                parts, mark = [*parts, mark], ""
            parts.append(text[start:end])
            position = end
    return "".join(parts)


def _made(rule: Rule, code: str, parts: list[Piece]) -> Piece:
    tags = frozenset(rule.gives.split())
    source = next((part for part in parts if part.subject), piece("", ""))
    if "SAME" in tags:
        return replace(source, code=code, tags=source.tags - {"UNPARSED", "REAL"} | tags - {"SAME"})
    if "KEY" in tags:
        tags |= source.tags & {"UNIQUE", "GROUP", "DATE"}
    return Piece(code, tags, code if "COL" in tags else source.subject)


def _vary(sentence: Sentence) -> None:
    """What a follow-up says takes the place of what was said before of the same kind."""

    def kind(token: re.Match[str]) -> object:
        part = sentence.pieces[int(token[1])]
        return part.subject if "IF" in part.tags else part.tags & _VARIED

    for new in _TOKEN.finditer(sentence.text.partition(f"{INSTEAD} ")[2]):
        before = sentence.text.partition(new[0])[0].rpartition(f"{INSTEAD} ")[0]
        old = [token[0] for token in _TOKEN.finditer(before) if kind(token) == kind(new)]
        if len(old) == 1 and kind(new):
            sentence.text = sentence.text.replace(new[0], "").replace(old[0], new[0])


def _mark_pair(sentence: Sentence) -> None:
    """Two conditions on one column are most often two groups to compare."""
    conditions = {part.code: part.subject for part in sentence.left("IF")}
    subjects = list(conditions.values())
    pair = [
        code for code, subject in conditions.items() if subject and subjects.count(subject) == 2
    ]
    marks = dict(zip(pair, ("FIRST", "SECOND"), strict=True)) if len(pair) == 2 else {}

    def marked(token: re.Match[str]) -> str:
        old = sentence.pieces[int(token[1])]
        if "IF" not in old.tags:
            return token[0]
        if conditions.pop(old.code, None) is None:  # said twice
            return ""
        tags = old.tags - {"FIRST", "SECOND"} | {marks.get(old.code, "IF")}
        return sentence.token(replace(old, tags=tags))

    sentence.text = _TOKEN.sub(marked, sentence.text)
