"""A run as a notebook's output keeps it: the lines of a trace file, packed to a fixed size."""

import base64
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.text import keep_ends
from nooa_nb.traces.files import LineWriter
from nooa_nb.traces.records import VERSION

MIME = "application/vnd.nooa-nb.trace+json"
MAX_PACKED = 12_000
_MAX_UNPACKED = 20_000_000
_MALFORMED = (ValueError, KeyError, TypeError, AttributeError, zlib.error)
# Characters of each text, newest messages of each request, and spans: ever fewer, until it fits.
_CUTS = ((20_000, 200, 400), (2_000, 40, 400), (500, 4, 200), (150, 1, 60), (40, 0, 10))


def pack(records: list[Json]) -> Json:
    records = list(_without_history(sorted(records, key=lambda record: record["start"])))
    for characters, messages, spans in _CUTS:
        kept = (_cut(record, characters, messages) for record in records[:spans])
        lines = b"".join(LineWriter().lines(kept))
        packed = base64.b64encode(zlib.compress(lines))
        if len(packed) <= MAX_PACKED and len(lines) <= _MAX_UNPACKED:
            break
    return {"v": VERSION, "lines": packed.decode()}


def lines_in_notebook(path: Path) -> Iterator[bytes]:
    import nbformat

    try:
        cells = nbformat.reader.reads(path.read_text(encoding="utf-8-sig")).get("cells", ())  # type: ignore[no-untyped-call]
        outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", ())]
        for data in (output[MIME] for output in outputs if MIME in output):
            if data["v"] != VERSION:
                raise ConfigError(f"{path} was saved by a newer nooa_nb. Upgrade to read its runs.")
            yield zlib.decompressobj().decompress(base64.b64decode(data["lines"]), _MAX_UNPACKED)
    except (*_MALFORMED, nbformat.ValidationError) as error:
        raise ConfigError(
            f"{path} is not a whole notebook ({str(error)[:100]}). Open it in Jupyter and save it again."
        ) from None


def _cut(record: Json, characters: int, messages: int) -> Json:
    def clipped(value: Any) -> Any:
        if isinstance(value, str):
            if value.startswith("data:") and ";base64," in value[:60]:
                return ""  # the cell shows it already
            return keep_ends(value, characters) if len(value) > characters + 40 else value
        if isinstance(value, dict):
            return {key: clipped(item) for key, item in value.items()}
        return [clipped(item) for item in value] if isinstance(value, list) else value

    kept = _without_messages(record, 0, -messages or None)
    return kept | {"detail": clipped(kept["detail"])}


def _without_history(records: list[Json]) -> Iterator[Json]:
    """Earlier turns belong to other cells: clearing one of those must take its words with it."""
    tasks = {}
    for record in records:
        for event in record["detail"]["events"]:
            if "task" in event:
                tasks[record["id"]] = event["task"]
        request = record["detail"].get("request", {})
        sent, task = list(request.get("messages", [])), tasks.get(record["parent"], {})
        text = task.get("text", "")
        own = [n for n, each in enumerate(sent) if each["role"] == "user" and text in _words(each)]
        if own and text:
            sent[own[-1]] = _from_task_on(sent[own[-1]], task)
            record = record | {
                "detail": record["detail"] | {"request": request | {"messages": sent}}
            }
        has_system = bool(sent) and sent[0]["role"] == "system"
        yield _without_messages(record, int(has_system), own[-1] if own else None)


def _from_task_on(message: Json, task: Json) -> Json:
    """The last words of the turn before are joined to this message if they too were the user's."""
    words, text = _words(message), task.get("text", "")
    end = words.rfind(text)
    opening = task.get("context", "").partition("\n")[0]  # later lines may be abridged
    start = words.rfind(opening, 0, end) if "context" in task else end
    return message if start == 0 else message | {"content": words[end if start < 0 else start :]}


def _words(message: Json) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "\n".join(p.get("text", "") for p in content)


def _without_messages(record: Json, start: int, end: int | None) -> Json:
    request = record["detail"].get("request", {})
    if not (left_out := len(request.get("messages", [])[start:end])):
        return record
    kept = list(request["messages"])
    del kept[start:end]
    request = request | {"messages": kept, "left_out": request.get("left_out", 0) + left_out}
    return record | {"detail": record["detail"] | {"request": request}}
