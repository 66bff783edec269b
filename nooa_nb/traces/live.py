"""The browser's index of the spans that this process holds."""

from collections.abc import Callable

from nooa_nb.core.events import Json, Reply, Task
from nooa_nb.core.secrets import mask
from nooa_nb.core.spans import Span, store
from nooa_nb.traces.files import encode
from nooa_nb.traces.index import Index
from nooa_nb.traces.records import detail, field, head
from nooa_nb.traces.search import searchable


class LiveIndex(Index):
    """Holds the traces in which `belongs` accepts any span."""

    def __init__(self, title: str, belongs: Callable[[Span | Json], bool] | None = None) -> None:
        super().__init__()
        self.title, self._belongs = title, belongs
        self.forget()

    def forget(self) -> None:
        """Let go of every span, so that the store's limit holds. `refresh` finds them again."""
        with self.lock:
            self.traces, self._by_time = {}, None
            self._closed: dict[int, Json] = {}
            self._changes = -1

    def refresh(self) -> None:
        if store.changes == self._changes:
            return
        self._changes, spans = store.changes, store.spans()
        if self._belongs:
            ours = {field(span, "trace_id") for span in spans if self._belongs(span)}
            spans = [span for span in spans if field(span, "trace_id") in ours]
        entries = [self._closed.get(id(span)) or _entry(span) for span in spans]
        self._closed = {id(entry["source"]): entry for entry in entries if entry["end"]}
        self.traces = {}
        self.add(entries)

    def detail(self, span: Json) -> Json:
        return detail(span["source"])


def _entry(span: Span | Json) -> Json:
    found = head(span)
    texts = [found.get(name, "") for name in ("name", "error", "session")]
    if isinstance(span, dict):
        texts += [span["detail"]["events"], span["detail"].get("call")]
    else:
        calls = [span.attributes["call"]] if "call" in span.attributes else []
        for event in tuple(span.events):
            texts += [event.context, event.prompt] if isinstance(event, Task) else [event.text]
            if isinstance(event, Reply):
                calls += event.calls
                texts.append(event.reasoning)
        texts += [str(value) for call in calls for value in call.arguments.values()]
        texts = [mask("\n".join(texts))]
    return found | {"source": span, "words": searchable(encode(texts))}
