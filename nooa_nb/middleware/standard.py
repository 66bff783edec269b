"""The middleware that comes with the toolkit, apart from compaction."""

import hashlib
import logging
from collections.abc import Callable
from pathlib import Path

from nooa_nb.core.saving import replace_file
from nooa_nb.core.secrets import mask
from nooa_nb.core.text import shorten
from nooa_nb.middleware.hooks import HookInput, HookResult, Middleware
from nooa_nb.middleware.messages import Message
from nooa_nb.middleware.prompt_values import environment_values, render
from nooa_nb.prompts import prompt
from nooa_nb.tools.outputs import as_text
from nooa_nb.tools.sandbox import sandbox

OUTPUTS_FOLDER = Path(".nooa_nb", "outputs")


class LongToolOutputMiddleware(Middleware):
    """The model gets both ends of a long output, and the name of a file with all of it."""

    def __init__(
        self,
        max_output_chars: int = 10_000,
        head_lines: int = 50,
        tail_lines: int = 30,
        head_chars: int = 5_000,
        tail_chars: int = 5_000,
        bypass_tool_names: list[str] | None = None,
    ) -> None:
        self._most, self._bypassed = max_output_chars, bypass_tool_names or []
        self._head, self._tail = (head_lines, head_chars), (tail_lines, tail_chars)

    def after_tool(self, hook_input: HookInput) -> HookResult:
        text = as_text(hook_input.llm_tool_output)
        if len(text) <= self._most or hook_input.tool_name in self._bypassed:
            return HookResult.no_changes()
        # Named by its content, so that the same output makes the same request for replay.
        data = (text := mask(text)).encode()
        name = OUTPUTS_FOLDER / f"{hashlib.sha256(data).hexdigest()[:12]}.txt"
        path = sandbox().resolve(name, writing=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, data)
        head = "".join(text[: self._head[1]].splitlines(True)[: self._head[0]])
        end = text[max(len(text) - self._tail[1], len(head)) :].splitlines(True)
        tail = "".join(end[max(len(end) - self._tail[0], 0) :])
        note = prompt("output_in_file", size=f"{len(text):,}", path=name.as_posix())
        return HookResult.with_modifications(llm_tool_output=f"{head}\n{note}\n{tail}")


class RuntimeEnvironmentMiddleware(Middleware):
    """Adds the working folder, the operating system and the shell to the system prompt."""

    def __init__(self, template: str | None = None) -> None:
        self._template = template

    def before_agent(self, hook_input: HookInput) -> HookResult:
        values = environment_values() | hook_input.agent_state.context
        template = self._template
        text = render(template, values) if template else prompt("runtime_environment", **values)
        return HookResult.with_modifications(
            messages=[*hook_input.messages, Message("system", text)]
        )


class LoggingMiddleware(Middleware):
    """Logs replies and tool results at INFO, and with `log_model_calls` each request too."""

    def __init__(
        self,
        model_logger: str | None = None,
        tool_logger: str | None = None,
        log_model_calls: bool = False,
    ) -> None:
        self._model_log = logging.getLogger(model_logger or "nooa_nb.model")
        self._tool_log = logging.getLogger(tool_logger or "nooa_nb.tool")
        self._logs_requests = log_model_calls

    def before_model(self, hook_input: HookInput) -> None:
        if self._logs_requests:
            last = hook_input.messages[-1].get_text_content()
            _log(self._model_log, hook_input, f"request {hook_input.current_iteration}", last)

    def after_model(self, hook_input: HookInput) -> None:
        called = [call.tool_name for call in hook_input.parsed_response.tool_calls]
        _log(self._model_log, hook_input, f"reply calling {called}", hook_input.original_response)

    def after_tool(self, hook_input: HookInput) -> None:
        call = f"{hook_input.tool_name}({shorten(as_text(hook_input.tool_input), 500)})"
        _log(self._tool_log, hook_input, call, as_text(hook_input.llm_tool_output))


def _log(logger: logging.Logger, given: HookInput, what: str, text: str) -> None:
    logger.info("%s: %s: %r", given.agent_state.agent_name, what, shorten(text, 500))


def create_logging_hook(logger_name: str | None = None) -> Callable[[HookInput], None]:
    """For `after_model_hooks`."""
    return LoggingMiddleware(model_logger=logger_name).after_model


def create_tool_logging_hook(logger_name: str | None = None) -> Callable[[HookInput], None]:
    """For `after_tool_hooks`."""
    return LoggingMiddleware(tool_logger=logger_name).after_tool
