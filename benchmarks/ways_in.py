"""Our own time through each way in: `python benchmarks/ways_in.py [REPEATS=5] [SCALE=1]`.

The endpoint answers at once. All but the command line run in a real kernel, one call to a cell, so
their times include what they display. A figure is the median, after one call that is not counted.
SCALE shrinks the large inputs, for a quick check.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import urlopen

from instant_endpoint import TALK, TICKET, instant_endpoint
from jupyter_client.manager import start_new_kernel

HERE = Path(__file__).parent
SETUP = """\
%load_ext nooa_nb
import json, time
from nooa_nb import form, set_default_model
from ways_in_agents import Support, Ticket, configured, message, model, table
"""
TIMED = "_started = time.perf_counter()\n{}\nprint('took', time.perf_counter() - _started)"


class Job(NamedTuple):
    """`ways` holds, for each way in, the code that prepares a call on size `n`, and the call."""

    title: str
    sizes: tuple[int, int]
    batch_sizes: tuple[int, int]
    check: str
    ways: dict[str, tuple[str, str]]


TYPED = Job(
    "Typed call, by characters of text",
    (100, 30_000),
    (10, 500),
    f"assert result == Ticket(**{TICKET})",
    {
        "magic": (
            "text = message(n); set_default_model(model('typed'))\n%agent reset",
            "get_ipython().run_cell_magic('agent', '-> result: Ticket', text)",
        ),
        "blocking method": ("text = message(n)", "result = Support().triage(text)"),
        "awaited method": ("text = message(n)", "result = await Support().triage_async(text)"),
        "configured agent": (
            "text = message(n); agent = configured('typed')",
            "result = Ticket.model_validate_json(agent.run(text))",
        ),
        "widget": (
            "shown = form(Support().triage); shown.inputs['text'].value = message(n)",
            "shown.button.click(); result = shown.result",
        ),
        "map": (
            "texts = [f'{message(100)} {row}' for row in range(n)]",
            "*_, result = Support().triage.map(texts)",
        ),
    },
)
STEPS = Job(
    "Five code steps, by rows of a table",
    (100, 1_000_000),
    (10, 50),
    "assert result == 10",
    {
        "magic": (
            "sales = table(n); set_default_model(model('table'))\n%agent reset",
            "get_ipython().run_cell_magic('agent', '-> result: int', 'Add five units of sales.')",
        ),
        "blocking method": ("table(n);", "result = Support().survey(n)"),
        "awaited method": ("table(n);", "result = await Support().survey_async(n)"),
        "configured agent": (
            "table(n); agent = configured('table', n)",
            "result = int(agent.run('Add five units of sales.'))",
        ),
        "widget": (
            "table(n); shown = form(Support().survey); shown.inputs['rows'].value = str(n)",
            "shown.button.click(); result = shown.result",
        ),
        "map": (
            "rows = range(100, 100 + n); [*map(table, rows)];",
            "*_, result = Support().survey.map(rows)",
        ),
    },
)


@contextmanager
def kernel() -> Iterator[Callable[[str], list[tuple[int, str]]]]:
    """A fresh kernel, as a function from a cell to its outputs, each with when it got here."""
    manager, client = start_new_kernel(cwd=str(HERE), stderr=subprocess.DEVNULL)

    def run(code: str) -> list[tuple[int, str]]:
        outputs = []

        def take(message: dict[str, Any]) -> None:
            content = message["content"]
            text = content.get("text") or content.get("data", {}).get("text/plain", "")
            outputs.append((time.time_ns(), text))

        reply = client.execute_interactive(code, output_hook=take, allow_stdin=False, timeout=120)
        if reply["content"]["status"] != "ok":
            sys.exit(f"{code}\nfailed:\n" + "\n".join(reply["content"]["traceback"]))
        return outputs

    try:
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def milliseconds(run: Any, code: str) -> float:
    printed = "".join(text for _, text in run(TIMED.format(code)))
    return 1000 * float(re.findall(r"took (\S+)\n", printed)[-1])


def in_kernel(run: Any, job: Job, way: str, size: int) -> float:
    prepare, call = job.ways[way]
    run(f"n, result = {size}, None\n{prepare}")
    taken = milliseconds(run, call)
    run(job.check)
    return taken


def on_command_line(job: Job, size: int) -> float:
    """A whole process. For code steps, it also imports pandas and makes the table."""
    from ways_in_agents import message

    if job is TYPED:
        method, arguments, given, expected = "triage", ["-"], message(size), TICKET
    else:
        method, arguments, given, expected = "survey", ["--args", f'{{"rows": {size}}}'], "", 10
    command = [Path(sys.executable).with_name("nooa-nb"), "run", f"ways_in_agents:Support.{method}"]
    started = time.perf_counter()
    printed = subprocess.check_output([*command, *arguments], input=given, text=True, cwd=HERE)
    taken = time.perf_counter() - started
    assert json.loads(printed) == expected, printed
    return 1000 * taken


def print_table(run: Any, job: Job, repeats: int, scale: float) -> None:
    def sizes(small: int, large: int) -> list[int]:
        return [small, *(max(round(scale * large * times), small) for times in (1, 10))]

    def row(title: str, figures: list[float]) -> None:
        cells = (f"{figure:,.{0 if figure > 100 else 1}f}" for figure in figures)
        print(f"| {title} | {' | '.join(cells)} |", flush=True)

    def median(measure: Callable[..., float], *arguments: Any, times: int = repeats) -> float:
        return statistics.median(measure(*arguments) for _ in range(times))

    inputs, batches = sizes(*job.sizes), sizes(*job.batch_sizes)
    print(f"\n| {job.title}, ms | {' | '.join(f'{size:,}' for size in inputs)} |\n|-|-|-|-|")
    for way in job.ways:
        in_kernel(run, job, way, batches[0] if way == "map" else inputs[0])
        if way == "map":
            title = f"`map`, for each of {' / '.join(f'{size:,}' for size in batches)} small inputs"
            row(title, [in_kernel(run, job, way, size) / size for size in batches])
        else:
            row(way, [median(in_kernel, run, job, way, size) for size in inputs])
    on_command_line(job, inputs[0])
    times = min(repeats, 3)
    row("command line", [median(on_command_line, job, size, times=times) for size in inputs])


def first_word_delay(run: Any, task: str) -> float:
    """From the endpoint's sending of the word to the first display that holds it."""
    for arrived, text in run(f"%%agent\n{task}"):
        if sent := re.search(r"At(\d{19})", text):
            return (arrived - int(sent[1])) / 1e6
    raise AssertionError("the word was never shown")


