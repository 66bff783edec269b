"""Peak memory of the local model's process over 200 requests in a row, and how fast Stop is."""

import asyncio
import time
from contextlib import suppress

import psutil

from nooa_nb import Task, get_llm_client
from nooa_nb.core.protocols import Request

REQUESTS = 200
SYSTEM = "You answer questions on arithmetic with one number and nothing else. " * 20


async def watch(peaks: dict[int, int]) -> None:
    while True:
        for child in psutil.Process().children():
            with suppress(psutil.Error):
                peaks[child.pid] = max(peaks.get(child.pid, 0), child.memory_info().rss)
        await asyncio.sleep(0.1)


async def main() -> None:
    client, peaks, tokens = get_llm_client("local"), {}, 0
    watcher, started = asyncio.ensure_future(watch(peaks)), time.perf_counter()
    for number in range(REQUESTS):
        reply = await client.reply(
            Request(SYSTEM, [Task(f"{number} + 1?")], params={"max_tokens": 3})
        )
        tokens += reply.usage.input_tokens
    print(
        f"{REQUESTS} requests of {tokens // REQUESTS} tokens in {time.perf_counter() - started:.0f} s: "
        f"peak {max(peaks.values()) / 1e9:.1f} GB, {len(peaks)} processes"
    )
    writing = asyncio.Event()
    story = asyncio.ensure_future(
        client.reply(Request("", [Task("Tell a long story.")]), lambda _: writing.set())
    )
    await writing.wait()
    story.cancel()
    await asyncio.sleep(0.5)
    load = sum(child.cpu_percent(1) for child in psutil.Process().children())
    print(f"Processor use of the model half a second after Stop: {load:.0f}%")
    watcher.cancel()


if __name__ == "__main__":
    asyncio.run(main())
