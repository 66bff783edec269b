"""The functions that open a widget. Each loads ipywidgets only when it is called."""

import os
import re
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from nooa_nb.agents.agent import Agent
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.spans import Span
from nooa_nb.traces.index import Index
from nooa_nb.traces.live import LiveIndex
from nooa_nb.traces.records import field

if TYPE_CHECKING:
    from nooa_nb.notebook.browser_widget import TraceBrowser


def form(method: Callable[..., Any]) -> Any:
    """Inputs made from the signature and a Run button. The newest result is the form's `result`."""
    if not callable(method):
        raise ConfigError("form takes a method without calling it, as in form(agent.triage).")
    from nooa_nb.notebook.form_widget import Form

    return Form(method)


def review(results: Any, path: str | os.PathLike[str] | None = None) -> Any:
    """A widget over what `map` returned: failed rows first, then the least sure.

    Each row that you accept or correct is saved to `path` at once, as a case for `evaluate`.
    """
    from nooa_nb.agents.evaluation.corrections import Corrections
    from nooa_nb.notebook.review_widget import Review

    return Review(Corrections(results, path))


def trace(source: Agent | str | os.PathLike[str] | None = None) -> "TraceBrowser":
    """Browse what was done: in this kernel, by one agent, in one trace by its id, or as saved.

    A path is a folder or a file that `exporters.jsonl` wrote, or a notebook.
    """
    from nooa_nb.notebook.browser_widget import TraceBrowser

    return TraceBrowser(_index(source))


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
