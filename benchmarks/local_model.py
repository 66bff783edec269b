"""The default local model: its first answer on a first and a second start, its memory, and Stop.

The weights must have been downloaded. Each start has a new process, and the first an empty cache.
"""

import asyncio
import os
import tempfile
import time

import pandas as pd
import psutil
from huggingface_hub import constants

from nooa_nb import Agent, Task, get_llm_client
from nooa_nb.agents.cells import Cell, cell_run
from nooa_nb.agents.runs import execute
from nooa_nb.core.protocols import Request

REQUESTS = 40
SYSTEM = "You answer questions on arithmetic with one number and nothing else. " * 20


def memory() -> float:
    return max(child.memory_info().rss for child in psutil.Process().children()) / 1e9


async def main() -> None:
    client = get_llm_client("local")
    namespace = {"sales": pd.DataFrame({"qty": [3, 4], "price": [2.5, 1.5]})}
    for start in ("First", "Second"):
        await client.aclose()
        started = time.perf_counter()
        run = cell_run(Agent(llm=client), Cell("What is the mean size?"), namespace)
        await execute(run)
        assert run.usage.output_tokens, "a draft answered, so the model did not start"
        print(f"{start} start, to the answer: {time.perf_counter() - started:.0f} s")

    sizes = []
    for number in range(REQUESTS):
        await client.reply(Request(SYSTEM, [Task(f"{number} + 1?")], params={"max_tokens": 3}))
        sizes.append(memory())
    print(f"Memory: {sizes[0]:.2f} GB, and {sizes[-1]:.2f} GB after {REQUESTS} requests")

    writing = asyncio.Event()
    story = asyncio.ensure_future(
        client.reply(Request("", [Task("Tell a long story.")]), lambda _: writing.set())
    )
    await writing.wait()
    story.cancel()
    await asyncio.sleep(0.5)
    load = sum(child.cpu_percent(1) for child in psutil.Process().children())
    print(f"Processor use half a second after Stop: {load:.0f}%")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ |= {"HF_HUB_CACHE": constants.HF_HUB_CACHE, "XDG_CACHE_HOME": cache}
        asyncio.run(main())
