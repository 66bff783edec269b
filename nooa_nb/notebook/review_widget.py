"""The review widget. Only the page that is shown goes to the browser."""

import html
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from nooa_nb.agents.evaluation.corrections import Corrections
from nooa_nb.core.errors import NooaError
from nooa_nb.core.secrets import mask
from nooa_nb.core.text import count

PAGE_SIZE = 10
_STATIC = Path(__file__).with_name("static")


class Review(anywidget.AnyWidget):  # type: ignore[misc]
    _esm = (_STATIC / "review.js").read_text("utf-8")
    _css = (_STATIC / "review.css").read_text("utf-8")
    page = traitlets.Dict().tag(sync=True)

    def __init__(self, corrections: Corrections) -> None:
        super().__init__()
        self._corrections, self.path = corrections, corrections.path
        self._turn_to(0)
        self.on_msg(self._receive)

    def __repr__(self) -> str:
        return f"{self.page['title']} · {self.page['saved']}"

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """With the first page as a table, for where there is no kernel."""
        rows = "".join(
            "<tr>" + "".join(f"<td>{html.escape(cell)}</td>" for cell in cells) + "</tr>"
            for row in self.page["rows"]
            for cells in [(row["label"], " · ".join(row["inputs"].values()), row["result"])]
        )
        caption = f"<caption>{html.escape(repr(self))}</caption>"
        table = f'<table class="tex2jax_ignore mathjax_ignore">{caption}{rows}</table>'
        bundle: Any = super()._repr_mimebundle_(**options)
        data, metadata = bundle if isinstance(bundle, tuple) else (bundle, {})
        return {**data, "text/plain": repr(self), "text/html": table}, metadata

    def _receive(self, _: Any, message: dict[str, Any], buffers: Any) -> None:
        problems = {}
        try:
            if "accept" in message:
                self._corrections.accept(message["accept"], message["fields"])
            elif "withdraw" in message:
                self._corrections.withdraw(message["withdraw"])
        except (NooaError, OSError) as error:
            problems[message.get("accept", message.get("withdraw"))] = mask(f"Not saved. {error}")
        self._turn_to(message.get("page", self.page["number"]), problems)

    def _turn_to(self, number: int, problems: dict[Any, str] | None = None) -> None:
        corrections = self._corrections
        pages = max(1, -(-len(corrections.order) // PAGE_SIZE))
        number = min(max(number, 0), pages - 1)
        positions = corrections.order[number * PAGE_SIZE : (number + 1) * PAGE_SIZE]
        self.page = {
            "title": f"{corrections.batch.title}: {count(len(corrections.order), 'row')}",
            "saved": f"{count(len(corrections), 'case')} in {corrections.path.name}",
            "number": number,
            "pages": pages,
            "rows": [
                corrections.row(position) | {"problem": (problems or {}).get(position, "")}
                for position in positions
            ],
        }
