"""Knowing secret values, and masking them in text that is sent, shown or stored."""

import os
import re
import types
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, TypeVar

MASK = "[secret]"
T = TypeVar("T")

_SHORTEST = 6  # masking a shorter value would mangle ordinary text
_TELLING_PREFIX = 16  # tables and reprs cut long values, so this much of a secret counts too
_SURE_NAME = re.compile(
    r"(?:^|_)(?:(?:api|access|secret|private|auth|license)_?(?:key|token)|secret|password|passwd"
    r"|passphrase|pgpassword|credential|authorization|(?:db|smtp|mail|user|sql|pg)_(?:pass|pwd?))"
    r"s?(?:_|\d|$)"
)
_ABOUT_A_SECRET = re.compile(
    r"_(?:env|var|name|file|path|dir|url|col|column|field|header|type|id|label|prompt|hint|policy)s?$"
)
# These also name join keys and text tokens, so the value must look like a key too.
_LIKELY_NAME = re.compile(r"(?:^|_)(?:key|token|pwd|pass|pw|pat|auth)s?(?:_|\d|$)")
_KEY_LIKE = re.compile(
    r"(?:sk|pk|hf|gh[pousr]|xox\w|nvapi|gsk|glpat)[-_]\S{12,}"
    r"|(?![/.~])(?=\S*?(?:\d[A-Za-z]+){2}|\S*?[A-Za-z\d]{24})(?=\S*\d)\S{16,}"
)
# A default that guards nothing, and is an everyday word in data.
_NO_SECRET = ("postgres", "password", "secret", "default", "unused", "example", "changeme")
_SURROGATE = re.compile("[\ud800-\udfff]")
_URL_PASSWORD = re.compile(r"(://[^\s:/@]{0,100}:)[^\s/]{1,200}(?=@)")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|[-. ]")

_SMALL = 60
_COLLECTIONS = frozenset((list, tuple, set))
_HOLDS_NONE = frozenset((int, float, bool, type(None), types.ModuleType, types.FunctionType))

_known: tuple[str, ...] = ()  # longest first, so that a secret holding another goes whole
_environment_seen: object = None


@lru_cache(maxsize=500_000)  # a notebook with more names than this would miss every time
def _name_class(name: str) -> str:
    words = _CAMEL_HUMP.sub("_", name).lower()
    if _ABOUT_A_SECRET.search(words):
        return ""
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
    if len(value) >= _SHORTEST and value not in _known and value.lower() not in _NO_SECRET:
        spellings = {value, repr(value)[1:-1], value.removeprefix("Bearer ")}
        _known = tuple(sorted({*_known, *spellings}, key=len, reverse=True))


def learn_secrets(variables: Mapping[Any, Any], depth: int = 2) -> None:
    """Remember the values named like keys, also inside small dicts, objects and classes."""
    for name, value in dict(variables).items():
        kind = type(value)
        if kind is str:
            # The name first, as a notebook can have thousands.
            if type(name) is str and _name_class(name) and is_secret(name, value):
                remember_secret(value)
        elif kind in _HOLDS_NONE:
            continue
        elif kind in _COLLECTIONS:
            if type(name) is str and _name_class(name) and len(value) <= _SMALL:
                for item in value:
                    learn_secrets({name: item}, 0)
        elif depth and len(inner := value if kind is dict else _stored(value)) <= _SMALL:
            learn_secrets(inner, depth - 1)


def _stored(value: Any) -> Mapping[Any, Any]:
    """An object's attributes, read without running its code. Tables hold no settings."""
    kind = type(value)
    if kind is type:
        return dict(vars(value))
    if not kind.__dictoffset__ or str(kind.__module__).startswith(("pandas", "polars")):
        return {}
    try:
        return dict(object.__getattribute__(value, "__dict__"))
    except (AttributeError, TypeError):
        return {}


def learn_environment_secrets() -> None:
    global _environment_seen
    # Decoding the whole environment would be a tenth of a typed call's time.
    raw = os.environ._data  # type: ignore[attr-defined]
    if raw != _environment_seen:
        _environment_seen = dict(raw)
        learn_secrets(os.environ)


def mask(text: str) -> str:
    """`text` fit to send, show or store: with no secret, and no half of a surrogate pair."""
    text = _without_secrets(text)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def holds_secret(text: str) -> bool:
    """Whether `text` holds a known secret, or a password in a URL."""
    return _without_secrets(text) != text


def _without_secrets(text: str) -> str:
    for secret in _known:
        if secret[:_TELLING_PREFIX] in text:
            text = _without(secret, text)
    return _URL_PASSWORD.sub(rf"\1{MASK}", text) if "://" in text else text


def _without(secret: str, text: str) -> str:
    start, rest = secret[:_TELLING_PREFIX], secret[_TELLING_PREFIX:]
    # Keys of one provider start alike, so whole ones go before any is taken for a cut one.
    for known in _known:
        text = text.replace(known, MASK)
    first, *others = text.split(start)
    ends = (part[len(os.path.commonprefix([rest, part])) :] for part in others)  # noqa: RUF071
    return MASK.join([first, *ends])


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
