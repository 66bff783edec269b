"""Searching spans. Their text is kept as lower-case JSON, which takes no parsing to read."""

import re

from nooa_nb.core.events import Json
from nooa_nb.traces.files import encode

_NOT_WORDS = re.compile(rb'"(?:id|call_id|source)":"[^"]*"|"\w+":')
_ESCAPE = re.compile(rb"\\(?:u....|.)")


def searchable(text: bytes) -> bytes:
    """JSON as a span's `words`."""
    return text.lower() if text.isascii() else text.decode(errors="replace").lower().encode()


class Search:
    def __init__(self, query: str, errors_only: bool) -> None:
        self._errors_only = errors_only
        self._needle = encode(query.lower())[1:-1]
        self._exact = _escapes_apart(self._needle)
        self._outside_keys = re.compile(re.escape(self._needle) + rb'(?!\w{0,30}":)').search

    def __call__(self, span: Json) -> bool:
        if self._errors_only and "error" not in span:
            return False
        needle, words = self._needle, span["words"]
        # The first two tests only spare most spans the slow third.
        return not needle or bool(
            words.find(needle) >= 0
            and self._outside_keys(words)
            and self._exact in _escapes_apart(_NOT_WORDS.sub(b"\0", words))
        )


def _escapes_apart(text: bytes) -> bytes:
    """With JSON's escapes in capitals, which no query has: "nan" is not in a line "\\nand"."""
    return _ESCAPE.sub(lambda escape: escape[0].upper(), text)
