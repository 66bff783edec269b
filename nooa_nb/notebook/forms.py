"""`form(agent.method)`, which loads ipywidgets only when it is called."""

from collections.abc import Callable
from typing import Any

from nooa_nb.core.errors import ConfigError


def form(method: Callable[..., Any]) -> Any:
    """Inputs made from the signature and a Run button. The newest result is the form's `result`."""
    if not callable(method):
        raise ConfigError("form takes a method without calling it, as in form(agent.triage).")
    from nooa_nb.notebook.form_widget import Form

    return Form(method)
