"""The check that a result goes through, for plain code."""

from typing import Any

from nooa_nb.core.results import result_type


def as_type(value: Any, annotation: Any) -> Any:
    """`value` checked and converted as the result of `%%agent -> name: annotation` would be."""
    return result_type(annotation).validate(value)
