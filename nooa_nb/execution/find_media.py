"""Finding the media among arguments, or among the variables that a prompt names."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from nooa_nb.core.attachments import kinds_taken
from nooa_nb.core.media import Media, MediaError, as_media, is_drawing
from nooa_nb.core.protocols import Model
from nooa_nb.execution.hiding import is_hidden_global
from nooa_nb.execution.tables import is_array, table_kind
from nooa_nb.execution.values import base_container, is_record, library_of, names_in, visible_fields

MAX_ATTACHED = 100
_PLAIN = frozenset((str, int, float, bool, bytes, type(None)))
_LOOKED_AT = 5_000


def media_in(variables: Mapping[str, Any], whole: bool = False) -> tuple[Media, ...]:
    """In order, also from inside lists, dicts and records.

    Code can reach what lies far inside big data, so only with `whole` is all of it searched, and
    the cells of tables and arrays too.
    """
    media = filter(None, map(as_media, _contents(variables.values(), whole)))
    if len(found := tuple(islice(media, MAX_ATTACHED + 1))) > MAX_ATTACHED:
        raise MediaError(f"A task takes {MAX_ATTACHED} media at most. Use `map`, or send fewer.")
    return found


def media_named(text: str, namespace: dict[str, Any], model: Model) -> tuple[Media, ...]:
    """What a cell's prompt names. A figure or a PIL image is left to code if the model is blind."""
    named = [
        namespace[word]
        for word in names_in(text)
        if word in namespace
        and word[0] != "_"
        and word not in ("In", "Out")
        and not is_hidden_global(namespace, word)
    ]
    found = [
        item
        for item in _contents(named, whole=False)
        if isinstance(item, Media) or (is_drawing(item) and "image" in kinds_taken(model))
    ]
    # A bigger collection is data to work on in code, which can `show` some of it.
    return tuple(filter(None, map(as_media, found))) if len(found) <= MAX_ATTACHED else ()


def _contents(values: Iterable[Any], whole: bool) -> Iterator[Any]:
    for value in values:
        if type(value) not in _PLAIN:
            walked = islice(_walk(value, whole), None if whole else _LOOKED_AT)
            yield from (item for item in walked if type(item) not in _PLAIN)


def _walk(value: Any, into_tables: bool) -> Iterator[Any]:
    levels, seen = [iter([value])], set()
    while levels:
        for item in levels[-1]:
            yield item
            if type(item) not in _PLAIN and id(item) not in seen:
                seen.add(id(item))
                levels.append(iter(_inside(item, into_tables)))
                break
        else:
            levels.pop()


def _inside(value: Any, into_tables: bool) -> Any:
    if is_record(value):
        return visible_fields(value).values()
    if base := base_container(value):
        return dict.values(value) if base is dict else base.__iter__(value)
    return _object_cells(value) if into_tables else ()


def _object_cells(value: Any) -> Any:
    """Row by row, as the text of a table lists them."""
    if table_kind(value) == "pandas.DataFrame":
        return value.iloc[:, [dtype.name == "object" for dtype in value.dtypes]].to_numpy().flat
    if is_array(value):
        return value.flat if value.dtype.name == "object" else ()
    is_column = table_kind(value) or library_of(value) in ("pandas", "polars")
    return value if is_column and str(getattr(value, "dtype", "")).lower() == "object" else ()
