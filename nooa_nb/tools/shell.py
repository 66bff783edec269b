"""The built-in tools that run commands, and `monitor`. Models read these docstrings."""

import asyncio
import sys
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Literal

from nooa_nb.core.background import in_background, submit
from nooa_nb.tools.processes import CommandResult, Output, Process, run_program
from nooa_nb.tools.sandbox import ToolError, real_path, sandbox
from nooa_nb.tools.state import current_context
from nooa_nb.tools.textfiles import located_folder

_MOST_TASKS = 50
_LONGEST_LINE = 1_000_000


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
