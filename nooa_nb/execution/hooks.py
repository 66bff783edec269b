"""What rewritten code calls. It imports this module, so its functions work after the run too."""

import asyncio
import sys
from functools import partial
from typing import Any

from nooa_nb.execution.helpers import HELPERS
from nooa_nb.execution.risky_calls import check_call
from nooa_nb.execution.step import StepEnded, running_step

helpers = HELPERS


def checked(name: str, function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """`f(x)` becomes `checked(name, f, x)()`.

    A partial adds no frame, so `df.query("@x")`, DuckDB and `!echo $x` still find their variables.
    """
    check_call(name, function, args, kwargs)
    return partial(function, *args, **kwargs)


def uncatchable() -> tuple[type[BaseException], ...]:
    """What a bare `except:` must let pass, or a loop around it could never be stopped."""
    if (step := running_step()) is None:
        return ()
    task = asyncio.current_task() if asyncio._get_running_loop() else None
    cancelled = step.stopped or step.overdue or (task is not None and task.cancelling())
    return (StepEnded, KeyboardInterrupt, *((asyncio.CancelledError,) if cancelled else ()))


def publish(*names: str) -> None:
    """`global x` in a method's code writes through to where the method was defined."""
    scope = sys._getframe(1).f_globals
    if write_through := getattr(scope, "write_through", None):
        write_through(names)
