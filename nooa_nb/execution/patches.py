"""Process-wide stand-ins that are in place only while a step runs.

Each looks for the step of its caller, so concurrent steps and the user's own code stay apart.
"""

import builtins
import getpass
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TextIO

from nooa_nb.core.errors import RestrictedCodeError
from nooa_nb.core.user import ipython
from nooa_nb.execution.displays import collect_display
from nooa_nb.execution.step import guarded_step, running_step
from nooa_nb.execution.threads import follow_into_threads
from nooa_nb.prompts import prompt

_lock = threading.Lock()
_users = 0
_installed: list[tuple[Any, str, Any, Any]] = []


class _StepStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        if (step := running_step()) is None:
            return self._stream.write(text)
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        step.write(text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def flush(self) -> None:
        if running_step() is None:
            self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _refusing(original: Callable[..., Any], message: str) -> Callable[..., Any]:
    def refuse(*args: Any, **kwargs: Any) -> Any:
        if guarded_step():
            raise RestrictedCodeError(prompt(message))
        return original(*args, **kwargs)

    return refuse


def _publishing(original: Callable[..., Any]) -> Callable[..., Any]:
    def publish(data: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if step := running_step():
            return collect_display(step, data)
        return original(data, *args, **kwargs)

    return publish


def _clearing(original: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *args, **kwargs: None if running_step() else original(*args, **kwargs)


def _raising(original: Callable[..., Any]) -> Callable[..., Any]:
    """Magics such as `%time` show an error themselves, past the model and unmasked."""

    def show_traceback(*args: Any, **kwargs: Any) -> Any:
        if running_step() and (error := sys.exception()):
            raise error
        return original(*args, **kwargs)

    return show_traceback


_no_input = partial(_refusing, message="refused_input")
_no_exit = partial(_refusing, message="refused_exit")


def _stand_ins() -> Iterator[tuple[Any, str, Callable[[Any], Any]]]:
    yield sys, "stdout", _StepStream
    yield sys, "stderr", _StepStream
    yield builtins, "input", _no_input
    yield getpass, "getpass", _no_input
    yield sys, "breakpointhook", _no_input
    yield builtins, "exit", _no_exit
    yield builtins, "quit", _no_exit
    if shell := ipython():
        yield shell, "ask_exit", _no_exit
        yield shell, "showtraceback", _raising
        yield shell.display_pub, "publish", _publishing
        yield shell.display_pub, "clear_output", _clearing


@contextmanager
def stand_ins() -> Iterator[None]:
    global _users
    follow_into_threads()
    with _lock:
        _users += 1
        for owner, name, make in _stand_ins():
            original = getattr(owner, name, None)
            # The kernel swaps some of these for each cell, also while a step is suspended.
            in_place = _users > 1 and any(original is stand_in for *_, stand_in in _installed)
            if original is not None and not in_place:
                setattr(owner, name, stand_in := make(original))
                _installed.append((owner, name, original, stand_in))
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _installed and not _users:
                owner, name, original, stand_in = _installed.pop()
                if getattr(owner, name) is stand_in:
                    setattr(owner, name, original)
