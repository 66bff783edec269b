"""What a cell keeps of a run's trace: a timeline that needs no kernel, and the data to browse."""

from collections.abc import Iterator
from html import escape

from nooa_nb.core.events import Json
from nooa_nb.core.run import Run
from nooa_nb.core.spans import Span, store
from nooa_nb.core.text import count
from nooa_nb.notebook import markup
from nooa_nb.notebook.markup import Piece
from nooa_nb.traces.embedded import MIME, pack
from nooa_nb.traces.records import field, record

_MOST_ROWS = 40
_MOST_SPANS = 400
_COLORS = {"run": "#8b7cf6", "method": "#94a3b8", "request": "#3b9cf5", "tool": "#22b58a"}


def saved_trace(run: Run) -> list[Piece]:
    return [] if run.span is None else [folded_trace(run.span)]


def folded_trace(root: Span, title: str = "Trace", steps: list[Piece] | None = None) -> Piece:
    children: dict[str, list[Span | Json]] = {}
    for span in store.spans(root.start):
        if field(span, "trace_id") == root.trace_id and (parent := field(span, "parent")):
            children.setdefault(getattr(parent, "id", parent), []).append(span)

    def walk(span: Span | Json, depth: int) -> Iterator[tuple[int, Span | Json]]:
        yield depth, span
        for child in sorted(children.get(field(span, "id"), ()), key=lambda s: field(s, "start")):
            yield from walk(child, depth + 1)

    tree = list(walk(root, 0))
    rows = [(depth, record(span)) for depth, span in tree[:_MOST_SPANS]]
    seconds = max((root.end or root.start) - root.start, 1e-6)
    html = "".join(_row(span, depth, root.start, seconds) for depth, span in rows[:_MOST_ROWS])
    timeline = [Piece(f'<div style="font-size:12px;max-width:52em">{html}</div>', "")]
    if len(tree) > _MOST_ROWS:
        timeline.append(
            Piece(markup.status(f"and {count(len(tree) - _MOST_ROWS, 'more span')}").html, "")
        )
    folded = markup.folded(f"{title} · {_duration(seconds)}", [*(steps or ()), *timeline])
    text = "\n".join([title, *(piece.text for piece in steps)]) if steps else ""
    return Piece(folded.html, text, {MIME: pack([span for _, span in rows])})


def _row(span: Json, depth: int, start: float, whole: float) -> str:
    seconds = (span["end"] or start + whole) - span["start"]
    left, width = 45 * (span["start"] - start) / whole, max(45 * seconds / whole, 0.4)
    color = "#e5534b" if span.get("error") else _COLORS[span["kind"]]
    tokens = f" · {sum(span['usage'][:2]):,} tokens" if any(span.get("usage", ())[:2]) else ""
    return (
        f'<div style="display:flex"><span style="width:54%">{"&emsp;" * depth}'
        f"{escape(span['name'][:60])} · {_duration(seconds)}{tokens}</span>"
        f'<span style="margin:5px 0 5px {left:.1f}%;width:{width:.1f}%;'
        f'background-color:{color}"></span></div>'
    )


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:,.1f} s"
