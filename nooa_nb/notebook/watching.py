"""Watching one cell's run: copies before each step, and afterwards what it did."""

import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, Self

from nooa_nb.agents.runs import standing_interceptors
from nooa_nb.core.errors import NooaError
from nooa_nb.core.events import ToolCall, ToolResult
from nooa_nb.core.paths import short_path
from nooa_nb.core.protocols import Interceptor
from nooa_nb.core.run import Run
from nooa_nb.core.user import ask
from nooa_nb.execution.approval import approval_policy
from nooa_nb.execution.python_tool import PythonTool
from nooa_nb.execution.step import Effects
from nooa_nb.execution.undo.checkpoint import Checkpoint
from nooa_nb.execution.undo.wording import listed
from nooa_nb.notebook.plain_cell import Script
from nooa_nb.notebook.ran_steps import RanStep
from nooa_nb.prompts import prompt

_LASTING = {"sql": "changed a database", "process": "ran a command", "install": "changed packages"}


class Watcher(Interceptor):
    """While it is open it also sees the steps of the agents that the run's code calls."""

    def __init__(self, run: Run, namespace: dict[str, Any], room: int, script: Script) -> None:
        self.checkpoint = Checkpoint(namespace, room)
        self._run = run
        self._script = script
        self._effects: dict[int, Effects] = {}
        self._answers: dict[str, bool] = {}

    def __enter__(self) -> Self:
        standing_interceptors.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        standing_interceptors.remove(self)

    async def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        tool, code = run.tools.get(call.name), call.arguments.get("code")
        if not self._is_within(run) or tool is None:
            return await proceed(call)
        if not isinstance(tool, PythonTool) or not isinstance(code, str):
            with suppress(NooaError):  # a binding that cannot load fails in the call itself
                self.checkpoint.reach([(call.name, getattr(tool, "implementation", None))])
            if run is self._run and not isinstance(tool, PythonTool):
                self._script.other_tools.append(call.name)
            return await proceed(call)
        self._effects[id(tool.effects)] = tool.effects
        # A called method's arguments need no copy here: its caller's code has reached them.
        lent = {} if "self" in self.checkpoint.before else {"self": run.owner}
        runs_here = bool(tool.scope.names)  # another kernel's code has none of these
        for name in self.checkpoint.protect(code, lent) if runs_here else ():
            if not self._may_change(name):
                action, why = f"change {name} in place", "it is too big for that to be undone"
                refusal = prompt("refused_effect", action=action, why=why)
                return ToolResult(call.id, call.name, refusal, failed=True)
        result, tool.effects.outcome = None, None
        try:
            return (result := await proceed(call))
        finally:
            if run is self._run:
                self._script.steps.append(RanStep.of(code, tool, result, run))

    def lasting_effects(self) -> list[str]:
        """What happened outside the namespace, where undo does not reach."""
        effects = self._effects.values()
        written = {path for e in effects for path in e.written if os.path.lexists(path)}
        deleted = {path for e in effects for path in e.deleted if not os.path.lexists(path)}
        done = {kind for e in effects for kind in e.done}
        return [
            *([f"wrote {_paths(written)}"] if written else []),
            *([f"removed {_paths(deleted)}"] if deleted else []),
            *(words for kind, words in _LASTING.items() if kind in done),
        ]

    def _is_within(self, run: Run | None) -> bool:
        while run and run is not self._run:
            run = run.parent
        return run is not None

    def _may_change(self, name: str) -> bool:
        mode = approval_policy().mode
        if mode in ("allow", "deny"):
            return mode == "allow"
        if name not in self._answers:
            answer = ask(
                f"The agent wants to change {name} in place. It is too big to copy, so "
                "`%agent undo` could not restore it. Allow? [y]es, [N]o: "
            )
            self._answers[name] = answer is None or answer.lower() in ("y", "yes")
        return self._answers[name]


def _paths(paths: Iterable[str]) -> str:
    return listed(sorted(map(short_path, paths)))
