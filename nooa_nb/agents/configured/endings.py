"""How a configured run ends without an answer in words: a stop tool, a question or the limit."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from nooa_nb.agents.configured.config import AgentConfig
from nooa_nb.core.errors import StepLimitError, ValidationError
from nooa_nb.core.events import Reply, ToolCall, ToolResult
from nooa_nb.core.protocols import Interceptor
from nooa_nb.core.results import ResultType
from nooa_nb.core.run import Run
from nooa_nb.core.text import keep_ends, paragraphs
from nooa_nb.middleware.chain import Chain
from nooa_nb.tools import session
from nooa_nb.tools.outputs import FOR_USER, MAX_OUTPUT, Outcome, as_json, as_text, for_model
from nooa_nb.tools.tool import Tool

LIMIT_NOTE = "[Note: Maximum iteration limit reached]"


class Ending(Interceptor):
    """It goes inside the middleware, so that `after_agent` sees the limit's ending too."""

    def __init__(self, config: AgentConfig, result: ResultType, chain: Chain) -> None:
        self.config, self.result, self.chain = config, result, chain
        self.conclude = result.from_text if result.takes_text else result.from_json

    def after_call(self, run: Run, call: ToolCall, done: Outcome) -> ToolResult:
        tool = run.tools.get(done.name)
        if done.failed or run.finished or not isinstance(tool, Tool):
            return done.plain()
        if (text := self._last_word(tool, call, done)) is not None:
            try:
                run.finish(self.conclude(text), keep_ends(text, MAX_OUTPUT))
            except ValidationError as error:
                return replace(done.plain(), text=str(error), failed=True)
            self.chain.stop_reason = "stop_tool_triggered"
        return done.plain()

    def _last_word(self, tool: Tool, call: ToolCall, done: Outcome) -> str | None:
        """The run's answer, if this call ends it."""
        if tool.implementation is session.ask_user and self.result.takes_text:
            return as_text(for_model(done.output))
        if done.name not in self.config.stop_tools:
            return None
        given, is_built_in = (
            call.arguments.get("result", ""),
            tool.implementation is session.complete_task,
        )
        if is_built_in and isinstance(given, str):
            return as_text(for_model(done.output))  # as hooks have left it
        if is_built_in or done.name == "complete_task":
            return as_text(given)
        kept = {key: value for key, value in done.output.items() if key != FOR_USER}
        return as_json(kept["result"] if kept.keys() == {"result"} else kept)

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        try:
            await proceed()
        except StepLimitError:
            if not self.result.takes_text:
                raise
            said = [e.text for e in run.events if isinstance(e, Reply) and e.text.strip()]
            run.finish(text := paragraphs(*said[-1:], LIMIT_NOTE), text)
            self.chain.stop_reason = "max_iterations_reached"
