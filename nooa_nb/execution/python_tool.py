"""The `execute_python` tool: runs one step of generated code on the caller's thread."""

import asyncio
import inspect
from dataclasses import replace
from types import CodeType
from typing import Any

from nooa_nb.core.attachments import kinds_taken
from nooa_nb.core.errors import ValidationError
from nooa_nb.core.events import OutputDelta, ToolCall, ToolResult
from nooa_nb.core.media import Media, is_figure
from nooa_nb.core.protocols import CODE_TOOL, Model, ToolSpec
from nooa_nb.core.results import ResultType
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import learn_environment_secrets, learn_secrets
from nooa_nb.core.text import BoundedText
from nooa_nb.execution.approval import approval_policy, require
from nooa_nb.execution.compiling import compile_step
from nooa_nb.execution.deadline import deadline
from nooa_nb.execution.describe import describe
from nooa_nb.execution.displays import (
    collect_display,
    collect_figures,
    media_of,
    rich_bundle,
)
from nooa_nb.execution.doubted_code import doubt_about
from nooa_nb.execution.doubted_results import doubt_about_result
from nooa_nb.execution.driving import drive, driving_new_tasks
from nooa_nb.execution.guard import install_guard
from nooa_nb.execution.helpers import MAX_SHOWN
from nooa_nb.execution.patches import stand_ins
from nooa_nb.execution.scopes import Scope
from nooa_nb.execution.step import OUTPUT_LIMIT, Effects, Step, StepEnded, trusted
from nooa_nb.execution.tracebacks import short_traceback
from nooa_nb.execution.values import (
    as_output,
    base_container,
    brief,
    is_record,
    is_scalar,
    library_of,
)
from nooa_nb.prompts import prompt

STEP_SECONDS = 600.0
PYTHON_SPEC = ToolSpec(
    CODE_TOOL,
    prompt("execute_python"),
    {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]},
)


class PythonTool:
    """One for each run. `effects` and `imports` tell what its steps did besides their own code."""

    spec = PYTHON_SPEC
    parallel = False

    def __init__(
        self,
        scope: Scope,
        result: ResultType,
        seconds: float = STEP_SECONDS,
        doubts_results: bool = False,
    ) -> None:
        self._doubts_results = doubts_results
        self.scope = scope
        self.result = result
        self.seconds = seconds
        self.effects = Effects()
        self.imports: list[str] = []
        self._last_code: str | None = None

    async def execute(self, call: ToolCall, run: Run) -> ToolResult:
        if not isinstance(code := call.arguments.get("code"), str):
            return ToolResult(call.id, call.name, prompt("code_missing"), failed=True)
        if code.strip() == self._last_code:  # running it again could apply a change twice
            result = ToolResult(call.id, call.name, prompt("repeated_step"), failed=True)
            run.count_retry("it wrote the same code again and again.", result)
            return result
        self._last_code = code.strip()
        rejections: list[str] = []

        def accept(value: Any) -> None:
            try:
                if self._doubts_results and (
                    doubt := doubt_about_result(value, code, run.task.prompt)
                ):
                    raise ValidationError(doubt)
                value = self.result.validate(value)
            except ValidationError as error:
                rejections.append(str(error))
                raise
            run.finish(value, describe_result(value))

        on_output = (lambda text: run.announce(OutputDelta(text))) if run.stream else None
        step = Step(self.seconds, self.effects, accept, on_output)
        try:
            error = await self._run(step, code, run)
        except asyncio.CancelledError:  # what it printed until Stop is kept
            run.record(replace(_result(call, step, prompt("interrupted"), run), media=()))
            raise
        result = _result(call, step, error, run)
        for bundle in step.displays:
            if step.parent and media_of(bundle):  # a sub-agent's plot reaches the user too
                collect_display(step.parent, dict(bundle))
        if rejections and not run.finished:
            run.count_retry(rejections[-1], result)
        if not error and self.result.takes_text:
            run.needs_action = False
        return result

    async def _run(self, step: Step, code: str, run: Run) -> str:
        """Run the step, and return its error as text, if it had one."""
        if doubt := doubt_about(code, self.scope, run.task.prompt):
            return doubt
        install_guard()
        task = asyncio.current_task()
        assert task
        await asyncio.sleep(0)  # a Stop that came just now is delivered before any code runs
        try:
            with step.running(), stand_ins(), driving_new_tasks():
                try:
                    async with deadline(step):
                        await drive(step, self._evaluate(step, code))
                finally:
                    with trusted():
                        _collect_figures_or_say_why(step)
        except BaseException as error:
            for spawned in tuple(step.tasks):
                spawned.cancel()
            if isinstance(error, StepEnded) and error.step is step:
                return "" if run.finished else prompt("step_timeout", seconds=f"{self.seconds:g}")
            if step.stopped or task.cancelling():
                # One turn of the loop, so that the kernel's own cancel reaches the cell first.
                await asyncio.sleep(0)
                raise asyncio.CancelledError from None
            if isinstance(error, StepEnded | GeneratorExit):
                raise
            self._learn_secrets()
            return short_traceback(error, self.scope.variables())
        finally:
            self._learn_secrets()
        return ""

    async def _evaluate(self, step: Step, code: str) -> None:
        if approval_policy().mode == "every":
            require(step, "step", f"run this code:\n{code}\n")
        compiled = compile_step(code, self.scope, self.scope.shadowed())
        for line in compiled.imports:
            exec(line, self.scope.names)
            self.imports.append(line)
        with self.scope.entered(compiled.declared_global):
            await self._eval(compiled.body)
            if compiled.last:
                _show_last(step, await self._eval(compiled.last))

    async def _eval(self, code: CodeType) -> Any:
        value = eval(code, self.scope.names)
        return await value if code.co_flags & inspect.CO_COROUTINE else value

    def _learn_secrets(self) -> None:
        learn_environment_secrets()
        learn_secrets(self.scope.names)