def print_first_impressions(repeats: int) -> None:
    figures = []
    for _ in range(min(repeats, 3)):
        with kernel() as run:
            run("import time")
            loading = milliseconds(run, "%load_ext nooa_nb")
            run(f"{SETUP}sales = table(100)\nset_default_model(model('slow-talk'))")
            tasks = ("Hello.", "Hello again.", next(iter(TALK)))
            figures.append([loading, *(first_word_delay(run, task) for task in tasks)])
    titles = ("`%load_ext nooa_nb`", "First word on screen, first cell", "The same, a later cell",
              "The same, after a code step")  # fmt: skip
    print("\n| In a fresh kernel, ms | median | slowest |\n|-|-|-|")
    for title, column in zip(titles, zip(*figures, strict=True), strict=True):
        print(f"| {title} | {statistics.median(column):.1f} | {max(column):.1f} |")


def print_prefix_shares(address: str) -> None:
    print("\n| Share of a request already sent, ten turns | lowest | mean | at 90% or more |")
    print("|-|-|-|-|")
    with kernel() as run:
        run(SETUP)
        remarks = [f"Say more about point {n}." for n in range(len(TALK))]
        talks = {"a step a turn": (list(TALK), 2), "words only": (remarks, 1)}
        for (kind, (tasks, requests)), mode in product(talks.items(), ("native", "text")):
            run("globals().pop('best', None); sales = table(1000)\n%agent reset")
            run(f"set_default_model(model('talk', tool_call_mode={mode!r}))")
            for task in tasks:
                run(f"%%agent\n{task}")
            with urlopen(f"{address}/latest") as response:  # ASCII, so a character is a byte
                bodies = json.load(response)[-requests * len(tasks) :]
            assert tasks[0] in bodies[0]
            assert not any(task in bodies[0] for task in tasks[1:])
            same = [len(os.path.commonprefix(pair)) for pair in pairwise(bodies)]  # noqa: RUF071
            shares = [size / len(body) for size, body in zip(same, bodies[1:], strict=True)]
            enough = f"{sum(share >= 0.9 for share in shares)} of {len(shares)}"
            print(
                f"| {kind}, {mode} tools | {min(shares):.1%} | {statistics.mean(shares):.1%} | {enough} |"
            )


def main(repeats: str = "5", scale: str = "1") -> None:
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with instant_endpoint() as address:
        os.environ["BENCHMARK_ENDPOINT"] = address
        for job in (TYPED, STEPS):
            with kernel() as run:
                run(SETUP)
                print_table(run, job, int(repeats), float(scale))
        print_first_impressions(int(repeats))
        print_prefix_shares(address)


if __name__ == "__main__":
    main(*sys.argv[1:])
