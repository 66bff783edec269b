"""Frozen records of what happened. Prompts, displays, traces and costs are views of them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from nooa_nb.core.media import Media
from nooa_nb.core.secrets import mask, mask_data

Json: TypeAlias = dict[str, Any]
BLANK = "…"


@dataclass(frozen=True, slots=True)
class Usage:
    """Tokens and money. `cost` is in US dollars, and None when the price is unknown."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cost: float | None = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
            None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


@dataclass(frozen=True, slots=True)
class ToolCall:
    """An action that a reply asks for. With a `problem`, it is answered and never run."""

    id: str
    name: str
    arguments: Json
    problem: str = ""


@dataclass(frozen=True, slots=True)
class Task:
    """What the user asks. `context` goes before it: the variables as they stood then.

    `draft` is code for a local model to follow. A text in it that starts with BLANK is left to
    the model, and holds the choices, each after a BLANK.
    """

    prompt: str
    context: str = ""
    media: tuple[Media, ...] = ()
    draft: str = ""

    @property
    def words(self) -> str:
        """The prompt without the method's name and the type of result that is wanted."""
        added = r"^Task \(\w+\): |\n+Call return_result.*"
        return re.sub(added, "", self.prompt, flags=re.DOTALL).strip()


@dataclass(frozen=True, slots=True)
class Reply:
    """One reply of a model. `provider_fields` are signed parts that must be sent back as is."""

    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    usage: Usage = Usage()
    model: str = ""
    cut_short: bool = False
    reasoning: str = ""
    logprobs: tuple[Json, ...] = ()
    provider_fields: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class ToolResult:
    """The outcome of one call: `text` and `media` for the model, and MIME bundles for the user.

    `shown` is the text that goes with the bundles, where `text` would repeat them.
    """

    call_id: str
    name: str
    text: str
    failed: bool = False
    displays: tuple[Mapping[str, Any], ...] = ()
    shown: str | None = None
    media: tuple[Media, ...] = ()


@dataclass(frozen=True, slots=True)
class Feedback:
    """The toolkit's word to the model, such as why a reply was not accepted."""

    text: str


@dataclass(frozen=True, slots=True)
class Answer:
    """The end of a run, with a bounded description of its result."""

    text: str


Event: TypeAlias = Task | Reply | ToolResult | Feedback | Answer


def masked(event: Event) -> Event:
    match event:
        case Task(prompt, context, media, draft):
            return Task(mask(prompt), mask(context), media, mask(draft))
        case Reply():
            calls = tuple(
                ToolCall(call.id, call.name, mask_data(call.arguments), call.problem)
                for call in event.calls
            )
            text, reasoning = mask(event.text), mask(event.reasoning)
            return replace(event, text=text, calls=calls, reasoning=reasoning)
        case ToolResult():
            displays, shown = tuple(mask_data(event.displays)), mask_data(event.shown)
            return replace(event, text=mask(event.text), displays=displays, shown=shown)
        case Feedback() | Answer():
            return replace(event, text=mask(event.text))


@dataclass(frozen=True, slots=True)
class TextDelta:
    """The next piece of a reply that is still arriving."""

    text: str


@dataclass(frozen=True, slots=True)
class CallDelta:
    """A tool call that is still arriving, with its JSON arguments so far."""

    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class OutputDelta:
    """The next piece that a running tool printed."""

    text: str


@dataclass(frozen=True, slots=True)
class Notice:
    """A status for the user, such as a wait. A reply that was arriving starts anew."""

    text: str


# Listeners get these as they happen; the log never holds them.
Progress: TypeAlias = TextDelta | CallDelta | OutputDelta | Notice
