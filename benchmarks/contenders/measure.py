"""Times one contender in this process: `measure.py CONTENDER JOB BASE_URL`. Prints one JSON line.

A contender module has `typed(base)`, which gives an async function from text to a ticket's topic.
It may have `steps(base)` and `frame(base)`, which give async functions that return 10.
"""

import asyncio
import importlib
import json
import re
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from typing import Any

BATCH, CONCURRENCY = 1000, 50


def peak_megabytes() -> float:
    """Not `ru_maxrss`, which starts at the parent's size."""
    with open("/proc/self/status") as status:
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read())[0]) / 1024


async def median_ms(call: Callable[[], Awaitable[Any]], expected: Any, repeats: int) -> float:
    times = []
    for _ in range(repeats + 10):
        started = time.perf_counter()
        assert await call() == expected
        times.append(time.perf_counter() - started)
    return statistics.median(times[10:]) * 1000


async def calls_a_second(ask: Callable[[str], Awaitable[str]]) -> float:
    numbers = iter(range(BATCH))

    async def worker() -> None:
        for number in numbers:
            assert await ask(f"Message {number}") == "billing"

    started = time.perf_counter()
    await asyncio.gather(*(worker() for _ in range(CONCURRENCY)))
    return BATCH / (time.perf_counter() - started)


async def main(contender: Any, job: str, base: str) -> dict[str, float]:
    if job == "first":
        assert await contender.typed(base)("I was charged twice.") == "billing"
        return {
            "answered": time.time(),
            "memory": peak_megabytes(),
        }
    if job == "typed":
        ask = contender.typed(base)
        one = await median_ms(lambda: ask("I was charged twice."), "billing", 200)
        return {"typed": one, "batch": await calls_a_second(ask)}
    if not hasattr(contender, job):
        return {}
    if job == "steps":
        return {"steps": await median_ms(contender.steps(base), 10, 30)}
    import numpy as np
    import pandas as pd

    rows = np.arange(1_000_000)
    columns = {"order": rows, "region": np.array(["north", "south", "east", "west"])[rows % 4]}
    columns |= {"revenue": rows * 0.37, "units": rows % 7, "day": pd.to_datetime(rows, unit="m")}
    assert await contender.frame(base)(pd.DataFrame(columns)) == 10
    return {"frame": 0}


if __name__ == "__main__":
    name, job, base = sys.argv[1:]
    print(
        "\n" + json.dumps(asyncio.run(main(importlib.import_module(name), job, base))), flush=True
    )
