"""Where the words of a task stand in a table, spelled as the table spells them."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from nooa_nb.core.secrets import is_secret
from nooa_nb.execution.tables import column_labels, sample_of, texts_of

_MOST = 4
_MOST_CELLS = 40_000
_MOST_COLUMNS = 40
_LONGEST_TASK = 600
_LONGEST_VALUE = 60
_ENDING = r"(?:s|es|n|an|ns|ans)?"  # Europe is named by "European"
# Words that say what to compute, and so name no value, unless the table holds nothing else there.
_PLAIN_WORDS = frozenset(
    """a about above after all also an and any are as at average be before below besides between both
    by column columns count data did difference do does each first for from had has have highest how in
    is it its largest last least less list listed lowest many max maximum mean median min minimum more
    most much name next no none not number of on one only or other over per row rows same show smallest
    sum table than that the their there they this time times to top total under value values was were
    what when where which who with year years""".split()
)


def mentions(frames: Mapping[str, Any], task: str) -> list[str]:
    """Conditions that pick the rows which `task` speaks of, as pandas would write them."""
    if len(task) > _LONGEST_TASK:
        return []
    found = (
        condition for name, frame in frames.items() for condition in _conditions(name, frame, task)
    )
    return list(islice(found, _MOST))


def _conditions(name: str, frame: Any, as_typed: str) -> Iterator[str]:
    task, codes = as_typed.lower(), set(re.findall(r"\b[A-Z][A-Z\d]\b", as_typed))
    labels = column_labels(frame, _MOST_COLUMNS)
    sample = sample_of(frame, _MOST_CELLS // max(len(labels), 8))
    columns = {label: texts_of(sample, position) for position, label in enumerate(labels)}
    columns = {
        label: texts for label, texts in columns.items() if texts and not is_secret(label, texts[0])
    }
    own_words = set(re.findall(r"[^\W_]+", f"{name} {labels}".lower())) | _PLAIN_WORDS
    own_words |= {f"{word}s" for word in own_words} | {word.removesuffix("s") for word in own_words}

    whole = [
        (place.span(), label, text)
        for label, texts in columns.items()
        for text in texts
        if (core := text.lower().strip(' "')) in task
        and (text in codes or (core not in own_words and _is_name(core, label, task)))
        and (place := re.search(rf"(?<![\w.]){re.escape(core)}{_ENDING}(?!\w)", task))
    ]
    rest = re.sub(r"\b(which|what|many) \w+", lambda kind: "|" * len(kind[0]), task)  # asked for
    for (start, end), label, text in sorted(whole, key=lambda found: found[0]):
        if not any(a <= start and end <= b and b - a > end - start for (a, b), *_ in whole):
            rest = rest[:start] + "|" * (end - start) + rest[end:]
            yield f"{name}[{label!r}] == {text!r}"

    short = {label: texts for label, texts in columns.items() if len(texts[0]) <= _LONGEST_VALUE}
    kinds = dict(zip(labels, map(str, sample.dtypes.iloc[: len(labels)]), strict=True))
    pages = {label: "\n".join(texts) for label, texts in short.items()}
    lowered = {label: page.lower() for label, page in pages.items()}
    for phrase in _phrases(rest, own_words):
        for label, page in pages.items():
            if phrase in rest and phrase in lowered[label]:
                if part := re.search(rf"(?<!\w){re.escape(phrase)}(?!\w)", page, re.IGNORECASE):
                    rest = rest.replace(phrase, "|")
                    # Only the dtype `str` says False for a missing value by itself.
                    missing = "" if kinds[label] == "str" else ", na=False"
                    yield f"{name}[{label!r}].str.contains({part[0]!r}{missing})"


def _is_name(text: str, label: Any, task: str) -> bool:
    """A small number or a letter is as likely to be a limit or a word, unless it follows its column."""
    if len(text) > 2 and (
        not re.fullmatch(r"[\d.,\W]+", text) or re.fullmatch(r"[12]\d{3}\S*", text)
    ):
        return True
    return text != "" and f"{label} {text}".lower() in task


def _phrases(task: str, own_words: set[str]) -> list[str]:
    """Runs of up to three words that could be part of a value, the longest first."""
    words = list(re.finditer(r"[^\W_]+(?:-[^\W_]+)*", task))
    return [
        task[first.start() : last.end()]
        for length in (3, 2, 1)
        for first, last in zip(words, words[length - 1 :], strict=False)
        if first[0] not in own_words and last[0] not in own_words
        if last.end() - first.start() > 3
        and len(first[0]) > 1
        and re.fullmatch(r"[\w -]+", task[first.start() : last.end()])
    ]
