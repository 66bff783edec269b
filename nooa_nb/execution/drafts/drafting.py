"""Reads a task in each likely way, and keeps the draft that leaves least of it unexplained."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from nooa_nb.core.events import BLANK
from nooa_nb.core.log import Turn
from nooa_nb.execution.drafts.columns import MOST_COLUMNS, Table, table_of
from nooa_nb.execution.drafts.follow_ups import INSTEAD, standing_alone
from nooa_nb.execution.drafts.joins import with_joins
from nooa_nb.execution.drafts.links import Link, links_in, readings
from nooa_nb.execution.drafts.pieces import Piece, blank, label_of, piece, renamed, uses
from nooa_nb.execution.drafts.rules import Sentence, rewrite
from nooa_nb.execution.drafts.words import Word, parts_of, plainly, singular, word_set, words_in

MOST_DOUBT = 4.5
LONGEST_TASK = 400
_MOST_TABLES = 3
_LEFT_OUT = 5.0  # the cost of a number, a name or an operation that the draft does not use
# Brackets and closing sentences most often only say again what was asked.
ASIDES = (r" \([^()]*\)", r"(?<=\?) .*|(?<=\.) (Give|Use|Just|Count|Answer|Return) .*|, (so|meaning) .*")
_ASIDE = 2.5
_TIE = 0.01
_COLUMN = r"(?<=[\[(])'([^'\\…]*)'(?=[\])])"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday".split()
_MONTHS = """January February March April May June July August September October November
    December""".split()


@dataclass(frozen=True, order=True)
class Draft:
    doubt: float
    code: str
    rest: str = ""


def draft_for(task: str, frames: Mapping[str, Any], history: Sequence[Turn] = ()) -> str:
    """Nothing, unless the draft accounts for nearly all of the task."""
    try:
        best = best_draft(standing_alone(task, history), frames)
    except Exception:  # a table too odd to read: the model works from its description
        return ""
    return best.code if best and best.doubt <= MOST_DOUBT else ""


def best_draft(task: str, frames: Mapping[str, Any]) -> Draft | None:
    """Where columns fit equally well, the choice is left to the model."""
    drafts = sorted(set(drafts_of(task, frames)))
    if (not drafts or drafts[0].doubt > _ASIDE) and INSTEAD not in task:
        for shorter in {re.sub(aside, "", task) for aside in ASIDES} - {task}:
            drafts += [replace(d, doubt=d.doubt + _ASIDE) for d in drafts_of(shorter, frames)]
    if not (drafts := sorted(drafts)):
        return None
    best, choices = drafts[0], defaultdict(set)
    for other in (draft for draft in drafts if draft.doubt - best.doubt < _TIE):
        mine, theirs = (re.split(_COLUMN, draft.code) for draft in (best, other))
        swaps = {(a, b) for a, b in zip(mine[1::2], theirs[1::2], strict=False) if a != b}
        if mine[::2] == theirs[::2] and len(swaps) == 1:
            choices[min(swaps)[0]].update(*swaps)
    code = best.code
    for label, labels in choices.items():
        code = code.replace(repr(label), blank(sorted(labels)))
    is_rash = BLANK in code and ":CHANGE:" in best.rest
    return replace(best, code=code, doubt=best.doubt + _LEFT_OUT * is_rash)


def drafts_of(task: str, frames: Mapping[str, Any]) -> Iterator[Draft]:
    if len(task) > LONGEST_TASK:
        return
    task = plainly(task)
    words = words_in(task)
    frames = likeliest(frames, words)
    tables = [table_of(name, frame) for name, frame in frames.items()]
    tables = with_joins(frames, tables)
    links = [links_in(task, words, table) for table in tables]
    costs = _costs(words, [link for found in links for link in found], list(frames))
    for rank, (table, found) in enumerate(zip(tables, links, strict=True)):
        rough = [min(cost, 0.4) if _is_known(w) else cost for w, cost in zip(words, costs, strict=True)]
        named = {name for name in frames if name.lower().replace("_", " ") in task.lower().replace("_", " ")}
        surplus = 0.02 * rank + 0.8 * (len(table.names) - 1) + len(named - {*table.names})
        surplus -= 0.2 * (singular(table.names[0]) in task)
        for reading in readings(found, rough):
            sentence = _sentence(words, reading, table, list(frames))
            rewrite(sentence)
            if code := _code(sentence):
                doubt = _doubt(sentence, words, costs) + surplus
                yield Draft(round(doubt, 3), code, sentence.text)


def likeliest(frames: Mapping[str, Any], words: list[Word]) -> dict[str, Any]:
    """Of tables that are alike, the longest is more likely the data than a part of it."""
    said = {singular(word.text) for word in words}

    def fit(name: str) -> tuple[bool, int, int]:
        labels = " ".join(map(str, frames[name].columns[:MOST_COLUMNS]))
        parts = set(map(singular, parts_of(labels)))
        return singular(name.lower()) in said, len(said & parts), len(frames[name])

    return {name: frames[name] for name in sorted(frames, key=fit, reverse=True)[:_MOST_TABLES]}


def _is_known(word: Word) -> bool:
    return singular(word.text) in word_set("operations") or word.kind == "number"


def _costs(words: list[Word], links: list[Link], tables: list[str]) -> list[float]:
    """What it costs to leave each word out."""
    own = {singular(part) for name in tables for part in [name, *name.lower().split("_")]}
    costs = []
    for place, word in enumerate(words):
        text = singular(word.text)
        weight = max((link.weight for link in links if place in link.places), default=0)
        starts = place == 0 or words[place - 1].text == ";"
        if text in word_set("linking") or text in ",;" or text in own:
            cost = 0.0
        elif text in word_set("operations"):
            cost = _LEFT_OUT
        elif word.kind == "implied":
            cost = max(weight, 0.3)
        elif text in word_set("harmless"):
            cost = min(weight / 3, 1)
        else:
            cost = max(weight, 3 if word.typed[:1].isupper() and not starts else 1)
        is_varied = any(earlier.text == INSTEAD for earlier in words[:place])
        costs.append(_LEFT_OUT + 1 if is_varied and cost >= 1 else cost)
    return costs


def _sentence(words: list[Word], reading: tuple[Link, ...], table: Table, names: list[str]) -> Sentence:
    sentence = Sentence(table, cost=sum(link.doubt for link in reading))
    sentence.text = "joined ; " * (len(table.names) > 1)
    linked = {place: link for link in reading for place in link.places}
    for place, word in enumerate(words):
        if place in linked:
            is_first = place == linked[place].places[0]
            sentence.text += sentence.token(linked[place].piece) if is_first else ""
        elif word.typed in names and word.typed not in table.names:
            sentence.text += "othertable "
        elif word.typed not in names and (literal := _literal(word)):
            sentence.text += sentence.token(literal)
        else:
            sentence.text += f"{singular(word.text)} "
    return sentence


def _literal(word: Word) -> Piece | None:
    if word.kind == "number":
        is_year = re.fullmatch(r"(1[5-9]|20)\d\d", word.typed)
        code = word.text if "." in word.text else str(int(word.text))
        tags = "N LITERAL" + " YEARLIKE" * bool(is_year) + " ONE" * (code == "1")
        return piece(code, tags + " WHOLE" * code.isdigit(), text=code)
    if word.kind == "date":
        return piece(repr(word.text), "DAY")
    if (name := singular(word.text).title()) in _WEEKDAYS:
        return piece(repr(name), "DAYNAME")
    if name in _MONTHS and word.typed != "may":
        return piece(str(_MONTHS.index(name) + 1), "MONTHNAME")
    if word.kind in ("quoted", "new") or "_" in word.text:
        return piece(repr(word.typed), "TEXT LITERAL", text=repr(word.typed))
    return None


def _doubt(sentence: Sentence, words: list[Word], costs: list[float]) -> float:
    cost_of = {singular(word.text): cost for word, cost in zip(words, costs, strict=True)}
    doubt = sentence.cost
    for word in re.findall(r"(?<!\S)[^#\s]+", sentence.text):
        doubt += cost_of.get(word, _LEFT_OUT * (word in word_set("operations")))
    subjects = sentence.used | {part.subject for part in sentence.left() if "IF" in part.tags}
    for part in sentence.left():
        is_used = part.code in subjects or ("YEARLIKE" in part.tags and _is_in_a_label(part, subjects))
        if part.tags.isdisjoint(("ANSWER", "IF")) and not is_used:
            doubt += 1 if part.tags & {"NAME", "ID"} else 3 if "CMP" in part.tags else _LEFT_OUT
    for token in sentence.passed_over:
        if token[0] != "#":
            doubt += cost_of.get(token, 0) / 3
        elif sentence.pieces[int(token[1:].partition(":")[0])].code not in subjects:
            doubt += 1.1
    return doubt * (1.5 if ":CHANGE:" in sentence.text else 1)


def _is_in_a_label(year: Piece, subjects: set[str]) -> bool:
    return any(re.search(rf"(?<!\d)({year.code}|{year.code[2:]})\D*'\]$", one) for one in subjects)


def _code(sentence: Sentence) -> str:
    """The answer's code, on the rows that meet the conditions that are left."""
    left, table = sentence.left(), sentence.table
    answer = next((part for part in left if "ANSWER" in part.tags), None)
    conditions = [part for part in left if "IF" in part.tags]
    exact = [part.subject for part in conditions if " == " in part.code and part.subject]
    if answer is None or len(set(exact)) < len(exact):
        return ""
    if "CHANGE" in answer.tags:
        name = table.names[0]
        is_plain = len(table.names) == 1 and not conditions
        return renamed(answer.code, ROWS=name, TABLE=name) if is_plain else ""
    rows = f"TABLE[{' & '.join(renamed(c.code, ROWS='TABLE').join('()') for c in conditions)}]"
    rows = rows if conditions else "TABLE"
    if re.search(r"\.(diff|pct_change|rolling|dropna\(\)\.iloc)\b", answer.code) and (dates := table.only("DATE")):
        rows += f".sort_values({label_of(dates.code)})" * ("UNSORTED" in dates.tags)
    if "COMPLETE" in answer.tags or "skipgap " in sentence.text:
        gaps = [c for c in table.columns if "GAPS" in c.piece.tags and repr(c.label) in answer.code]
        rows += f".dropna(subset={[column.label for column in gaps]})" * bool(gaps)
    if rows != "TABLE" and uses(answer.code, "ROWS") > 1:
        code = f"_rows = {rows}\n{renamed(answer.code, ROWS='_rows')}"
    else:
        code = renamed(answer.code, ROWS=rows)
    if not table.code.isidentifier() and uses(code, "TABLE") > 1:
        return f"_table = {table.code}\n{renamed(code, TABLE='_table')}"
    return renamed(code, TABLE=table.code)
