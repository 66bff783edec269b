"""The functions that generated code always has."""

import pprint as pretty
from typing import Any

from nooa_nb.core.errors import RestrictedCodeError
from nooa_nb.execution.api_docs import doc
from nooa_nb.execution.displays import MediaBundle, collect_display, rich_bundle
from nooa_nb.execution.step import Step, StepEnded, running_step
from nooa_nb.execution.values import as_output

MAX_SHOWN = 5


def return_result(value: Any = None, /, **fields: Any) -> None:
    """End the task with `value`. Keywords stand for a dict of the result's fields."""
    step = _step("return_result")
    if fields and value is not None:
        raise TypeError("return_result takes one value, or the result's fields as keywords.")
    step.accept_result(
        next(iter(fields.values())) if fields.keys() in ({"value"}, {"result"}) else fields or value
    )
    raise StepEnded(step)


def show(value: Any) -> None:
    """Show a figure, an image, other media or a table."""
    step = _step("show")
    bundle = rich_bundle(value.figure if _is_axes(value) else value)
    if isinstance(bundle, MediaBundle):
        if sum(getattr(shown, "for_model", False) for shown in step.displays) >= MAX_SHOWN:
            step.note(f"show() takes {MAX_SHOWN} images in one step; the rest were left out.")
            return
        bundle.for_model = True
    collect_display(step, bundle or {"text/plain": as_output(value)})


def pprint(
    value: Any, *, max_length: int | None = None, max_depth: int | None = None, **options: Any
) -> None:
    """Print a value over several lines."""
    if max_length is not None and isinstance(value, list | tuple | str):
        value = value[:max_length]
    options.pop("max_string", None)
    pretty.pprint(value, **{"depth": max_depth, "sort_dicts": False, **options})


def _is_axes(value: Any) -> bool:
    return type(value).__module__.startswith("matplotlib.axes")


def _step(helper: str) -> Step:
    if (step := running_step()) is None:
        raise RestrictedCodeError(f"{helper}() works only in code that an agent is running.")
    return step


HELPERS: dict[str, Any] = {
    "return_result": return_result,
    "show": show,
    "doc": doc,
    "pprint": pprint,
}
