"""Keeping text within a size, with both of its ends."""

from nooa_nb.core.secrets import mask

_MARGIN = 4_000  # kept beyond each cut, so that a secret is masked before it can be split


class BoundedText:
    """Collects any amount of text in bounded memory."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._head = self._tail = ""
        self._size = 0

    def write(self, text: str) -> None:
        self._size += len(text)
        kept = self._half + _MARGIN
        if len(self._head) < 2 * kept:
            self._head += text[: 2 * kept - len(self._head)]
        self._tail += text[-kept:]
        if len(self._tail) > 2 * kept:
            self._tail = self._tail[-kept:]

    @property
    def ends_mid_line(self) -> bool:
        return self._tail[-1:] not in ("", "\n")

    def __str__(self) -> str:
        if self._size <= 2 * self._half:
            return mask(self._head)
        head, tail = mask(self._head)[: self._half], mask(self._tail)[-self._half :]
        return f"{head}\n[… {self._size - 2 * self._half:,} characters cut …]\n{tail}"


def keep_ends(text: str, limit: int) -> str:
    """`text`, masked, with its middle cut out if it is longer than `limit`."""
    bounded = BoundedText(limit)
    bounded.write(text)
    return str(bounded)


def shorten(text: str, limit: int) -> str:
    """The masked start of `text`."""
    masked = mask(text[: limit + _MARGIN])
    return masked if len(masked) <= limit else masked[: limit - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
