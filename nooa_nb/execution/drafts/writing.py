"""Writes out the answer of a rewritten sentence, on the rows that its conditions choose."""

import re

from nooa_nb.execution.drafts.pieces import Piece, label_of, renamed, uses
from nooa_nb.execution.drafts.sentences import Sentence

_NEEDS_ORDER = re.compile(r"\.(diff|pct_change|rolling|dropna\(\)\.iloc)\b")
_KEEPS_VALUES = re.compile(r"\.(rename|drop|dropna|drop_duplicates|to_datetime|to_numeric)\(")


def code_of(sentence: Sentence) -> str:
    """Nothing if there is no answer, or none that can be trusted."""
    answers, conditions = sentence.left("ANSWER"), sentence.left("IF")
    exact = [part.subject for part in conditions if " == " in part.code and part.subject]
    if not answers or len(set(exact)) < len(exact):
        return ""
    if "stats." in answers[0].code and any(f"groupby({one})" in answers[0].code for one in exact):
        return ""  # one group would be left to compare
    if "CHANGE" in answers[0].tags:
        return "" if conditions else _change(answers[0], sentence)
    asks_yes_or_no = re.match("(joined ; )?be ", sentence.text) and "stats." not in answers[0].code
    return "" if asks_yes_or_no else _question(answers[0], conditions, sentence)


def _change(answer: Piece, sentence: Sentence) -> str:
    name, *others = sentence.table.names
    is_on_odd_values = any("ODD" in part.tags for part in sentence.used)
    labels = {
        repr(column.label) for column in sentence.table.columns if "REAL" in column.piece.tags
    }
    # A new name that is taken would make two columns of that name, or overwrite one.
    is_taken = any(part.text in labels for part in sentence.used if "NEW" in part.tags)
    is_loose = any("LOOSE" in part.tags for part in sentence.used)
    if is_loose and re.search(r"drop\(columns|TABLE\[\[", answer.code):
        return ""
    if others or is_taken or (is_on_odd_values and not _KEEPS_VALUES.search(answer.code)):
        return ""
    return renamed(answer.code, ROWS=name, TABLE=name)


def _question(answer: Piece, conditions: list[Piece], sentence: Sentence) -> str:
    table, rows = sentence.table, "TABLE"
    if conditions:
        rows += f"[{renamed(' & '.join(part.code for part in conditions), ROWS='TABLE')}]"
    dates = table.only("DATE")
    if dates and "UNSORTED" in dates.tags and _NEEDS_ORDER.search(answer.code):
        if "ODD" in dates.tags:
            return ""
        rows += f".sort_values({label_of(dates.subject)})"
    if "COMPLETE" in answer.tags or "skipgap " in sentence.text:
        gaps = [c.label for c in table.columns if "GAPS" in c.piece.tags]
        if gaps := [label for label in gaps if repr(label) in answer.code]:
            rows += f".dropna(subset={gaps})"
    code = _named_once(answer.code, "ROWS", rows, "_rows")
    return _named_once(code, "TABLE", table.code, "_table")


def _named_once(code: str, placeholder: str, value: str, name: str) -> str:
    """The name is private, so that it is not taken for a table of the user's."""
    if value.isidentifier() or uses(code, placeholder) < 2:
        return renamed(code, **{placeholder: value})
    return f"{name} = {value}\n{renamed(code, **{placeholder: name})}"
