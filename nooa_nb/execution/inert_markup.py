"""Telling HTML and SVG that only shows things from that which could run or load something."""

import re
from html.parser import HTMLParser

_INERT_TAGS = frozenset(
    """b br caption code col colgroup dd details div dl dt em h1 h2 h3 h4 h5 h6 hr i li ol p pre
    small span strong style sub summary sup table tbody td tfoot th thead tr u ul
    svg g path rect circle ellipse line polygon polyline text tspan title""".split()
)
_ACTIVE_ATTRIBUTE = re.compile(r"^on|href|src|background|action|data$")
_LOADS = re.compile(r"url\s*\(|@import|image-set|\\", re.IGNORECASE)


class _ActiveMarkupFinder(HTMLParser):
    found = _in_style = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._in_style = tag == "style"
        self.found |= tag not in _INERT_TAGS or any(
            _ACTIVE_ATTRIBUTE.search(name) or _LOADS.search(value or "") for name, value in attrs
        )

    def handle_data(self, data: str) -> None:
        # Browsers differ on where <style>, <title> and comments end, so no tag may hide in one.
        self.found |= self._in_style and ("<" in data or bool(_LOADS.search(data)))
        self.found |= self.lasttag == "title" and "<" in data

    def handle_endtag(self, tag: str) -> None:
        self._in_style = False

    def handle_comment(self, data: str) -> None:
        self.found |= "<" in data

    unknown_decl = handle_pi = handle_comment


def is_inert(markup: str) -> bool:
    """Whether showing this HTML or SVG runs and loads nothing."""
    finder = _ActiveMarkupFinder()
    finder.feed(markup)
    return not finder.found and "<" not in finder.rawdata
