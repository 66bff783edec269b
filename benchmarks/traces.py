"""What tracing costs, and how quickly the browser answers. Usage: traces.py [EVENTS]

Times are those of the kernel's side, up to the JSON for the page. What is drawn is a fixed
number of rows, however big the trace is.
"""

import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

from nooa_nb import Agent, FakeLLMClient, no_trace, set_default_model
from nooa_nb.core.spans import store
from nooa_nb.traces.files import encode, write_trace
from nooa_nb.traces.records import record
from nooa_nb.traces.stored import StoredIndex

WORDS = "orders revenue month region total mean duplicate customer price rows column".split()


class Clerk(Agent):
    def traced(self) -> None:
        return None

    @no_trace
    def untraced(self) -> None:
        return None

    def count(self, note: str) -> str:
        """Count what the note asks for."""
        ...


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def steps(number: int) -> list[str]:
    words = random.Random(0).choices
    code = (
        "```python\nnames = {}\nsizes = {{name: len(name) * {} for name in names}}\n"
        "print(sorted(sizes.items()))\n```"
    )
    return [code.format(words(WORDS, k=12), n) for n in range(number - 1)] + ["All counted."]


def copies(events: int, one_trace: bool) -> Iterator[dict]:
    """A real five-step run, again and again under new ids."""
    store.clear()
    Clerk(llm=FakeLLMClient(steps(5))).count("How many orders are there in each region?")
    run = [record(span) for span in store.spans()]
    for number in range(events // sum(len(span["detail"]["events"]) for span in run) + 1):
        ids = {span["id"]: os.urandom(8).hex() for span in run}
        for span in run:
            yield span | {
                "trace_id": f"{0 if one_trace else number:032x}",
                "id": ids[span["id"]],
                "parent": ids.get(span["parent"]),
                "start": span["start"] + number,
                "end": span["end"] + number,
            }


def browse(events: int, one_trace: bool, path: Path) -> None:
    write_trace(path, copies(events, one_trace))
    began = time.perf_counter()
    index = StoredIndex(path)
    encode(view := index.view({}))
    opened = time.perf_counter() - began
    shape = "one tree" if one_trace else f"{view['total']:,} runs"
    print(f"{events:,} events as {shape} ({path.stat().st_size / 1e6:.0f} MB): open {opened:.2f} s")
    click = {"run": view["runs"][-1]["id"], "span": view["panes"][0]["rows"][-2]["id"]}
    for name, state in {
        "click": {"panes": [click]},
        "search, many hits": {"query": "revenue"},
        "search, no hit": {"query": "penguins"},
        "errors only": {"errors": True},
    }.items():
        print(f"  {name}: {1e3 * seconds(lambda s=state: encode(index.view(s))):.0f} ms")


def span_cost(calls: int) -> None:
    def each(method: Callable[[], None]) -> float:
        return median(seconds(lambda: [method() for _ in range(calls)]) for _ in range(3)) / calls

    agent = Clerk()
    print(f"tracing adds {1e6 * (each(agent.traced) - each(agent.untraced)):.1f} µs a span")


def cell_size() -> None:
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "nooa_nb")
    set_default_model(FakeLLMClient(steps(10)))
    with capture_output() as captured:
        shell.run_cell_magic("agent", "", "Count the orders.")
    size = len(json.dumps([output.data for output in captured.outputs], indent=1))
    print(f"a ten-step cell adds {size / 1e3:.1f} kB to the notebook")


if __name__ == "__main__":
    total = int(sys.argv[1]) if sys.argv[1:] else 100_000
    with tempfile.TemporaryDirectory() as folder:
        for as_one in (False, True):
            browse(total, as_one, Path(folder, "trace.jsonl"))
    span_cost(total // 4)
    cell_size()
