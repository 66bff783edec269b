"""The first stage of staying in the window: old results are cleared, or old events summarised."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Any, Literal, Self

from nooa_nb.core.errors import ConfigError, GenerationError
from nooa_nb.core.events import Answer, Event, Reply, Task, ToolResult
from nooa_nb.core.files import read_text
from nooa_nb.core.log import text_of
from nooa_nb.core.loop import carry_out
from nooa_nb.core.protocols import Model, Request
from nooa_nb.core.run import Run
from nooa_nb.core.text import keep_ends
from nooa_nb.core.user import notify
from nooa_nb.middleware.hooks import Middleware
from nooa_nb.middleware.window import StayInWindow, Window, fixed_tokens, tokens_in
from nooa_nb.models.names import get_llm_client
from nooa_nb.prompts import prompt

_KEPT_SUMMARIES = 64
_WORTH_CLEARING = 200


class ContextCompactionMiddleware(Middleware):
    """Past `threshold` of the window, condenses all but the last `keep_iterations` replies."""

    def __init__(
        self,
        max_context_tokens: int | None = None,
        auto_compact: bool = True,
        threshold: float = 0.75,
        compaction_strategy: Literal[
            "tool_result_compaction", "llm_summary"
        ] = "tool_result_compaction",
        keep_iterations: int = 3,
        summary_model: Any = None,
        summary_base_url: str | None = None,
        summary_api_key: str | None = None,
        compact_prompt_path: str | Path | None = None,
    ) -> None:
        if compaction_strategy not in ("tool_result_compaction", "llm_summary"):
            raise ConfigError("compaction_strategy is tool_result_compaction or llm_summary.")
        if not 0 < threshold <= 1 or keep_iterations < 1:
            raise ConfigError("Give a threshold above 0 and up to 1, and keep_iterations from 1.")
        self._tokens, self._threshold = max_context_tokens or sys.maxsize, threshold
        self._is_on, self._keep = auto_compact, keep_iterations
        self._summarises = compaction_strategy == "llm_summary"
        self._model: Model | None = summary_model or None
        if summary_model and isinstance(summary_model, str):
            given = {"api_base": summary_base_url, "api_key": summary_api_key}
            self._model = get_llm_client(summary_model, **{k: v for k, v in given.items() if v})
        path = compact_prompt_path
        self._instructions = read_text(Path(path)) if path else prompt("summarise")
        # By what they cover, so that none outlives an undo or reaches another conversation.
        self._summaries: dict[int, str] = {}

    async def condense(self, run: Run, request: Request, window: int) -> Request:
        if not self._is_on:
            return request
        room = self._limit(window) - fixed_tokens(request)
        if not self._summarises:
            return replace(request, events=self._cleared(request.events, room))
        events = request.events
        marks = list(accumulate(events, lambda mark, e: hash((mark, text_of(e))), initial=0))
        covered = max((n for n in range(len(events)) if marks[n] in self._summaries), default=0)
        seen = _after_summary(events, covered, self._summaries.get(marks[covered]))
        if sum(map(tokens_in, seen)) > room and (cut := self._cut(events)) > covered + 1:
            try:
                summary = await self._summary(run, seen[: len(seen) - (len(events) - cut)])
            except GenerationError as error:
                notify(f"No summary could be made, so the oldest steps may be left out. {error}")
            else:
                self._summaries = dict(list(self._summaries.items())[-_KEPT_SUMMARIES:])
                self._summaries[marks[cut]] = summary
                seen = _after_summary(events, cut, summary)
        return replace(request, events=seen)

    def _limit(self, window: int) -> int:
        return int(min(window, self._tokens) * self._threshold)

    def _cut(self, events: Sequence[Event]) -> int:
        """Where the events that stay whole begin."""
        replies = [place for place, event in enumerate(events) if isinstance(event, Reply)]
        return replies[-self._keep] if len(replies) >= self._keep else 0

    def _cleared(self, events: Sequence[Event], room: int) -> list[Event]:
        """Each cut depends only on what came before it, so requests keep their start for caches."""
        kept, replies, total, done = list(events), [], 0, 0
        for place, event in enumerate(events):
            total += tokens_in(event)
            replies += [place] if isinstance(event, Reply) else []
            if total > room and len(replies) >= self._keep:
                for old in range(done, done := replies[-self._keep]):
                    if isinstance(result := kept[old], ToolResult):
                        if result.media or len(result.text) > _WORTH_CLEARING:
                            kept[old] = replace(result, text=prompt("result_cleared"), media=())
                            total += tokens_in(kept[old]) - tokens_in(result)
        return kept

    async def _summary(self, run: Run, events: Sequence[Event]) -> str:
        model = self._model or run.model
        lines = [f"{type(e).__name__}: {text_of(e)}" for e in events if not isinstance(e, Answer)]
        text = keep_ends("\n\n".join(lines), 2 * model.context_window)
        # Costs are counted inside the window's stage, so the summary goes through those too.
        stage = next(n for n, one in enumerate(run.interceptors) if isinstance(one, StayInWindow))
        summarising = Run(
            name="summary",
            model=model,
            system=lambda: self._instructions,
            task=Task(text),
            interceptors=run.interceptors[stage + 1 :],
            quiet=True,
        )
        return str(await carry_out(summarising))


def _after_summary(events: Sequence[Event], covered: int, summary: str | None) -> list[Event]:
    """The task that was in hand at the cut stays, word for word."""
    if summary is None:
        return list(events)
    tasks = [event for event in events[: covered + 1] if isinstance(event, Task)]
    in_hand = [] if isinstance(events[covered], Task) else tasks[-1:]
    return [Task(prompt("summary_of_earlier", summary=summary)), *in_hand, *events[covered:]]


@dataclass(frozen=True)
class TokenBudgetConfig:
    max_tokens: int = 100_000
    preserve_recent: int = 10


class TokenBudgetSummarizer(ContextCompactionMiddleware):
    """Past `max_tokens`, a summary stands for all but the last `preserve_recent` events."""

    def __init__(self, config: TokenBudgetConfig | None = None, llm: Any = None) -> None:
        super().__init__(compaction_strategy="llm_summary", summary_model=llm)
        self.config = config or TokenBudgetConfig()

    @classmethod
    def install(cls, agent: Any, config: TokenBudgetConfig | None = None, llm: Any = None) -> Self:
        summarizer = cls(config, llm)
        agent._window = Window(history_tokens=sys.maxsize, condenser=summarizer)
        return summarizer

    def _limit(self, window: int) -> int:
        return min(self.config.max_tokens, super()._limit(window))

    def _cut(self, events: Sequence[Event]) -> int:
        cut = max(len(events) - max(self.config.preserve_recent, 1), 0)
        while cut and not isinstance(events[cut], Task | Reply):
            cut -= 1
        return cut
