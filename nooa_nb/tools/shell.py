"""Commands: the built-in shell tools, `ShellTools` and `monitor`. Models read these docstrings."""

import asyncio
import os
import re
import shlex
import sys
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any, Literal, Self

from nooa_nb.core.background import in_background, submit
from nooa_nb.execution.api_docs import doc
from nooa_nb.execution.step import trusted
from nooa_nb.tools import edits, files
from nooa_nb.tools.processes import Output, Process
from nooa_nb.tools.sandbox import Sandbox, ToolError, current_sandbox, real_path, sandbox
from nooa_nb.tools.state import current_context, holding
from nooa_nb.tools.textfiles import located_folder

_TIMED_OUT = 124  # as timeout(1) has it
_MOST_TASKS = 50
_LONGEST_LINE = 1_000_000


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
        if await _in_time(child, child.finish(), seconds):
            return CommandResult.of(child.output, child.returncode)
        return CommandResult.of(child.output, _TIMED_OUT, f"Stopped after {seconds:g} s.")

    return await in_background(work())


async def _in_time(process: Process, work: Awaitable[Any], seconds: float) -> bool:
    try:
        async with asyncio.timeout(seconds):
            await work
    except BaseException as error:
        await process.end()
        if not isinstance(error, TimeoutError):
            raise
        return False
    return True


def _seconds_left() -> float:
    """A little under the tool's own limit, so that the output so far is not lost."""
    seconds = current_context.get().timeout
    return seconds - min(3, seconds / 4)


async def run_shell_command(
    command: str, description: str = "", is_background: bool = False, dir_path: str = "."
) -> CommandResult:
    """Run a bash command in a new shell, and get its output. For a server, set `is_background`."""
    arguments, folder, process = ["bash", "-c", command], located_folder(dir_path), Process(command)
    if is_background:
        await in_background(process.start(arguments, folder))
        result = CommandResult.of(Output(), 0, f"Started in the background with pid {process.pid}.")
    else:
        result = await run_program(arguments, folder, _seconds_left(), process)
    if is_background or not process.ended.is_set():
        tasks = current_context.get().agent_state.background_tasks
        tasks[process.pid] = process
        for old in [pid for pid, task in tasks.items() if task.ended.is_set()][:-_MOST_TASKS]:
            del tasks[old]
    return result


async def background_task_manage_tool(
    action: Literal["list", "status", "kill"], pid: int | None = None
) -> str:
    """List your background commands, get the output of one by its `pid`, or end it."""
    tasks = current_context.get().agent_state.background_tasks
    if action == "list":
        return "\n".join(map(_status, tasks.values())) or "There is no background command."
    if action not in ("status", "kill") or pid not in tasks:
        raise ToolError(f"Use list, or status or kill with one of these pids: {list(tasks)}.")
    if action == "kill":
        await in_background(tasks[pid].end())
    return f"{_status(tasks[pid])}\n{tasks[pid].output.both}".rstrip()


def _status(task: Process) -> str:
    state = f"ended with code {task.returncode}" if task.ended.is_set() else "running"
    return f"{task.pid} ({state}): {task.title}"


async def run_code_tool(
    code_block: str, timeout: float | None = None, description: str = ""
) -> CommandResult:
    """Run Python in a new process, and get what it prints. `timeout` is in milliseconds."""
    seconds = min(timeout / 1000, _seconds_left()) if timeout else _seconds_left()
    return await run_program([sys.executable, "-"], sandbox().folder, seconds, text=code_block)


async def monitor(cmd: str, cwd: str | Path | None = None) -> AsyncIterator[str]:
    """The lines that a command prints, as they come. Cancelling or closing ends its group."""
    process, rest = Process(cmd), ""
    pieces: asyncio.Queue[str | None] = asyncio.Queue()

    def take(stream: int, text: str) -> None:
        pieces.put_nowait(text)
        process.pipe(1).pause_reading()  # a slow reader holds the command back

    async def next_piece() -> str | None:
        if pieces.empty():
            process.pipe(1).resume_reading()
        return await pieces.get()

    async def mark_the_end() -> None:
        await process.drained.wait()
        pieces.put_nowait(None)

    process.on_output = take
    folder = real_path(cwd) if cwd else sandbox().folder
    await in_background(process.start(["bash", "-c", f"exec 2>&1\n{cmd}"], folder))
    submit(mark_the_end())
    try:
        while (piece := await in_background(next_piece())) is not None:
            *lines, rest = (rest + piece).split("\n")
            if len(rest) > _LONGEST_LINE:
                lines, rest = [*lines, rest], ""
            for line in lines:
                yield line.removesuffix("\r")
        if rest:
            yield rest
    finally:
        await asyncio.shield(in_background(process.end()))


