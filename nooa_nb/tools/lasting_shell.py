"""`ShellTools`: one bash that lasts between commands. Models read its docstrings."""

import asyncio
import os
import re
import shlex
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nooa_nb.core.background import in_background, submit
from nooa_nb.execution.api_docs import doc
from nooa_nb.execution.step import trusted
from nooa_nb.tools import edits, files
from nooa_nb.tools.processes import TIMED_OUT, CommandResult, Output, Process, in_time
from nooa_nb.tools.sandbox import Sandbox, ToolError, current_sandbox, real_path
from nooa_nb.tools.state import holding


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
        if await in_time(process, wait(), seconds):
            return CommandResult.of(output, codes[0] if codes else process.returncode)
        note = f"Stopped after {seconds:g} s. The next command gets a new shell in the same folder."
        return CommandResult.of(output, TIMED_OUT, note)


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
