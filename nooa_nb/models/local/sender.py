"""The `local` route: a model in a child process, so that its crashes, logs and memory stay there."""

import asyncio
import json
import sys
from collections.abc import Callable
from functools import cache, partial
from importlib.util import find_spec
from tempfile import TemporaryFile

from nooa_nb.core import background
from nooa_nb.core.errors import ConfigError, ModelError
from nooa_nb.core.events import Json
from nooa_nb.core.files import cache_folder
from nooa_nb.core.text import shorten
from nooa_nb.core.user import ask, notify
from nooa_nb.models.failures import failure
from nooa_nb.models.local.coaching import coached
from nooa_nb.models.settings import OnChunk

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_STOP_SECONDS = 0.5
_DEFAULTS = {"max_tokens": 512, "temperature": 0}


@cache
def local_sender(name: str) -> "LocalSender":
    """One process for each model, however many clients use it."""
    return LocalSender(name or DEFAULT_MODEL)


class LocalSender:
    lacks = ("tools", "stream_options")
    context_window = 7000  # of 8192, as the worked examples and the reply need room too

    def __init__(self, name: str) -> None:
        self._name = name
        self.coached = partial(coached, only_copies="smollm2" in name.lower())
        self._may_download = False
        self._one_at_a_time = asyncio.Lock()
        self._child: _Child | None = None

    async def send(self, body: Json, on_chunk: OnChunk) -> None:
        if known := body.get("known_reply"):
            return on_chunk({"choices": [{"message": {"content": known}}], "usage": {"cost": 0}})
        if find_spec("xllamacpp") is None:
            raise ConfigError(
                "The local model needs xllamacpp, which has no build for this system. "
                "Set LLM_MODEL to another model."
            )
        with background.relay(on_chunk) as chunks, background.relay(notify) as notices:
            while size := await background.in_background(self._exchange(body, chunks, notices)):
                self._agree_to_download(size)

    async def aclose(self) -> None:
        await background.in_background(self._close())

    def _agree_to_download(self, size: int) -> None:
        if self._may_download:
            return
        what = f"The local model {self._name} is a one-time download of {size / 1e9:.1f} GB."
        answer = ask(f"{what} Download it? [Y/n] ")
        if answer is None:
            notify(what)
        elif answer.lower() not in ("", "y", "yes"):
            raise ModelError(
                "Nothing was downloaded. Choose a model with `%agent model` or LLM_MODEL."
            )
        self._may_download = True

    async def _close(self) -> None:
        child, self._child = self._child, None
        if child:
            await child.end()

    async def _exchange(
        self, body: Json, on_chunk: OnChunk, on_notice: Callable[[str], None]
    ) -> int:
        """Run one request. Returns the bytes to download first, if that is not yet agreed."""
        async with self._one_at_a_time:
            if self._child is None or self._child.process.returncode is not None:
                await self._close()
                self._child = await _Child.start(self._name)
                background.closers.add(self._close)
            child = self._child
            try:
                child.write({"body": _DEFAULTS | body, "may_download": self._may_download})
                last = await child.read_to_end(on_chunk, on_notice)
            except asyncio.CancelledError:
                if not await child.stop():
                    await self._close()
                raise
            if "died" in last:
                await self._close()
        if "died" in last:
            raise ModelError(
                f"The local model's process ended ({last['died']}). It starts again with the next "
                "request. If this repeats, free some memory or use a smaller model."
            )
        if "error" in last:
            raise failure(self._name, 400, last["error"])
        return int(last.get("download", 0))


class _Child:
    """The process, and its protocol: one JSON object a line, and `end` in a request's last."""

    def __init__(self, process: asyncio.subprocess.Process, read_log: Callable[[], str]) -> None:
        self.process = process
        self._close_log = read_log

    @classmethod
    async def start(cls, name: str) -> "_Child":
        log = TemporaryFile()  # noqa: SIM115
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "nooa_nb.models.local.engine"),
            *(name, str(cache_folder() / "local")),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=log,
            limit=2**24,
            start_new_session=True,  # the kernel's interrupt goes to its whole process group
        )

        def close_log() -> str:
            if log.closed:
                return ""
            with log:
                log.seek(max(0, log.seek(0, 2) - 2000))
                return log.read().decode(errors="replace")

        return cls(process, close_log)

    def write(self, message: Json) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps(message).encode() + b"\n")

    async def read_to_end(self, on_chunk: OnChunk, on_notice: Callable[[str], None]) -> Json:
        assert self.process.stdout
        while (line := await self.process.stdout.readline()).endswith(b"\n"):
            message: Json = json.loads(line)
            if "end" in message:
                return message
            if "notice" in message:
                on_notice(message["notice"])
            else:
                on_chunk(message)
        code = await self.process.wait()
        if code < 0:
            return {"died": f"signal {-code}"}
        last_line = self._close_log().strip().rpartition("\n")[2]
        return {"died": f"exit code {code}: {shorten(last_line, 200)}"}

    async def stop(self) -> bool:
        """Whether it stopped and is fit to go on. It cannot while it loads or reads a prompt."""
        self.write({"stop": True})
        try:
            async with asyncio.timeout(_STOP_SECONDS):
                last = await self.read_to_end(lambda _: None, lambda _: None)
        except TimeoutError:
            return False
        return "died" not in last

    async def end(self) -> None:
        if self.process.returncode is None:
            self.process.kill()
        await self.process.communicate()
        self._close_log()
