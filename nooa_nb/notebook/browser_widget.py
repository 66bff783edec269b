"""The trace browser as a widget. The front end sets `state`, and the kernel answers with `view`."""

import contextvars
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from nooa_nb.core.text import count
from nooa_nb.core.user import kernel
from nooa_nb.traces.index import Index
from nooa_nb.traces.live import LiveIndex

STATIC = Path(__file__).with_name("static")
_FOLLOW_SECONDS = 0.5
# A notebook gathers browsers as its cell is run again. Older ones catch up when they are used.
_following: "deque[TraceBrowser]" = deque(maxlen=3)


class TraceBrowser(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = (STATIC / "browser.js").read_text(encoding="utf-8")
    _css = (STATIC / "browser.css").read_text(encoding="utf-8")

    state = traitlets.Dict().tag(sync=True)
    view = traitlets.Dict().tag(sync=True)
    # Apart, so that media is sent only when it changes.
    details: Any = traitlets.List().tag(sync=True)

    def __init__(self, index: Index) -> None:
        self._index = index
        super().__init__()
        self._answer()
        self.observe(self._answer, "state")

    def __repr__(self) -> str:
        runs = count(self.view.get("total", 0), "run")
        return f"Trace browser, {runs}. Run this cell to open it."

    def _answer(self, change: Any = None) -> None:
        self._update()
        if self in _following or not kernel():
            return
        dropped = _following[0]._index if len(_following) == _following.maxlen else None
        if isinstance(dropped, LiveIndex):
            dropped.forget()
        _following.append(self)
        # Pushed from a thread, because a busy kernel reads no message from the front end.
        follower = threading.Thread(target=self._follow, name="nooa_nb browser", daemon=True)
        contextvars.Context().run(follower.start)

    def _update(self) -> None:
        with self._index.lock:
            view = self._index.view(self.state)
            self.details = view.pop("details")
            self.view = view | {"turn": self.state.get("turn", 0)}

    def _follow(self) -> None:
        pause = _FOLLOW_SECONDS
        while True:
            time.sleep(pause)
            began = time.thread_time()
            with self._index.lock:
                if self not in _following or self.comm is None:
                    return
                self._index.refresh()
                if self._index.version != self.view["version"]:
                    self._update()
            pause = max(_FOLLOW_SECONDS, 20 * (time.thread_time() - began))  # runs come first
