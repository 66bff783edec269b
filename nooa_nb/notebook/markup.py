"""Pieces of a run as static HTML, each with its plain-text twin. All text is escaped here."""

import re
from dataclasses import dataclass, field
from functools import cache, partial
from html import escape
from typing import Any

from nooa_nb.core.secrets import mask

# Grays with transparency suit light and dark themes alike.
_PRE = "margin:0;white-space:pre-wrap;overflow-wrap:anywhere;background:none;border:0"
_CODE = "margin:4px 0;padding:6px 10px;border-radius:4px;background:#8881"
_OUTPUT = "margin:4px 0;padding:2px 10px;max-height:24em;overflow:auto;border-left:2px solid "
_FAINT = "margin:4px 0;opacity:.65;font-size:.9em"
# Tags around names, punctuation and spaces would be most of a saved cell.
_UNCOLORED = re.compile(r'<span class="(?:n|nn|p|w)">([^<]*)</span>')
_LONGEST_HIGHLIGHTED = 5_000


@dataclass(frozen=True)
class Piece:
    html: str
    text: str
    data: dict[str, Any] = field(default_factory=dict)  # further MIME types, which no one sees


def bundle(pieces: list[Piece]) -> dict[str, Any]:
    # The classes keep MathJax from reading prices as formulas.
    html = (
        f'<div class="nooa tex2jax_ignore mathjax_ignore">{"".join(p.html for p in pieces)}</div>'
    )
    data = {mime: value for piece in pieces for mime, value in piece.data.items()}
    return {"text/html": html, "text/plain": "\n".join(p.text for p in pieces if p.text), **data}


def prose(text: str) -> Piece:
    return Piece(_markdown().render(text := mask(text)), text)


def code(source: str, highlighted: bool = True) -> Piece:
    source = mask(source)
    inner = (
        _highlight(source) if highlighted and len(source) < _LONGEST_HIGHLIGHTED else escape(source)
    )
    html = f'<div class="highlight" style="{_CODE}"><pre style="{_PRE}">{inner}</pre></div>'
    return Piece(html, f"```python\n{source}\n```")


def output(text: str, failed: bool = False) -> Piece:
    text, color = mask(text), "#d33" if failed else "#8885"
    return Piece(
        f'<div style="{_OUTPUT}{color}"><pre style="{_PRE}">{escape(text)}</pre></div>', text
    )


def result(text: str) -> Piece:
    text = mask(text)
    return Piece(f'<pre style="{_PRE};padding:4px 0;font-weight:600">{escape(text)}</pre>', text)


def status(text: str) -> Piece:
    return Piece(f'<div style="{_FAINT}">{escape(text := mask(text))}</div>', text)


def folded(summary: str, pieces: list[Piece]) -> Piece:
    summary, inner = mask(summary), "".join(piece.html for piece in pieces)
    html = f'<details><summary style="{_FAINT};cursor:pointer">{escape(summary)}</summary>{inner}</details>'
    return Piece(html, "\n".join([summary, *(piece.text for piece in pieces)]))


@cache
def _markdown() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"html": False}).disable("image")


def _highlight(source: str) -> str:
    return _UNCOLORED.sub(r"\1", str(_highlighter()(source)).rstrip("\n"))


@cache
def _highlighter() -> Any:
    from pygments import highlight
    from pygments.formatters.html import HtmlFormatter
    from pygments.lexers.python import PythonLexer

    return partial(highlight, lexer=PythonLexer(), formatter=HtmlFormatter(nowrap=True))
