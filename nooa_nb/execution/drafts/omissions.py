"""Sends back code that leaves out part of its task. A small model's is then nearly always wrong."""

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from typing import Any

from nooa_nb.core.events import ToolCall, ToolResult
from nooa_nb.core.protocols import Interceptor
from nooa_nb.core.run import Run
from nooa_nb.execution.drafts.columns import table_of
from nooa_nb.execution.drafts.drafting import LONGEST_TASK, likeliest, links_in
from nooa_nb.execution.drafts.pieces import label_of
from nooa_nb.execution.drafts.words import plainly, singular, word_set, words_in
from nooa_nb.prompts import prompt, prompt_data

_SURE = 0.25  # the most doubt that a link may have


class HeedTheTask(Interceptor):
    def __init__(self, task: str, frames: Mapping[str, Any]) -> None:
        self._needs = dict(needs_of(task, frames)) if len(task) <= LONGEST_TASK else {}

    async def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        code = str(call.arguments.get("code"))
        if not (
            missing := [said for said, form in self._needs.items() if not re.search(form, code)]
        ):
            result = await proceed(call)
            self._needs = self._needs if result.failed else {}
            return result
        problem = prompt("doubt_leaves_out", words=", ".join(map(repr, missing)))
        result = ToolResult(call.id, call.name, prompt("not_run", why=problem), failed=True)
        run.count_retry(problem, result)
        return result


def needs_of(task: str, frames: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Words of the task, each with the pattern of code that heeds them."""
    task = plainly(re.sub("|".join(prompt_data("draft_words")["asides"]), "", task))
    words, heeded = words_in(task), dict[int, list[str]]()
    sure: set[int] = set()
    for name, frame in likeliest(frames, words).items():
        for link in links_in(task, words, table_of(name, frame)):
            tags = link.piece.tags
            if "REAL" in tags or "VALUE" in tags:
                written = link.piece.text if "VALUE" in tags else label_of(link.piece.code)
                for place in link.places:
                    heeded.setdefault(place, []).append(re.escape(written[1:-1]))
            is_operand = "VALUE" in tags or {"REAL", "AMOUNT"} <= tags
            if is_operand and link.doubt <= _SURE and tags.isdisjoint(("ROWNOUN", "IMPLIED")):
                sure.update(link.places)
    plain = word_set("linking") | word_set("operations") | word_set("harmless")
    plain |= {singular(name.lower()) for name in frames}
    for place, word in enumerate(words):
        own = re.escape(word.text.lstrip("-"))
        is_amount = word.kind == "number" and word.typed[-1].isdigit() and abs(float(word.text)) > 2
        if is_amount:
            forms = [own[-2:].rstrip("0") or own[0], *heeded.get(place, [])]
            yield word.typed, "|".join(forms)
        elif place in sure and singular(word.text) not in plain:
            yield word.typed, f"(?i){'|'.join([own, *heeded[place]])}"
    for asking, form in prompt_data("draft_words")["calls_for"].items():
        found = re.search(rf"(?i)(?<!\w)({asking})\b", task)
        if found and not any(found.start() <= words[p].start < found.end() for p in heeded):
            yield found[0], form
