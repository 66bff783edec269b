"""Which media a model gets. What it cannot take is an error in a task, and a notice elsewhere."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from nooa_nb.core.events import Event, Task, ToolResult
from nooa_nb.core.media import Media, MediaError
from nooa_nb.core.protocols import Model

E = TypeVar("E", bound=Event)


def kinds_taken(model: Model) -> Collection[str]:
    return getattr(model, "media_inputs", ())


def not_taken(media: Media, model: Model) -> str:
    return (
        f"{model.model} is not set to take {media.kind} input, so it cannot be given {media!r}. "
        f"If it can take it, add {media.kind!r} to its media_inputs; if not, use another model."
    )


def check_task(task: Task, model: Model) -> None:
    for media in task.media:
        if media.kind not in kinds_taken(model):
            raise MediaError(not_taken(media, model))


def as_taken_by(model: Model, event: E) -> E:
    """`event`, with a notice for the model and the user in place of media that is not taken."""
    if not (isinstance(event, Task | ToolResult) and event.media):
        return event
    kinds = kinds_taken(model)
    kept = tuple(media for media in event.media if media.kind in kinds)
    notices = [not_taken(media, model) for media in event.media if media.kind not in kinds]
    if isinstance(event, Task):
        return replace(event, media=kept, prompt="\n".join([event.prompt, *notices]))
    shown = None if event.shown is None else "\n".join([event.shown, *notices]).strip("\n")
    return replace(event, media=kept, text="\n".join([event.text, *notices]), shown=shown)
