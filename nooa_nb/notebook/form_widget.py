"""A form for a method. Its result is an ordinary output below it, so a saved notebook keeps that."""

import functools
import inspect
import os
from collections.abc import Callable
from html import escape
from typing import Any

import ipywidgets as widgets
from IPython.display import display

from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError, NooaError
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import learn_secrets, mask, mask_data
from nooa_nb.core.spans import Span
from nooa_nb.core.stop import on_main_thread
from nooa_nb.core.user import kernel, nobody_to_ask
from nooa_nb.execution.displays import media_of, rich_bundle
from nooa_nb.execution.python_tool import describe_result
from nooa_nb.notebook import markup
from nooa_nb.notebook.cards import card
from nooa_nb.notebook.form_inputs import Input, input_for
from nooa_nb.notebook.markup import Piece
from nooa_nb.notebook.method_calls import collected_runs, show_in_cells
from nooa_nb.notebook.pieces import media_displays, pieces_of
from nooa_nb.notebook.saved import folded_trace
from nooa_nb.notebook.view import publish
from nooa_nb.tools.arguments import annotation_of


class Form:
    """`inputs` holds each parameter's widget, and `result` the newest result as a plain object."""

    def __init__(self, method: Callable[..., Any]) -> None:
        show_in_cells()
        self._method = method
        function: Any = method.func if isinstance(method, functools.partial) else method
        self._name = getattr(function, "__name__", type(function).__name__)
        self._inputs = _inputs_of(method, function)
        self._display_id = os.urandom(8).hex()
        self.inputs = {each.parameter.name: each.widget for each in self._inputs}
        self.result: Any = None
        self.button = widgets.Button(description="Run", button_style="primary", icon="play")
        self.button.on_click(self._clicked)
        about = mask(inspect.getdoc(function) or "").partition("\n")[0]
        heading = widgets.HTML(f"<b>{escape(self._name)}</b>&ensp;{escape(about)}")
        rows = [_row(name, widget) for name, widget in self.inputs.items()]
        self.widget = widgets.VBox(
            [heading, *rows, _row("", self.button)], layout={"margin": "0 0 10px"}
        )

    def __repr__(self) -> str:
        return f"form({self._name})"

    def _ipython_display_(self) -> None:
        display(self.widget)
        publish(markup.bundle([]), display_id=self._display_id)

    def _show(self, pieces: list[Piece]) -> None:
        publish(markup.bundle(pieces), display_id=self._display_id, update=True)

    def _clicked(self, _: object) -> None:
        if self.button.disabled:
            return
        self.button.disabled, self.result = True, None
        if on_main_thread() or not kernel():
            self._run()
        else:  # ipykernel 7 gives clicks a thread of their own, which Stop does not reach
            kernel().io_loop.add_callback(self._run)

    def _run(self) -> None:
        runs: list[Run] = []
        span: Span | None = None
        collecting, unattended = collected_runs.set(runs), nobody_to_ask.set(True)
        try:
            values = {each.parameter.name: each.value() for each in self._inputs}
            learn_secrets(values)
            self._show([markup.status("Running… Interrupt the kernel to stop.")])
            with Span("method", f"form({self._name})") as span:
                self.result = self._call(values)
            pieces = [_piece(self.result)]
        except KeyboardInterrupt:
            pieces = [markup.status("Stopped.")]
        except Exception as error:
            kind = "" if isinstance(error, NooaError) else f"{type(error).__name__}: "
            pieces = [markup.output(f"{kind}{error}", failed=True)]
        finally:
            collected_runs.reset(collecting)
            nobody_to_ask.reset(unattended)
            self.button.disabled = False
        events = [event for run in runs[:5] for event in run.events]
        pieces += [Piece(_html(bundle), "") for bundle in media_displays(events)]
        if span:
            pieces.append(folded_trace(span, "Trace", [p for e in events for p in pieces_of(e)]))
        self._show(pieces)

    def _call(self, values: dict[str, Any]) -> Any:
        by_position = [
            values.pop(each.parameter.name)
            for each in self._inputs
            if each.parameter.kind is inspect.Parameter.POSITIONAL_ONLY
        ]
        result = self._method(*by_position, **values)
        return run_blocking(result) if inspect.iscoroutine(result) else result


def _inputs_of(method: Any, function: Any) -> list[Input]:
    given = method.keywords if isinstance(method, functools.partial) else {}
    inputs = []
    for name, parameter in inspect.signature(method).parameters.items():
        if name == "self":
            raise ConfigError("form takes an agent's method, as in form(Support().triage).")
        if name in given or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        try:
            annotation = annotation_of(parameter, function)
        except NameError as error:
            raise ConfigError(f"The type of {name} cannot be evaluated: {error}.") from None
        inputs.append(input_for(parameter, annotation))
    return [each for each in inputs if each]


def _row(name: str, widget: Any) -> Any:
    widget.add_class(f"nooa-input-{name or 'run'}")
    if isinstance(widget, widgets.Textarea):
        widget.layout.width = "min(36em, 70%)"
    return widgets.HBox([widgets.Label(name, layout={"width": "9em"}), widget])


def _piece(value: Any) -> Piece:
    if shown := card(value):
        return shown
    text = describe_result(value)
    if html := _html(rich_bundle(value) or {}):
        return Piece(html, mask(text))
    return markup.prose(text) if isinstance(value, str) else markup.result(text)


def _html(bundle: Any) -> str:
    if media := media_of(bundle):
        return media._html() or escape(mask(repr(media)))
    return str(mask_data(bundle.get("text/html", "")))
