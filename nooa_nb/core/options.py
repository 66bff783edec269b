"""Settings that users write, checked so that an error names the file, the key and the remedy."""

import difflib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import pydantic

from nooa_nb.core.errors import ConfigError

T = TypeVar("T")


@contextmanager
def located(where: object) -> Iterator[None]:
    """Start the message of any ConfigError in the block with `where`, a file or a key."""
    try:
        yield
    except ConfigError as error:
        raise ConfigError(f"{where}: {error}") from error.__cause__


def nearest(name: object, known: Iterable[str]) -> str:
    """Advice for a `name` that is not one of `known`."""
    known = list(known)
    close = difflib.get_close_matches(str(name), known, n=1, cutoff=0.5)
    return f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(known) or 'none'}."


def as_mapping(data: object) -> dict[str, Any]:
    if not isinstance(data, Mapping):
        found = "nothing" if data is None else f"a {type(data).__name__}"
        raise ConfigError(f"Found {found}. Write `key: value` lines here.")
    return {str(key): value for key, value in data.items()}


def items_under(key: str, entries: object, make: Callable[[Any], T]) -> list[T]:
    """What `make` gives for each item of a list that is not empty. An error names its place."""
    if not isinstance(entries, list | tuple):
        raise ConfigError(f"{key} is a list. Start each item with `- `, or put them in [].")
    made = []
    for place, entry in enumerate(entries):
        with located(f"{key}[{place}]"):
            made += [] if entry is None else [make(entry)]
    return made


class Options(pydantic.BaseModel):
    """Fields are checked when given or assigned. None, as from an empty key, means the default."""

    model_config = pydantic.ConfigDict(
        extra="forbid",
        validate_assignment=True,
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        protected_namespaces=(),
        defer_build=True,
    )

    def __init__(self, /, **values: Any) -> None:
        with self._explained():
            super().__init__(**{key: value for key, value in values.items() if value is not None})

    def __setattr__(self, name: str, value: Any) -> None:
        if value is None and (field := type(self).model_fields.get(name)):
            value = None if field.is_required() else field.get_default(call_default_factory=True)
        with self._explained():
            super().__setattr__(name, value)

    @classmethod
    def of(cls, data: object) -> Self:
        return data if isinstance(data, cls) else cls(**as_mapping(data))

    @classmethod
    @contextmanager
    def _explained(cls) -> Iterator[None]:
        try:
            yield
        except pydantic.ValidationError as error:
            # A misspelt key also makes the right one missing.
            problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] in ("extra_forbidden", "no_such_attribute"):
                known = [field.alias or name for name, field in cls.model_fields.items()]
                text = f"There is no key {key!r}. {nearest(key, known)}"
            elif problem["type"] == "missing":
                text = f"The key {key!r} is missing. Add it."
            elif problem["type"] == "string_type" and isinstance(problem["input"], bool):
                text = f"{key}: This is read as true or false, not as text. Put it in quotes."
            else:
                text = f"{key}: {problem['msg'].replace('Input', 'The value')}. Correct it."
            raise ConfigError(text) from None