class _Shell:
    """One bash that reads commands from a pipe, and marks the end of each on both streams."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.first_folder = folder, folder
        self._process: Process | None = None
        self._one_command = asyncio.Lock()

    async def run(self, command: str, seconds: float) -> CommandResult:
        async with self._one_command:
            if self._process is None or self._process.exited.is_set():
                await self.close()
                folder = self.folder if self.folder.is_dir() else self.first_folder
                self._process = await Process("bash").start(["bash", "--norc"], folder, stdin=True)
            return await self._run(self._process, command, seconds)

    async def close(self) -> None:
        if self._process:
            await self._process.end()

    async def _run(self, process: Process, command: str, seconds: float) -> CommandResult:
        token, output, done = os.urandom(8).hex(), Output(), asyncio.Event()
        mark = re.compile(rf"\0{token} (\d+) ([^\0]*)\0")
        held, codes = {1: "", 2: ""}, []

        def take(stream: int, text: str) -> None:
            text = held[stream] + text
            if found := mark.search(text):
                text, self.folder = text[: found.start()], Path(found[2])
                codes.append(int(found[1]))
            start = text.rfind("\0", -5000)  # a mark may come in two pieces
            cut = len(text) if found or start < 0 else start
            output.write(stream, text[:cut])
            held[stream] = text[cut:]
            if len(codes) == 2:
                done.set()

        async def wait() -> None:
            watcher = asyncio.ensure_future(process.finish())
            watcher.add_done_callback(lambda _: done.set())
            try:
                await done.wait()
            finally:
                watcher.cancel()

        process.on_output = take
        say = f"printf '\\0{token} %d %s\\0' $_code \"$PWD\""
        line = f"eval {shlex.quote(command)} </dev/null; _code=$?; {say}; {say} >&2\n"
        process.pipe(0).write(line.encode())
        if await _in_time(process, wait(), seconds):
            return CommandResult.of(output, codes[0] if codes else process.returncode)
        note = f"Stopped after {seconds:g} s. The next command gets a new shell in the same folder."
        return CommandResult.of(output, _TIMED_OUT, note)


class ShellTools:
    """A bash that keeps its folder and variables between commands, and tools for its files."""

    def __init__(self, cwd: str | Path = ".") -> None:
        self._root = real_path(cwd)
        if not self._root.is_dir():
            raise ToolError(f"There is no folder {self._root}. Give another cwd.")
        self._shell = shell = _Shell(self._root)
        weakref.finalize(self, lambda: submit(shell.close())).atexit = False

    @property
    def cwd(self) -> Path:
        return self._shell.folder

    async def run(self, cmd: str, timeout: float = 30) -> CommandResult:
        """Run a command. The result is its output, with .stdout, .stderr and .returncode."""
        return await in_background(self._shell.run(cmd, timeout))

    async def read(self, path: str, offset: int = 0, limit: int = 2000) -> str:
        """Read up to `limit` lines of a text file, from line `offset` (the first is 0)."""
        return self._on_file(files.read_file, path, offset, limit)

    async def replace(self, path: str, old: str, new: str) -> str:
        """Replace text that occurs exactly once in a file."""
        return self._on_file(edits.replace, path, old, new)

    async def write_file(self, path: str, content: str) -> str:
        """Write a whole text file."""
        return self._on_file(edits.write_file, path, content)

    async def close(self) -> None:
        """End the shell and all that it started. A later command starts a new one."""
        await in_background(self._shell.close())

    def _on_file(self, tool: Callable[..., str], path: str, *arguments: Any) -> str:
        with holding(current_sandbox, Sandbox(work_dir=self._root)), trusted():
            return tool(str(real_path(path, self.cwd)), *arguments)

    def _for_prompt(self) -> str:
        return doc(self)
