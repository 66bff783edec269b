"""Reaching the person at the keyboard, if there is one."""

import builtins
import getpass
import sys
import threading
from contextvars import ContextVar
from typing import Any

from nooa_nb.core.events import Notice
from nooa_nb.core.run import current_run
from nooa_nb.core.secrets import mask
from nooa_nb.core.stop import interruptible

# True while the toolkit itself prints or asks, so that a running step does not capture it.
addressing_user: ContextVar[bool] = ContextVar("addressing_user", default=False)
# A widget's callback has no prompt line.
nobody_to_ask: ContextVar[bool] = ContextVar("nobody_to_ask", default=False)
_one_question = threading.RLock()


def ipython() -> Any:
    """The running IPython shell, or None. Never imports IPython."""
    module = sys.modules.get("IPython")
    return module.get_ipython() if module else None


def kernel() -> Any:
    return getattr(ipython(), "kernel", None)


def can_ask() -> bool:
    if nobody_to_ask.get():
        return False
    if running := kernel():
        return bool(running._allow_stdin)
    return sys.stdin is not None and not sys.stdin.closed and sys.stdin.isatty()


def ask(question: str, hidden: bool = False) -> str | None:
    """The user's answer, or None when nobody can give one."""
    if not can_ask():
        return None
    token = addressing_user.set(True)
    try:
        with interruptible(), _one_question:
            return (getpass.getpass if hidden else builtins.input)(mask(question)).strip()
    except EOFError:
        return None
    finally:
        addressing_user.reset(token)


def notify(text: str) -> None:
    """Show a status where the user is looking: in a streaming run's view, or on stderr."""
    run = current_run.get()
    while run and not run.stream:
        run = run.parent
    if run:
        run.announce(Notice(mask(text)))
        return
    token = addressing_user.set(True)
    try:
        print(mask(text), file=sys.stderr, flush=True)
    finally:
        addressing_user.reset(token)
