"""Running a step's coroutines by hand, so that Stop, exits and figures stay with that step."""

import asyncio
import types
from collections.abc import Coroutine, Generator, Iterator
from contextlib import contextmanager
from typing import Any

from nooa_nb.core.errors import RestrictedCodeError
from nooa_nb.core.stop import foreground
from nooa_nb.execution.displays import own_figures
from nooa_nb.execution.step import Step, running_step
from nooa_nb.prompts import prompt


@types.coroutine
def drive(step: Step, coroutine: Coroutine[Any, Any, Any]) -> Generator[Any, Any, Any]:
    """Await `coroutine`. KeyboardInterrupt and SystemExit never leave: they would end the kernel."""
    resume: Any = coroutine.send
    value: Any = None
    while True:
        was_busy = foreground.busy
        try:
            with own_figures(step):
                try:
                    foreground.busy = True
                    awaited = resume(value)
                finally:
                    foreground.busy = was_busy
        except StopIteration as finished:
            return finished.value
        except KeyboardInterrupt:
            for stopped in step.lineage():
                stopped.stopped = True
            raise asyncio.CancelledError from None
        except SystemExit as exiting:
            raise RestrictedCodeError(prompt("refused_exit")).with_traceback(
                exiting.__traceback__
            ) from None
        try:
            resume, value = coroutine.send, (yield awaited)
        except BaseException as thrown:
            resume, value = coroutine.throw, thrown


class _TaskFactory:
    def __init__(self, previous: Any) -> None:
        self.previous = previous
        self.users = 0

    def __call__(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> Any:
        step = running_step()
        driven = _driven(step, coroutine) if step else coroutine
        if self.previous:
            task = self.previous(loop, driven, **options)
        else:
            task = asyncio.Task(driven, loop=loop, **options)
        if step:
            step.tasks.add(task)
            task.add_done_callback(step.tasks.discard)
            task.add_done_callback(lambda _: coroutine.close())  # if cancelled before it began
        return task


async def _driven(step: Step, coroutine: Any) -> Any:
    return await drive(step, coroutine)


@contextmanager
def driving_new_tasks() -> Iterator[None]:
    """Drive the tasks that a step starts on this loop, too."""
    loop = asyncio.get_running_loop()
    factory: Any = loop.get_task_factory()
    if not isinstance(factory, _TaskFactory):
        loop.set_task_factory(factory := _TaskFactory(factory))
    factory.users += 1
    try:
        yield
    finally:
        factory.users -= 1
        if not factory.users:
            loop.set_task_factory(factory.previous)
