"""Rich output of generated code: collected for each step, and made safe to show."""

import base64
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from nooa_nb.core.media import Image, Media, MediaError, as_media, is_figure
from nooa_nb.core.text import keep_ends
from nooa_nb.core.user import ipython
from nooa_nb.execution.inert_markup import is_inert
from nooa_nb.execution.step import OUTPUT_LIMIT, Step

MAX_DISPLAYS = 20
_LARGEST_MARKUP = 500_000
_MARKUP = ("text/html", "image/svg+xml")
_ALWAYS_ACTIVE = ("application/javascript", "text/markdown")
_PLAYER = re.compile(  # as media displays itself
    r'<(img|audio|video)(?: controls)? style="max-width:100%" '
    r'src="data:(?:image|audio|video)/[\w-]+;base64,[\w+/=]*">(?:</\1>)?'
)


class MediaBundle(dict[str, Any]):
    """Checked media as a display. It is `for_model` when code asked for that with `show`."""

    for_model = False

    def __init__(self, media: Media) -> None:
        super().__init__(media._repr_mimebundle_())
        self.media = media


def safe_bundle(bundle: dict[str, Any]) -> dict[str, Any]:
    """A MIME bundle without the forms that could run a script or load from elsewhere."""
    if isinstance(bundle, MediaBundle):
        return bundle
    safe = {}
    for mime, data in bundle.items():
        if mime in _MARKUP and not _PLAYER.fullmatch(data):
            if len(data) > _LARGEST_MARKUP or not is_inert(data):
                continue
        if mime not in _ALWAYS_ACTIVE:
            safe[mime] = base64.b64encode(data).decode() if isinstance(data, bytes) else data
    if text := bundle.get("text/markdown", bundle.get("text/plain")):
        safe["text/plain"] = keep_ends(text, OUTPUT_LIMIT)
    return safe


def rich_bundle(value: object) -> dict[str, Any] | None:
    """How a cell would show `value`, if that is more than text."""
    if is_figure(value):
        return _figure_bundle(value)
    if media := as_media(value):
        return MediaBundle(media)
    if (shell := ipython()) is None or isinstance(value, str | int | float | list | dict | tuple):
        return None
    bundle = safe_bundle(shell.display_formatter.format(value)[0])
    return bundle if bundle.keys() - {"text/plain"} else None


def collect_display(step: Step, bundle: dict[str, Any]) -> None:
    if len(step.displays) < MAX_DISPLAYS:
        step.displays.append(safe_bundle(bundle))
    else:
        step.note(f"Only the first {MAX_DISPLAYS} displays were shown.")


def media_of(bundle: dict[str, Any]) -> Media | None:
    """The media that a display holds."""
    if isinstance(bundle, MediaBundle):
        return bundle.media
    with suppress(MediaError, ValueError, TypeError):
        if picture := bundle.get("image/png") or bundle.get("image/jpeg"):
            return Image.from_bytes(base64.b64decode(picture))
    return None


@contextmanager
def own_figures(step: Step) -> Iterator[None]:
    """pyplot's open figures are global, so each step has its own while its code runs."""
    helpers = sys.modules.get("matplotlib._pylab_helpers")
    outer = helpers.Gcf.figs if helpers else type(step.figures)()
    if helpers:
        helpers.Gcf.figs = step.figures
    try:
        yield
    finally:
        if helpers := sys.modules.get("matplotlib._pylab_helpers"):
            step.figures, helpers.Gcf.figs = helpers.Gcf.figs, outer


def collect_figures(step: Step) -> None:
    """Show and close the figures that the step left open, as the end of a cell does."""
    if step.figures:
        with own_figures(step):
            try:
                for manager in tuple(step.figures.values()):
                    if manager.canvas.figure.axes:
                        collect_display(step, _figure_bundle(manager.canvas.figure))
            finally:
                sys.modules["matplotlib._pylab_helpers"].Gcf.destroy_all()


def _figure_bundle(figure: Any) -> dict[str, Any]:
    media = as_media(figure)
    assert media
    bundle = MediaBundle(media)
    bundle["text/plain"] = repr(figure)
    if helpers := sys.modules.get("matplotlib._pylab_helpers"):
        helpers.Gcf.destroy_fig(figure)  # shown now, so not again when the step ends
    return bundle
