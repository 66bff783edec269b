"""The return type of a generated method, also when its annotation is postponed."""

import inspect
import typing
from functools import cached_property
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.results import ResultType, result_type


class Declared:
    """A function's return type, evaluated on first use and shared by its bound copies."""

    def __init__(self, function: Any, nearby_names: dict[str, Any]) -> None:
        self._function, self._nearby_names = function, nearby_names

    @cached_property
    def result(self) -> ResultType:
        def only_result() -> None: ...

        function = self._function
        try:
            only_result.__annotations__ = {"return": function.__annotations__.get("return", Any)}
            hints = typing.get_type_hints(
                only_result, function.__globals__, self._nearby_names, include_extras=True
            )
        except (NameError, TypeError, AttributeError) as error:
            raise ConfigError(
                f"The return type of {function.__name__} cannot be evaluated: {error}."
            ) from None
        result = result_type(hints["return"])
        result.check_usable()
        return result


def nearby_names(frame: Any) -> dict[str, Any]:
    """The classes in the function or class body around a definition, for postponed annotations."""
    names: dict[str, Any] = {}
    while frame and frame.f_locals is not frame.f_globals:
        names = {
            name: value for name, value in frame.f_locals.items() if isinstance(value, type)
        } | names
        frame = None if frame.f_code.co_flags & inspect.CO_OPTIMIZED else frame.f_back
    return names
