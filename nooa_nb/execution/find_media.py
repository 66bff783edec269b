"""Finding the media among arguments, or among the variables that a prompt names."""

import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from nooa_nb.core.attachments import kinds_taken
from nooa_nb.core.media import Media, MediaError, as_media
from nooa_nb.core.protocols import Model
from nooa_nb.execution.hiding import is_hidden_global
from nooa_nb.execution.values import is_record, visible_fields

MAX_ATTACHED = 100
_DEPTH = 4
_PLAIN = frozenset((str, int, float, bool, bytes, type(None)))
_LOOKED_AT = 1_000  # of each container: one that holds no media so far is data, not an album


def media_in(variables: Mapping[str, Any]) -> tuple[Media, ...]:
    """In order, also from inside lists, dicts and records."""
    found = tuple(islice(_walk(list(variables.values()), _DEPTH), MAX_ATTACHED + 1))
    if len(found) > MAX_ATTACHED:
        raise MediaError(f"A task takes {MAX_ATTACHED} media at most. Use `map`, or send fewer.")
    return found


def media_named(text: str, namespace: dict[str, Any], model: Model) -> tuple[Media, ...]:
    """What a cell's prompt names. A figure or a PIL image is left to code if the model is blind."""
    names = [
        word
        for word in dict.fromkeys(re.findall(r"\w+", text))
        if word in namespace and word[0] != "_" and word not in ("In", "Out")
    ]
    values = {n: namespace[n] for n in names if not is_hidden_global(namespace, n)}
    if all(type(value) in _PLAIN for value in values.values()):
        return ()
    explicit = tuple(islice(_walk(list(values.values()), _DEPTH, drawn=False), MAX_ATTACHED))
    drawn = any(_is_drawing(value) for value in values.values())
    return media_in(values) if (drawn or explicit) and "image" in kinds_taken(model) else explicit


def _is_drawing(value: Any) -> bool:
    first = value[0] if type(value) in (list, tuple) and value else value
    return type(first).__module__.startswith(("PIL.", "matplotlib.figure"))


def _walk(value: Any, depth: int, drawn: bool = True) -> Iterator[Media]:
    if media := as_media(value) if drawn or isinstance(value, Media) else None:
        yield media
    elif depth:
        if is_record(value):
            value = visible_fields(value)
        if type(value) in (list, tuple, dict):
            for item in islice(value.values() if type(value) is dict else value, _LOOKED_AT):
                if type(item) not in _PLAIN:
                    yield from _walk(item, depth - 1, drawn)
