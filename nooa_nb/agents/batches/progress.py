"""The progress bar of a batch. It ends as plain HTML, so a saved notebook still shows it."""

import html
import os
import sys
import time
from datetime import timedelta

from nooa_nb.agents.batches.outcomes import Outcome
from nooa_nb.core.events import Usage
from nooa_nb.core.secrets import mask
from nooa_nb.core.text import count
from nooa_nb.core.user import addressing_user, kernel
from nooa_nb.middleware.costs import Spent


class Progress:
    def __init__(self, title: str, total: int, visible: bool) -> None:
        self.title, self.total, self._visible = title, total, visible
        self.done = self.failed = self.reused = 0
        self.usage = Usage()
        self._started = time.monotonic()
        self._display_id = ""

    def add(self, outcome: Outcome) -> None:
        self.done += 1
        self.failed += outcome.error is not None
        if outcome.reused:
            self.reused += 1
        else:
            self.usage += outcome.usage

    def line(self, ended: bool = False) -> str:
        seconds = time.monotonic() - self._started
        rate = (self.done - self.reused) / max(seconds, 1e-6)
        parts = [f"{self.title}: {self.done:,} of {count(self.total, 'row')}"]
        if self.reused:
            parts.append(f"{self.reused:,} reused")
        parts += [
            f"{rate:,.{0 if rate >= 100 else 1 if rate >= 1 else 2}f}/s",
            count(self.failed, "error"),
        ]
        parts.append(str(Spent(usage=self.usage, unpriced=self.usage.cost is None)))
        if ended:
            parts.append(f"took {timedelta(seconds=round(seconds))}")
        elif rate:
            parts.append(f"{timedelta(seconds=round((self.total - self.done) / rate))} left")
        return " · ".join(parts)

    def draw(self, note: str = "", ended: bool = False) -> None:
        if not self._visible:
            return
        text = mask(" · ".join(filter(None, [self.line(ended), note])))
        if kernel():
            self._display(text)
        elif sys.stderr.isatty():
            width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
            shown = text if ended else text[: width - 1]
            print(f"\r\x1b[K{shown}", end="\n" if ended else "", file=sys.stderr, flush=True)

    def _display(self, text: str) -> None:
        from IPython.display import display

        bar = f'<progress value="{self.done}" max="{self.total or 1}"></progress>'
        # The classes keep MathJax away from the dollar signs.
        page = f'<div class="tex2jax_ignore mathjax_ignore">{bar} {html.escape(text)}</div>'
        is_update = bool(self._display_id)
        self._display_id = self._display_id or os.urandom(8).hex()
        token = addressing_user.set(True)
        try:
            bundle = {"text/html": page, "text/plain": text}
            display(bundle, raw=True, display_id=self._display_id, update=is_update)
        finally:
            addressing_user.reset(token)