def describe_result(value: Any) -> str:
    if isinstance(value, str):
        return value[:20_000]
    if isinstance(value, Media):
        return repr(value)
    simple = is_scalar(value) or base_container(value) or is_record(value)
    return brief(value, 2000) if simple else describe(value, 1000, samples=False)


def _show_last(step: Step, value: Any) -> None:
    if inspect.iscoroutine(value):
        value.close()
        step.note(prompt("not_awaited"))
    elif value is not None and not _is_plot_part(value):
        if bundle := rich_bundle(value):
            collect_display(step, bundle)
        else:
            step.write(("\n" if step.output.ends_mid_line else "") + as_output(value))


def _is_plot_part(value: Any) -> bool:
    first = value[0] if type(value) is list and value else value
    return library_of(first) == "matplotlib" and not is_figure(first)


def _collect_figures_or_say_why(step: Step) -> None:
    try:
        collect_figures(step)
    except Exception as error:
        step.note(f"A figure could not be drawn: {type(error).__name__}: {error}")


def _result(call: ToolCall, step: Step, error: str, run: Run) -> ToolResult:
    finished = run.finished
    printed = str(step.output).rstrip()
    displayed = BoundedText(OUTPUT_LIMIT)
    for bundle in step.displays:
        displayed.write(f"{bundle.get('text/plain', '')}\n")
    for_model = "\n".join(filter(None, [printed, str(displayed).rstrip(), error, *step.notes]))
    return ToolResult(
        call.id,
        call.name,
        for_model or prompt("result_returned" if finished else "no_output"),
        failed=bool(error) and not finished,
        displays=tuple(step.displays),
        shown="\n".join(filter(None, [printed, error, *step.notes])),
        media=() if finished else _media_for(run.model, step),
    )


def _media_for(model: Model, step: Step) -> tuple[Media, ...]:
    """What code passed to `show`, then the pictures that it displayed, if the model can see."""
    shown: list[Media] = []
    displayed: list[Media] = []
    for bundle in step.displays:
        if media := media_of(bundle):
            if getattr(bundle, "for_model", False):
                shown.append(media)
            elif media.kind == "image" and media.data and "image" in kinds_taken(model):
                displayed.append(media)
    return tuple([*shown, *displayed][:MAX_SHOWN])
