"""About how much memory it takes to copy a value, or to hold on to it."""

import sys
from collections.abc import Iterable
from itertools import islice
from typing import Any

from nooa_nb.execution.undo import buffers
from nooa_nb.execution.undo.kinds import PLAIN, Kind, attributes_of, kind_of, standard_base
from nooa_nb.execution.values import is_a

_OVERHEAD = 200
_SAMPLE = 20


def cost_of_copy(value: Any, kind: Kind, thorough: bool) -> int:
    match kind:
        case Kind.ARRAY:
            return int(value.nbytes) + _OVERHEAD
        case Kind.PANDAS if thorough or not buffers.copies_on_write():
            return sum(int(values.nbytes) for values in buffers.blocks_of(value)) + _OVERHEAD
        case Kind.CONTAINER:
            each = 16 if is_a(value, dict) else 8
            return each * int(standard_base(value).__len__(value)) + _OVERHEAD
    return _OVERHEAD


def size_of(value: Any, depth: int = 3) -> int:
    """About the bytes that holding on to `value` keeps in use, judged from a sample."""
    match kind_of(value):
        case Kind.ARRAY:
            return size_of_values(buffers.owner_of(value))
        case Kind.PANDAS:
            return sum(map(size_of_values, buffers.blocks_of(value))) + int(value.index.nbytes)
        case Kind.LABELS:
            return int(value.nbytes)
        case Kind.POLARS:
            return int(value.estimated_size())
        case Kind.CONTAINER | Kind.FROZEN if depth and not is_a(value, bytearray):
            base = standard_base(value)
            items = base.values(value) if is_a(value, dict) else base.__iter__(value)
            return int(base.__sizeof__(value)) + _scaled(items, base.__len__(value), depth)
        case Kind.OWN | Kind.OPAQUE if depth:
            return size_of(attributes_of(value), depth - 1)
    return sys.getsizeof(value, 0) if type(value) in (*PLAIN, bytearray) else 64


def size_of_values(values: Any) -> int:
    holds_objects = values.dtype == object and hasattr(values, "flat")
    return int(values.nbytes) + (_scaled(values.flat, values.size, 1) if holds_objects else 0)


def _scaled(items: Iterable[Any], number: int, depth: int) -> int:
    sample = [size_of(item, depth - 1) for item in islice(items, _SAMPLE)]
    return sum(sample) * number // max(len(sample), 1)
