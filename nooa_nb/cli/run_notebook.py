"""Running a whole notebook, as `nooa-nb run` does."""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client.kernelspec import NoSuchKernel
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError

from nooa_nb.core.errors import ConfigError, NooaError
from nooa_nb.core.saving import replace_file
from nooa_nb.core.secrets import mask_data


class NotebookError(NooaError):
    """A cell failed, ran out of time or ended its kernel."""


def run_notebook(path: Path, output: Path | None, kernel: str | None, seconds: int) -> str:
    """The text of its outputs. `output` gets the executed notebook, also after a failure."""
    notebook, started = _read(path), [0]
    if output and (output.is_dir() or not os.access(output.parent, os.W_OK)):
        raise ConfigError(f"Cannot write {output}. Name a file in a folder that exists.")
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    for cell in cells:  # or those after a failure would seem to have run
        cell.outputs, cell.execution_count = [], None
    client = NotebookClient(
        notebook,
        timeout=seconds,
        kernel_name=kernel or "",
        resources={"metadata": {"path": str(path.parent)}},
        on_cell_start=lambda cell_index, **_: started.append(cell_index + 1),
    )
    try:
        asyncio.run(_execute(client))
    except NoSuchKernel as error:
        raise ConfigError(f"{error}. Name another with --kernel, such as python3.") from None
    except (CellExecutionError, CellTimeoutError, DeadKernelError) as error:
        raise NotebookError(f"{path}, cell {started[-1]}: {_cause(error, seconds)}") from None
    finally:
        if output and started[-1]:
            for cell in cells:  # not the source, which must still run, and may be saved in place
                cell.outputs = nbformat.from_dict(mask_data(cell.outputs))  # type: ignore[no-untyped-call]
            notebook.metadata = nbformat.from_dict(mask_data(notebook.metadata))  # type: ignore[no-untyped-call]
            replace_file(output, f"{nbformat.writes(notebook)}\n".encode())  # type: ignore[no-untyped-call]
    texts = (_text(item).rstrip("\n") for cell in cells for item in cell.outputs)
    return "\n".join(filter(None, texts))


async def _execute(client: NotebookClient) -> None:
    """nbclient's own handler of Ctrl-C takes the kernel away under the cell, and fails an assert."""
    task: Any = asyncio.current_task()

    def take_interrupts(**_: Any) -> None:
        with suppress(RuntimeError):  # on Windows, or off the main thread
            for number in (signal.SIGINT, signal.SIGTERM):
                task.get_loop().add_signal_handler(
                    number, lambda: task.cancelling() or task.cancel()
                )

    client.on_notebook_start = take_interrupts
    try:
        await client.async_execute(stdout=sys.__stderr__)
    except (asyncio.CancelledError, DeadKernelError):
        if task.cancelling():
            raise KeyboardInterrupt from None
        raise


def _read(path: Path) -> Any:
    try:
        notebook = nbformat.reads(path.read_text("utf-8-sig"), as_version=4)  # type: ignore[no-untyped-call]
        nbformat.validate(notebook, relax_add_props=True)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except Exception as error:  # nbformat lets through whatever its parts raise
        cause = str(error).partition("\n")[0][:200]
        raise ConfigError(
            f"{path} is no valid notebook: {cause}. Save it again in Jupyter."
        ) from None
    return notebook


def _cause(error: Exception, seconds: int) -> str:
    if isinstance(error, CellExecutionError):
        return f"{error.ename}: {error.evalue}"
    if isinstance(error, CellTimeoutError):
        return f"it took over {seconds} s. Raise --timeout."
    return "the kernel died."


def _text(output: Any) -> str:
    return str(output.get("text") or output.get("data", {}).get("text/plain", ""))
