"""Which media a model gets. What it cannot take is an error in a task, and a notice elsewhere."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from nooa_nb.core.events import Event, Task, ToolResult
from nooa_nb.core.log import Turn
from nooa_nb.core.media import Media, MediaError
from nooa_nb.core.protocols import Model

E = TypeVar("E", bound=Event)

_TURNS_WITH_MEDIA = 8
_with_media: dict[Turn, tuple[Event, ...]] = {}  # the newest turns that had some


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


def lasting_turn(events: Sequence[Event], key: str | None) -> Turn:
    """A conversation lasts for days, so its turns keep no pictures and tables."""
    turn = Turn(tuple(_without(event, "displays", "media") for event in events), key)
    if any(getattr(event, "media", ()) for event in events):
        _with_media[turn] = tuple(_without(event, "displays") for event in events)
        for old in list(_with_media)[:-_TURNS_WITH_MEDIA]:
            _with_media.pop(old, None)
    return turn


def events_for(model: Model, turn: Turn) -> Sequence[Event]:
    """The events of an earlier turn, with its media if it is recent."""
    if events := _with_media.get(turn):
        return [as_taken_by(model, event) for event in events]
    return turn.events


def _without(event: Event, *fields: str) -> Event:
    emptied: dict[str, Any] = {name: () for name in fields if getattr(event, name, ())}
    return replace(event, **emptied) if emptied else event
