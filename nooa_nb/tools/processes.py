"""Child processes on the background loop. Each has a group of its own, which ends with ours."""

import asyncio
import codecs
import os
import signal
import subprocess
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from nooa_nb.core import background
from nooa_nb.core.text import BoundedText
from nooa_nb.tools.sandbox import ToolError
from nooa_nb.tools.textfiles import learn_keys_in

KEPT_OUTPUT = 40_000
TIMED_OUT = 124  # as timeout(1) has it
_LAST_OUTPUT_SECONDS = 0.2


class Output:
    """What a command printed, in bounded memory: each stream, and both as they came."""

    def __init__(self) -> None:
        self.both, self.stdout, self.stderr = (BoundedText(KEPT_OUTPUT) for _ in range(3))

    def write(self, stream: int, text: str) -> None:
        self.both.write(text)
        (self.stdout if stream == 1 else self.stderr).write(text)


class Process(asyncio.SubprocessProtocol):
    """Use it on the background loop only. `on_output` gets a stream's number and its next text."""

    transport: asyncio.SubprocessTransport

    def __init__(self, title: str) -> None:
        self.title = title
        self.output = Output()
        self.on_output: Callable[[int, str], None] = self.output.write
        self.exited, self.drained, self.ended = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._ending = asyncio.Event()
        self._decoders = {n: codecs.getincrementaldecoder("utf-8")("replace") for n in (1, 2)}

    async def start(self, arguments: list[str], folder: Path, stdin: bool = False) -> Self:
        if os.name != "posix":
            raise ToolError("Commands need Linux, macOS or WSL.")
        learn_keys_in(folder)
        self.transport, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            *arguments,
            cwd=folder,
            stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
            env={**os.environ, "PAGER": "cat", "GIT_PAGER": "cat", "PYTHONUNBUFFERED": "1"},
            start_new_session=True,
        )
        self.pid = self.transport.get_pid()
        # Its input closes when this process ends, even by SIGKILL.
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -9 -{self.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        background.closers.add(self.end)
        self._keeper = asyncio.create_task(self._keep(watchdog))
        return self

    @property
    def returncode(self) -> int | None:
        return self.transport.get_returncode()

    def pipe(self, number: int) -> Any:
        return self.transport.get_pipe_transport(number)

    async def finish(self) -> None:
        """Wait for the command, but not for what it left running with `&`."""
        await self.exited.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(_LAST_OUTPUT_SECONDS):
                await self.drained.wait()
        if not self._signal(0):
            await self.end()

    async def end(self) -> None:
        """End the whole group."""
        self._ending.set()
        await self.ended.wait()

    async def _keep(self, watchdog: "subprocess.Popen[bytes]") -> None:
        while not self._ending.is_set() and (self._signal(0) or not self.drained.is_set()):
            with suppress(TimeoutError):
                await asyncio.wait_for(self._ending.wait(), 0.5)
        self.pipe(1).resume_reading()
        for number in (signal.SIGTERM, signal.SIGKILL):
            if self._signal(number):
                with suppress(TimeoutError):
                    await asyncio.wait_for(self.drained.wait(), 1)
        await self.exited.wait()
        with watchdog:
            watchdog.kill()
        self.transport.close()
        background.closers.discard(self.end)
        self.ended.set()

    def _signal(self, number: int) -> bool:
        try:
            os.killpg(self.pid, number)
        except (ProcessLookupError, PermissionError):
            return False
        return True

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.on_output(fd, self._decoders[fd].decode(data))

    def process_exited(self) -> None:
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()


class CommandResult(str):
    """All that a command printed, with its `stdout`, `stderr` and `returncode`."""

    stdout: str
    stderr: str
    returncode: int

    @classmethod
    def of(cls, output: Output, code: int | None, note: str = "") -> Self:
        ending = note or (f"Exit code: {code}" if code else "")
        result = cls("\n".join(filter(None, [str(output.both).rstrip("\n"), ending])))
        result.stdout, result.stderr = str(output.stdout), str(output.stderr)
        result.returncode = code or 0
        return result


async def run_program(
    arguments: list[str],
    folder: Path,
    seconds: float,
    process: Process | None = None,
    text: str = "",
) -> CommandResult:
    """Run a program to its end, with `text` as its input. Cancelling ends its group."""
    child = process or Process(arguments[0])

    async def work() -> CommandResult:
        await child.start(arguments, folder, stdin=bool(text))
        if text:
            child.pipe(0).write(text.encode())
            child.pipe(0).close()
        if await in_time(child, child.finish(), seconds):
            return CommandResult.of(child.output, child.returncode)
        return CommandResult.of(child.output, TIMED_OUT, f"Stopped after {seconds:g} s.")

    return await background.in_background(work())


async def in_time(process: Process, work: Awaitable[Any], seconds: float) -> bool:
    """Whether `work` was done in time. If not, or if it is cancelled, the process is ended."""
    try:
        async with asyncio.timeout(seconds):
            await work
    except BaseException as error:
        await process.end()
        if not isinstance(error, TimeoutError):
            raise
        return False
    return True
