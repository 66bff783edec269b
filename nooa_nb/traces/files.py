"""The trace file: JSON lines, appended as work goes on, so a cut file is good up to the cut.

A line is a span or a part. Parts are the messages and media that spans refer to, written once.
A span that is written again replaces its earlier line.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from nooa_nb.core.events import Json

DETAIL = b',"detail":'  # always a span's last key, so that its head can be read alone
PART = b'{"part":"'
_REMEMBERED = 50_000
_encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False)


def encode(value: Any) -> bytes:
    return _encoder.encode(value).encode(errors="backslashreplace")  # lone surrogates


class LineWriter:
    """One for each file."""

    def __init__(self) -> None:
        self._written: set[str] = set()

    def lines(self, records: Iterable[Json]) -> Iterator[bytes]:
        parts: list[bytes] = []

        def refer(value: Any) -> str:
            text = encode(value)
            key = hashlib.blake2b(text, digest_size=8).hexdigest()
            if key not in self._written:
                if len(self._written) >= _REMEMBERED:
                    self._written.clear()
                self._written.add(key)
                parts.append(b'%s%s","value":%s}\n' % (PART, key.encode(), text))
            return key

        for record in records:
            head = {name: value for name, value in record.items() if name != "detail"}
            line = encode(head | {"detail": swap_parts(record["detail"], refer)})
            yield from parts
            parts.clear()
            yield line + b"\n"


def swap_parts(detail: Json, swap: Callable[[Any], Any]) -> Json:
    """`detail` with `swap` applied wherever a part belongs."""

    def with_media(fields: Json) -> Json:
        if "media" not in fields:
            return fields
        return fields | {"media": [m | {"source": swap(m["source"])} for m in fields["media"]]}

    events = [{kind: with_media(fields) for kind, fields in e.items()} for e in detail["events"]]
    swapped = detail | {"events": events}
    if request := detail.get("request"):
        swapped["request"] = request = dict(request)
        for name in request.keys() & {"messages", "tools"}:
            request[name] = [swap(item) for item in request[name]]
        if "response_format" in request:
            request["response_format"] = swap(request["response_format"])
    return swapped


def private(path: str, flags: int) -> int:
    """An opener: traces hold the user's data, so only they may read them."""
    return os.open(path, flags, 0o600)


def write_trace(path: str | Path, records: Iterable[Json]) -> None:
    with open(path, "wb", opener=private) as file:
        file.writelines(LineWriter().lines(records))
