"""Executes the first tutorial on the default model, prints each answer and saves the page.

The tutorial's own assertions compare the answers with plain pandas.
"""

import sys
from pathlib import Path
from typing import Any

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError
from nbconvert import HTMLExporter
from nbformat.v4 import new_code_cell, new_markdown_cell

ROOT = Path(__file__).parent.parent
PAGE = ROOT / "build" / "demo.html"


def print_source(cell: Any, **_: Any) -> None:
    print("\n" + "\n".join(f"> {line}" for line in cell.source.splitlines()), flush=True)


def print_outputs(cell: Any, **_: Any) -> None:
    for output in cell.outputs:
        print(output.get("text") or output.get("data", {}).get("text/plain", ""), flush=True)


def main() -> None:
    (path,) = (ROOT / "notebooks").glob("01_*.ipynb")
    notebook = nbformat.read(path, as_version=4)
    # The cells about Colab and the recording give way, so that nothing is replayed.
    notebook.cells[:3] = [
        new_markdown_cell("# `%%agent` on your data\n\nThese replies were made in this run."),
        new_code_cell("%load_ext nooa_nb"),
    ]
    # Rules draft all the tutorial's code for the local model, and this needs the model itself.
    notebook.cells += [
        new_code_cell("%%agent -> heavy: int\nHow many penguins weigh more than 5 kg?"),
        new_code_cell("assert heavy == (penguins.body_mass_g > 5000).sum()"),
    ]
    assert not any("set_replay" in cell.source for cell in notebook.cells)
    PAGE.parent.mkdir(exist_ok=True)
    print("The first run downloads the local model (3.4 GB), unless LLM_MODEL names another.")
    client = NotebookClient(
        notebook,
        timeout=None,
        resources={"metadata": {"path": PAGE.parent}},
        on_cell_execute=print_source,
        on_cell_executed=print_outputs,
    )
    try:
        client.execute()
    except CellExecutionError as error:
        sys.exit(f"{error.ename}: {error.evalue}")
    PAGE.write_text(HTMLExporter().from_notebook_node(notebook)[0], "utf-8")
    print(f"\nWrote {PAGE}")


if __name__ == "__main__":
    main()
