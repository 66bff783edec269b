"""What the trace browser asks of any source of spans: runs, trees, search and details."""

import threading
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import islice

from nooa_nb.core.events import Json
from nooa_nb.traces.search import Search

RUNS_AT_FIRST, ROWS_AT_FIRST = 100, 200
_SHOWN = ("id", "kind", "name", "start", "end", "error", "summary", "usage", "session")


class Trace:
    """The spans under one outermost call. Each is its head, with its searchable JSON in `words`."""

    def __init__(self, spans: dict[str, Json]) -> None:
        self.spans = spans
        self.start: float = next(iter(spans.values()))["start"]

    @cached_property
    def children(self) -> dict[str | None, list[Json]]:
        """A span whose parent is not here, as in a cut file, counts as outermost."""
        found: dict[str | None, list[Json]] = {}
        for span in sorted(self.spans.values(), key=lambda span: span["start"]):
            parent = span["parent"]
            found.setdefault(parent if parent in self.spans else None, []).append(span)
        found.setdefault(None, [next(iter(self.spans.values()))])
        return found

    @cached_property
    def summary(self) -> Json:
        spans, root = self.spans.values(), self.children[None][0]
        usages = [span["usage"] for span in spans if "usage" in span]
        usage = [None if None in each else sum(each) for each in zip(*usages, strict=True)]
        return _shown(root) | {
            "id": root["trace_id"],
            "last": max([span["end"] or span["start"] for span in spans]),
            "usage": usage or None,
            "spans": len(spans),
            "errors": sum(["error" in span for span in spans]),
        }

    def rows(self, wanted: Search | None, closed: set[str]) -> Iterator[Json]:
        """Depth first. With `wanted`, only the spans that it accepts, below their ancestors."""
        children, seen = self.children, set()
        levels = [iter(children[None])]
        unshown: list[Json | None] = []
        while levels:
            if (span := next(levels[-1], None)) is None:
                levels.pop()
                continue
            depth, below = len(levels) - 1, children.get(span["id"])
            unshown[depth:] = [span]
            if wanted is None or wanted(span):
                for level, each in enumerate(unshown):
                    if each:
                        hit = wanted is not None and each is span
                        has_children = each["id"] in children
                        yield _shown(each) | {"depth": level, "opens": has_children, "hit": hit}
                        unshown[level] = None
            if below and span["id"] not in seen and (wanted or span["id"] not in closed):
                seen.add(span["id"])
                levels.append(iter(below))


class Index:
    """Subclasses fill it in `refresh`."""

    title = ""

    def __init__(self) -> None:
        self.traces: dict[str, Trace] = {}
        self.version = 0
        self.notes: list[str] = []
        self.lock = threading.RLock()
        self._by_time: list[Trace] | None = None

    def refresh(self) -> None:
        raise NotImplementedError

    def detail(self, span: Json) -> Json:
        raise NotImplementedError

    def add(self, spans: list[Json]) -> None:
        grouped: dict[str, dict[str, Json]] = defaultdict(dict)
        for span in spans:
            grouped[span["trace_id"]][span["id"]] = span
        for trace_id, new in grouped.items():
            known = self.traces.get(trace_id)
            self.traces[trace_id] = Trace(known.spans | new if known else new)
        self._by_time = None
        self.version += 1

    def view(self, state: Json) -> Json:
        """All that the browser draws for its `state`: the filters, and one or two open runs."""
        with self.lock:
            self.refresh()
            query, errors_only = str(state.get("query") or "").strip(), bool(state.get("errors"))
            wanted = Search(query, errors_only) if query or errors_only else None
            limit = int(state.get("limit") or RUNS_AT_FIRST)
            found = (
                t for t in self._newest_first() if not wanted or any(map(wanted, t.spans.values()))
            )
            traces = list(islice(found, limit + 1))
            panes = [
                self._pane(trace, pane, wanted)
                for pane in (state.get("panes") or [{}])[:2]
                if (trace := self.traces.get(pane.get("run")) or next(iter(traces), None))
            ]
            return {
                "title": self.title,
                "version": self.version,
                "notes": self.notes[:5],
                "total": len(self.traces),
                "runs": [trace.summary for trace in traces[:limit]],
                "more": len(traces) > limit,
                "details": [pane.pop("detail") for pane in panes],
                "panes": panes,
            }

    def _newest_first(self) -> list[Trace]:
        if self._by_time is None:
            self._by_time = sorted(
                self.traces.values(), key=lambda trace: trace.start, reverse=True
            )
        return self._by_time

    def _pane(self, trace: Trace, pane: Json, wanted: Search | None) -> Json:
        limit = int(pane.get("limit") or ROWS_AT_FIRST)
        rows = list(islice(trace.rows(wanted, set(pane.get("closed") or ())), limit + 1))
        telling = (
            r for r in rows if (r["hit"] if wanted else r["kind"] != "method" or "error" in r)
        )
        first = next(telling, trace.children[None][0])
        span = trace.spans.get(pane.get("span", "")) or trace.spans[first["id"]]
        return {
            "run": trace.summary,
            "rows": rows[:limit],
            "more": len(rows) > limit,
            "span": span["id"],
            "detail": _shown(span) | self.detail(span),
        }


def _shown(span: Json) -> Json:
    return {name: span[name] for name in _SHOWN if name in span}
