"""`trace()` and `%agent trace`: the trace browser in a notebook."""

import os
import re
import weakref
from typing import TYPE_CHECKING, Any

from nooa_nb.agents.agent import Agent
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.spans import Span
from nooa_nb.traces.index import Index
from nooa_nb.traces.live import LiveIndex
from nooa_nb.traces.records import field

if TYPE_CHECKING:
    from nooa_nb.notebook.browser_widget import TraceBrowser


def trace(source: Agent | str | os.PathLike[str] | None = None) -> "TraceBrowser":
    """Browse what was done: in this kernel, by one agent, in one trace by its id, or as saved.

    A path is a folder or a file that `exporters.jsonl` wrote, or a notebook.
    """
    from nooa_nb.notebook.browser_widget import TraceBrowser

    return TraceBrowser(_index(source))


def trace_command(shell: Any, rest: str) -> None:
    from IPython.display import display

    named = shell.user_ns.get(rest)
    is_source = isinstance(named, Agent | str | os.PathLike | type)
    display(trace(named if is_source else rest.strip("\"'") or None))


def _index(source: object) -> Index:
    if source is None:
        return LiveIndex("This kernel")
    if isinstance(source, Agent):
        owner = weakref.ref(source)
        return LiveIndex(type(source).__name__, lambda s: isinstance(s, Span) and s.owner is owner)
    if (
        isinstance(source, str)
        and re.fullmatch("[0-9a-f]{32}", source)
        and not os.path.exists(source)
    ):
        return LiveIndex(f"Trace {source[:8]}", lambda span: field(span, "trace_id") == source)
    if isinstance(source, str | os.PathLike):
        from nooa_nb.traces.stored import StoredIndex

        return StoredIndex(source)
    raise ConfigError(
        f"trace takes an agent, a trace's id or a path, not a {type(source).__name__}. "
        "With nothing, it shows every run of this kernel."
    )
