"""Browse a trace folder or a saved notebook's runs."""

import argparse
import hmac
import json
import secrets
import webbrowser
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qs, urlsplit

from nooa_nb.core.errors import ConfigError
from nooa_nb.traces.files import encode
from nooa_nb.traces.index import Index
from nooa_nb.traces.stored import StoredIndex

_LARGEST_QUESTION = 1_000_000
_POLICY = (
    "default-src 'none'; script-src 'nonce-{nonce}'; style-src 'unsafe-inline'; connect-src 'self'; "
    "img-src data:; media-src data:; object-src blob:; frame-src blob:; frame-ancestors 'none'"
)
_PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Traces</title>
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<style>:root {{ color-scheme: light dark; --nt-height: calc(100vh - 16px) }} {style}</style>
<body><script type="module" nonce="{nonce}">{script}</script>"""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", help="a trace folder, a .jsonl file from one, or a notebook")
    parser.add_argument("--port", type=int, default=0, help="default: any free one")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def main(arguments: argparse.Namespace) -> int:
    with Viewer(StoredIndex(arguments.path), arguments.port) as viewer, suppress(KeyboardInterrupt):
        print(f"{viewer.url}\nPress Ctrl+C to stop.", flush=True)
        if not arguments.no_browser:
            webbrowser.open(viewer.url)
        viewer.serve_forever()
    return 0


class Viewer(ThreadingHTTPServer):
    def __init__(self, index: Index, port: int = 0) -> None:
        self.index, self.token = index, secrets.token_urlsafe(24)
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            raise ConfigError(f"Port {port} cannot be used ({error}). Leave --port out.") from None
        self.url = f"http://127.0.0.1:{self.server_port}/?token={self.token}"


class _Handler(BaseHTTPRequestHandler):
    server: Viewer
    timeout = 30

    def log_message(self, *_: Any) -> None:
        """A log would only repeat the token."""

    def do_GET(self) -> None:
        if self._is_allowed("/"):
            static, nonce = files("nooa_nb.notebook") / "static", secrets.token_urlsafe()
            style, *scripts = (
                (static / name).read_text(encoding="utf-8")
                for name in ("browser.css", "browser.js", "page.js")
            )
            page = _PAGE.format(style=style, script="\n".join(scripts), nonce=nonce)
            self._send(200, page.encode(), "text/html", nonce)

    def do_POST(self) -> None:
        if not self._is_allowed("/view"):
            return
        index = self.server.index
        try:
            size = max(0, min(int(self.headers["Content-Length"]), _LARGEST_QUESTION))
            question = json.loads(self.rfile.read(size))
            with index.lock:
                index.refresh()
                is_known = question.get("known") == index.version
                answer = b"" if is_known else encode(index.view(question["state"]))
        except (ValueError, TypeError, LookupError, AttributeError):
            self._send(400, b"That is no question of the trace browser.")
        else:
            self._send(200 if answer else 204, answer, "application/json")

    def _is_allowed(self, path: str) -> bool:
        url = urlsplit(self.path)
        token = parse_qs(url.query).get("token", [""])[0]
        if not hmac.compare_digest(token.encode(), self.server.token.encode()):
            self._send(403, b"Open the whole address that nooa-nb view printed, with its token.")
        elif url.path != path:
            self._send(404, b"There is no such page.")
        else:
            return True
        return False

    def _send(self, status: int, body: bytes, kind: str = "text/plain", nonce: str = "") -> None:
        self.send_response(status)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.send_header("Content-Security-Policy", _POLICY.format(nonce=nonce or "none"))
        self.send_header("Referrer-Policy", "no-referrer")
        self.send_header("Cache-Control", "no-store")
        self.send_header("X-Content-Type-Options", "nosniff")
        with suppress(ConnectionError):  # the page was closed meanwhile
            self.end_headers()
            self.wfile.write(body)
