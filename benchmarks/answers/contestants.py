"""The toolkits that answer, each on the default local model, greedy, with the same limit on steps."""

from dataclasses import dataclass
from typing import Any

from nooa_nb import Agent, GenerationError
from nooa_nb.agents.cells import Cell, cell_run
from nooa_nb.agents.runs import execute
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.events import BLANK, Reply, ToolResult
from nooa_nb.models.local.sender import local_sender
from nooa_nb.models.replies import ReplyParser

MAX_STEPS = 4


@dataclass
class Attempt:
    finished: bool
    answer: Any
    tokens: int
    log: list[str]


class Ours:
    """One conversation of `%%agent` cells."""

    def __init__(self, tables: dict[str, Any]) -> None:
        self.variables, self._agent = dict(tables), Agent(llm="local")

    def ask(self, question: str, steps: int = MAX_STEPS) -> Attempt:
        run = cell_run(self._agent, Cell(question, max_steps=steps), self.variables)
        try:
            finished, answer = True, run_blocking(execute(run))
        except GenerationError:
            finished, answer = False, None
        log = [
            "\n".join([event.text, *(c.arguments["code"] for c in getattr(event, "calls", ()))])
            for event in run.events
            if isinstance(event, Reply | ToolResult)
        ]
        return Attempt(finished, answer, run.usage.input_tokens + run.usage.output_tokens, log)


class DraftsAlone(Ours):
    """No answer where the model would have to be asked. Quick enough for the whole of tune.yaml."""

    def ask(self, question: str, steps: int = MAX_STEPS) -> Attempt:
        draft = cell_run(self._agent, Cell(question), self.variables).task.draft
        is_whole = draft and BLANK not in draft
        return super().ask(question, 1) if is_whole else Attempt(False, None, 0, [draft])


class Smolagents:
    """A CodeAgent with its own prompt, given the tables as variables and the usual imports."""

    def __init__(self, tables: dict[str, Any]) -> None:
        import smolagents

        replies = self._replies = []

        class Local(smolagents.Model):
            def generate(self, messages: Any, stop_sequences: Any = None, **_: Any) -> Any:
                said = self._prepare_completion_kwargs(messages)["messages"]
                parser = ReplyParser("local", None)
                body = {"messages": said, "stop": stop_sequences or []}
                run_blocking(local_sender("").send(body, parser.feed))
                replies.append(parser.finish())
                return smolagents.ChatMessage("assistant", replies[-1].text)

        class Limited(smolagents.CodeAgent):
            def provide_final_answer(self, task: str) -> Any:
                """It would ask the model once more, past the limit."""
                return smolagents.ChatMessage("assistant", "")

        self._tables = dict(tables)
        self._agent = Limited(
            tools=[],
            model=Local(flatten_messages_as_text=True),
            additional_authorized_imports=["pandas.*", "numpy.*", "scipy.*", "sklearn.*"],
            verbosity_level=-1,
        )

    @property
    def variables(self) -> dict[str, Any]:
        return dict(self._agent.python_executor.state)

    def ask(self, question: str, steps: int = MAX_STEPS) -> Attempt:
        self._replies.clear()
        result = self._agent.run(
            question,
            reset=False,
            max_steps=steps,
            additional_args=self._tables,
            return_full_result=True,
        )
        tokens = sum(r.usage.input_tokens + r.usage.output_tokens for r in self._replies)
        log = [reply.text for reply in self._replies]
        return Attempt(result.state == "success", result.output, tokens, log)


CONTESTANTS = {"nooa_nb": Ours, "drafts": DraftsAlone, "smolagents": Smolagents}
