"""The child process of the `local` route: runs llama.cpp, and answers on stdout.

It is given the model's name and a cache folder, and ends when its stdin closes.
"""

import json
import os
import queue
import secrets
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import psutil
import xllamacpp

from nooa_nb.core.events import Json
from nooa_nb.models.local.weights import DownloadNeededError, gguf_of, kept_as

_WINDOW = 8192
_EARLIER_PROMPTS_MB = 1024  # lets two conversations take turns without being read again
_MOST_THREADS = 8  # more gain little, and lose much in a container with a share of the cores
_OPENINGS_KEPT = 4
_GUESS_FROM_PROMPT = xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE


class Engine:
    def __init__(self, name: str, cache: Path) -> None:
        self._name, self._cache = name, cache
        # The engine's own prints must not land in the protocol.
        self._out = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)
        self._requests: queue.Queue[tuple[Json, threading.Event]] = queue.Queue()
        self._model: Model | None = None

    def serve(self) -> None:
        threading.Thread(target=self._listen, daemon=True).start()
        while True:
            request, stop = self._requests.get()
            try:
                self._answer(request, stop)
                self._say(end=True)
            except DownloadNeededError as needed:
                self._say(end=True, download=needed.args[0])
            except Exception as error:
                self._say(end=True, error=str(error))

    def _answer(self, request: Json, stop: threading.Event) -> None:
        def notify(text: str) -> None:
            self._say(notice=text)

        def pass_on(chunks: Json | list[Json] | None) -> bool:
            for chunk in chunks if isinstance(chunks, list) else filter(None, [chunks]):
                if "usage" in chunk:
                    chunk["usage"]["cost"] = 0
                self._say(**({"error": chunk} if "message" in chunk else chunk))
            return stop.is_set()

        if self._model is None:
            self._cache.mkdir(parents=True, exist_ok=True)
            weights = gguf_of(self._name, self._cache, request["may_download"], notify)
            self._model = Model(weights, self._cache)
        body = request["body"]
        if fixed := body.pop("fixed_messages", 0):
            self._model.have_read(body["messages"][:fixed], notify)
        self._model.server.handle_chat_completions(_for_engine(body), pass_on)

    def _listen(self) -> None:
        stop = threading.Event()
        for line in sys.stdin:
            if "stop" in (message := json.loads(line)):
                stop.set()
            else:
                stop = threading.Event()
                self._requests.put((message, stop))
        os._exit(0)

    def _say(self, **message: Any) -> None:
        self._out.write(json.dumps(message) + "\n")
        self._out.flush()


class Model:
    """llama.cpp's server. It listens on a loopback port, with a key that only this process has."""

    def __init__(self, weights: Path, cache: Path) -> None:
        self._weights, self._cache = weights, cache
        self._key = secrets.token_hex()
        self._read: set[Path] = set()
        params = xllamacpp.CommonParams()
        params.model.path, params.slot_save_path = str(weights), f"{cache}{os.sep}"
        params.n_ctx, params.n_parallel, params.cache_ram_mib = _WINDOW, 1, _EARLIER_PROMPTS_MB
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = _threads()
        params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
        # Code repeats its prompt, and checking a guess is three times as fast as writing.
        params.speculative.types = [_GUESS_FROM_PROMPT]
        params.speculative.ngram_simple.size_n, params.speculative.ngram_simple.size_m = 4, 7
        params.api_keys, params.ui, params.warmup, params.fit_params = (
            [self._key],
            False,
            False,
            False,
        )
        try:
            self.server = xllamacpp.Server(params)
        except RuntimeError:
            raise RuntimeError(
                f"llama.cpp could not load {weights}. Is it a whole GGUF model?"
            ) from None

    def have_read(self, opening: list[Json], notify: Callable[[str], None]) -> None:
        """The state after the toolkit's own opening is kept on disk, as reading it is slow."""
        kept = kept_as(self._cache, self._weights, opening, xllamacpp.__version__)
        kept = kept.with_suffix(".opening")
        if kept in self._read:
            return
        self._read.add(kept)
        if kept.exists() and self._slot("restore", kept):
            return
        notify("The model reads its instructions. This happens once.")
        messages = [*opening, {"role": "user", "content": ""}]
        self.server.handle_chat_completions({"messages": messages, "max_tokens": 1})
        with suppress(OSError):  # without it, the next start is only slower
            if self._slot("save", partial := kept.with_suffix(f".{os.getpid()}.opening")):
                partial.replace(kept)
            for old in sorted(self._cache.glob("*.opening"), key=os.path.getmtime)[
                :-_OPENINGS_KEPT
            ]:
                old.unlink()

    def _slot(self, action: str, file: Path) -> bool:
        connection = HTTPConnection(self.server.listening_address.removeprefix("http://"))
        body, headers = (
            json.dumps({"filename": file.name}),
            {"Authorization": f"Bearer {self._key}"},
        )
        connection.request("POST", f"/slots/0?action={action}", body, headers)
        with connection.getresponse() as response:
            return response.status == 200


def _threads() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else _MOST_THREADS
    return min(psutil.cpu_count(logical=False) or 1, allowed, _MOST_THREADS)


def _for_engine(body: Json) -> Json:
    body |= {"stream": True, "stream_options": {"include_usage": True}}
    schema = body.pop("response_format", {}).get("json_schema", {}).get("schema")
    if regex := body.pop("regex", None):
        unless = f" & ~{_lark(body.pop('not_regex'))}" if "not_regex" in body else ""
        body["grammar"] = f"start: REPLY\nREPLY: {_lark(regex)}{unless}"
    elif schema:
        # Free whitespace lets a small model pad without end.
        spacing = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        closed = {**_closed(schema), "x-guidance": {**spacing, "lenient": True}}
        body["grammar"] = f"start: %json {json.dumps(closed)}"
    if "grammar" in body:
        body["grammar"] = f"%llguidance {{}}\n{body['grammar']}"
    return body


def _lark(regex: str) -> str:
    return "/" + regex.replace("/", r"\/").replace("\n", r"\n") + "/"


def _closed(schema: Any) -> Any:
    """Records take only their own fields, or a small model invents more."""
    if isinstance(schema, list):
        return [_closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    is_record = schema.get("type") == "object" and "properties" in schema
    closed = {key: _closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **closed} if is_record else closed


if __name__ == "__main__":
    Engine(sys.argv[1], Path(sys.argv[2])).serve()
