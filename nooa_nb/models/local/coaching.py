"""What a small model needs to write code well: examples, a draft, and a fixed form of reply."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from nooa_nb.core.events import BLANK, Event, Feedback, Json, Reply, Task, ToolResult
from nooa_nb.core.protocols import CODE_TOOL, Request
from nooa_nb.models.local import grammars
from nooa_nb.models.local.actions import LastLineIsResult, Unexplained
from nooa_nb.prompts import prompt

_WANTS_WORDS = re.compile(
    r"(explain|why|tell me|what does|what do|hi|hello|thanks?)\b", re.IGNORECASE
)
_TABLE = re.compile(r"^(\w+): pandas DataFrame", re.MULTILINE)
_REFUSAL = prompt("refused_effect", action="\n", why="").partition("\n")[0]
_OPTIONS = (
    "inner outer left right coerce omit first last mean sum count size min max D W ME YE".split()
)


def coached(request: Request, only_copies: bool = False) -> Request:
    """A model that `only_copies` never mends a draft, and may spoil it, so it is not asked to."""
    last = request.events[-1]
    if [tool.name for tool in request.tools] != [CODE_TOOL]:
        if request.tools and isinstance(last, ToolResult):
            # A small model would otherwise echo the tool's result, tags and all.
            return replace(request, events=[*request.events, Feedback(prompt("answer_in_words"))])
        return request
    task = next((e for e in reversed(request.events) if isinstance(e, Task)), Task(""))
    on_table = _is_on_a_table(task)
    system, examples = _opening("local_table_examples" if on_table else "local_examples")
    events = [_with_draft(e) if isinstance(e, Task) else e for e in request.events]
    # The opening is the same for every agent, so it is read once. The agent's own text follows it.
    if own := request.system.replace(prompt("notebook"), "").replace(prompt("codeact"), "").strip():
        events.insert(0, Feedback(own))
    if on_table:
        events = list(_without_results(events))
    is_question = task.words.endswith("?")
    has_worked = isinstance(last, ToolResult) and (not last.failed or _REFUSAL in last.text)
    holds_to_draft = last is task and task.draft and only_copies and not own
    params: Json = {"fixed_messages": len(examples) + 1}
    wants_words = _WANTS_WORDS.match(task.prompt) and not task.draft
    if not request.needs_action and (has_worked or not on_table or wants_words):
        form = grammars.WORDS_OR_ACTION
    elif holds_to_draft:
        form = grammars.filling(task.draft)
    elif on_table and isinstance(last, Task) and is_question:
        form = _known_texts([*request.events, *events])
    else:
        form = grammars.SHORT_ACTION if on_table else grammars.ACTION
    params["regex"] = form
    if on_table and isinstance(last, Task) and (is_question or task.draft):
        params["not_regex"] = grammars.PREAMBLE
    if isinstance(last, ToolResult) and (offered := _offered(last)):
        params["known_reply"] = offered
    elif holds_to_draft and BLANK not in task.draft:
        params["known_reply"] = f"```python\n{task.draft}\n```"
    return replace(
        request,
        system=system,
        events=[*examples, *events],
        params=params | request.params,
        actions=LastLineIsResult() if on_table else Unexplained(),
    )


def _is_on_a_table(task: Task) -> bool:
    """A method's task must take or name the table, as its notebook may only happen to have one."""
    tables = _TABLE.findall(task.context)
    if not re.match(r"Task( \(\w+\))?: ", task.prompt):
        return bool(tables)
    words = re.findall(r"\w+", task.prompt)
    return any(name in words or f"Variables:\n{name}: " in task.context for name in tables)


def _offered(result: ToolResult) -> str:
    """The toolkit's own correction of a step that it did not run. The model would only copy it."""
    # The whole text must have our form, as a step's output and a table's cells can hold code too.
    form = "\n".join(
        [
            prompt("not_run", why="ANY"),
            prompt("doubt_suggestion", code="CODE"),
            prompt("doubt_settled_by", comment="ANY"),
        ]
    )
    pattern = re.escape(form).replace("ANY", ".*").replace("CODE", "((?s:(?!```).)+)")
    found = re.fullmatch(pattern, result.text) if result.failed else None
    return f"```python\n{found[1]}\n```" if found else ""


@cache
def _opening(name: str) -> tuple[str, list[Event]]:
    system, *texts = prompt(name).split("\n---\n")
    examples: list[Event] = []
    for task, code in zip(texts[::2], texts[1::2], strict=True):
        examples += [Task(task), Reply(code if "```" in code else f"```python\n{code}\n```")]
    return system, examples


def _with_draft(task: Task) -> Task:
    if not task.draft:
        return task
    draft = grammars.CHOICES.sub(repr(BLANK), task.draft)
    # The draft holds the conditions, so they are not said twice.
    context = task.context.partition(prompt("mentions", conditions=""))[0].strip()
    return replace(task, prompt=f"{task.prompt}\n{prompt('draft', code=draft)}", context=context)


def _known_texts(events: Sequence[Event]) -> str:
    """Code in which every quoted text is one that the model was shown, so no column is made up."""
    shown = "\n".join(e.context + e.prompt for e in events if isinstance(e, Task))
    task = next(event.words for event in reversed(events) if isinstance(event, Task))
    words = re.findall(r"\w+", task)
    texts = {
        *re.findall(grammars.QUOTED, re.sub(r"(?<=\w)'s\b", "", shown)),
        *map(repr, [*words, *_OPTIONS]),
    }
    return grammars.quoting_only(texts)


def _plain(task: Task) -> Task:
    """Shown a function, or a method's name, a small model sets about writing it."""
    asked = re.sub(r"^Task \(\w+\): ", "", task.prompt)
    asked = re.sub(r"Call return_result\(value\) with a value", "The result is", asked)
    context = re.sub(
        r"\n(\w+): (?:async def|def|class) .*",
        lambda line: line[0] if re.search(rf"\b{line[1]}\b", asked) else "",
        task.context,
    )
    return replace(task, prompt=asked, context=context)


def _without_results(events: list[Event]) -> Iterator[Event]:
    """The conversation in the form of the examples, where a task follows the last task's code."""
    for event in events:
        if isinstance(event, Task):
            yield _plain(event)
        elif not isinstance(event, ToolResult):
            yield event
        elif event.text != prompt("result_returned"):
            yield replace(event, text=re.sub(r"\n.*`# sure`.$", "", event.text))
