"""Knowing secret values, and masking them in text that is sent, shown or stored."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeVar

MASK = "[secret]"
T = TypeVar("T")

_SHORTEST = 6  # masking a shorter value would mangle ordinary text
_SURE_NAME = re.compile(
    r"(?:^|_)(?:(?:api|access|secret|private|auth|license)_?(?:key|token)|secret|password|passwd"
    r"|passphrase|pgpassword|credentials?|authorization)(?:_key|_value|_?\d+)?$"
)
# These also name join keys and text tokens, so the value must look like a key too.
_LIKELY_NAME = re.compile(r"(?:^|_)(?:key|token|pwd|pass|pw|pat|auth)(?:_?\d+)?$")
_KEY_LIKE = re.compile(r"(?=.*\d.*\d)(?=.*[A-Za-z])[^\s/]\S{11,}|[A-Za-z]{2,4}[-_][A-Za-z]{30,}")
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|[-. ]")

_known: tuple[str, ...] = ()  # longest first, so that a secret holding another goes whole
_environment_seen: object = None


@lru_cache(maxsize=50_000)
def _name_class(name: str) -> str:
    words = _CAMEL_HUMP.sub("_", name).lower()
    return "sure" if _SURE_NAME.search(words) else "likely" if _LIKELY_NAME.search(words) else ""


def is_secret(name: object, value: object) -> bool:
    """Whether `value`, found under `name`, is a key or a password."""
    if type(value) is not str or type(name) is not str:
        return False
    kind = _name_class(name)
    return kind == "sure" or (kind == "likely" and _KEY_LIKE.fullmatch(value) is not None)


def remember_secret(value: str | None) -> None:
    """Mask `value` from now on."""
    global _known
    value = (value or "").strip()
    if len(value) >= _SHORTEST and value not in _known:
        spellings = {value, repr(value)[1:-1], value.removeprefix("Bearer ")}
        _known = tuple(sorted({*_known, *spellings}, key=len, reverse=True))


def learn_secrets(variables: Mapping[Any, object], depth: int = 2) -> None:
    """Remember the values named like keys, also inside small dicts of settings."""
    for name, value in tuple(variables.items()):
        if type(value) is str:
            if is_secret(name, value):
                remember_secret(value)
        elif depth and type(value) is dict and len(value) <= 50:
            learn_secrets(value, depth - 1)


def learn_environment_secrets() -> None:
    global _environment_seen
    # Decoding the whole environment would be a tenth of a typed call's time.
    raw = os.environ._data  # type: ignore[attr-defined]
    if raw != _environment_seen:
        _environment_seen = dict(raw)
        learn_secrets(os.environ)


def mask(text: str) -> str:
    """`text` without known secrets, or passwords in URLs."""
    for secret in _known:
        text = text.replace(secret, MASK)
    return _URL_PASSWORD.sub(rf"\1{MASK}", text) if "://" in text else text


def mask_data(data: T) -> T:
    """Mask every string in JSON-like `data`."""
    masked: Any = data
    if isinstance(data, str):
        masked = mask(data)
    elif isinstance(data, dict):
        masked = {mask_data(key): mask_data(value) for key, value in data.items()}
    elif isinstance(data, list | tuple):
        masked = [mask_data(item) for item in data]
    return masked  # type: ignore[no-any-return]
