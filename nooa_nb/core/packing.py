"""Values on their way out of this process: as data, within a size, and never with a secret."""

import json
from typing import Any

from nooa_nb.core.errors import NooaError
from nooa_nb.core.secrets import holds_secret, is_secret, learn_secrets
from nooa_nb.core.wire import Encoder, NotDataError

MAX_BYTES = 500_000_000
# Or one column's URL and the bytes of the next would read as a URL with a password.
_PADDING_AS_SPACE = bytes.maketrans(bytes(range(9)), b" " * 9)


class SerializationError(NooaError):
    """A value cannot be stored, or cannot pass between kernels."""


class Packer(Encoder):
    def pack(self, name: str, value: Any) -> str:
        """`value` as JSON text. Raises NotDataError with the reason why it cannot go."""
        learn_secrets({name: value})
        if is_secret(name, value):
            raise NotDataError("is a secret")
        text = json.dumps(self.encode(value), allow_nan=False)
        _check_size(len(text))
        return text

    def blob(self, raw: bytes) -> str:
        _checked(raw.translate(_PADDING_AS_SPACE).decode(errors="replace"))
        return super().blob(raw)

    def _value(self, value: Any) -> Any:
        if type(value) is str:
            return _checked(value)
        if hasattr(type(value), "_without_batch"):  # what `map` returns is a list or a Series
            value = value._without_batch()
        if type(value).__module__.startswith(("numpy", "pandas")):
            _check_size(_size_of(value))  # before it is copied
        dtype = getattr(value, "dtype", None) if type(value).__module__ == "numpy" else None
        if getattr(dtype, "kind", "") == "U":
            _checked("\n".join(value.ravel().tolist()))  # its bytes are UTF-32
        return super()._value(value)

    def _pairs(self, mapping: Any) -> list[Any]:
        if any(is_secret(key, item) for key, item in mapping.items()):
            raise NotDataError("holds a secret")
        return super()._pairs(mapping)


def _size_of(value: Any) -> int:
    if type(value).__name__ == "DataFrame":
        return int(value.memory_usage().sum())
    return int(getattr(value, "nbytes", 0))


def _checked(text: str) -> str:
    _check_size(len(text))
    if holds_secret(text):
        raise NotDataError("holds a secret")
    return text


def _check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise NotDataError(f"is over the limit of {MAX_BYTES // 10**6} MB")
