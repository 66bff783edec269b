"""Time to recall from 100,000 memories, with the embedding of the query and the write that follows.

Embedding them all would take minutes, so the filler's vectors are blends of real ones. The search
reads every vector, so its time does not depend on what they hold. Usage: memory_recall.py [COUNT]
"""

import random
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import psutil

from nooa_nb import Memory, MemoryConfig, MemoryManager, MemoryType

COUNT = int(sys.argv[1]) if sys.argv[1:] else 100_000
THINGS = "invoice order parcel server report contract sensor pump ticket shipment".split()
STATES = "delayed approved cancelled repaired audited moved renewed inspected".split()
PLACES = "Oslo Lima Accra Osaka Perth Quito Turin Pune".split()
PLANTED = {
    "Which food makes her sick?": "Dana is allergic to peanuts.",
    "When do we get our salary?": "Wages are paid on the last Friday of each month.",
    "How should charts look?": "Plots must use a colourblind palette.",
    "Where can I leave my car?": "Visitor parking is behind the warehouse.",
}
chance = random.Random(0)


def sentence() -> str:
    thing, state, place = map(chance.choice, (THINGS, STATES, PLACES))
    return f"The {thing} N{chance.randrange(10**5)} was {state} in {place} by team {chance.randrange(400)}."


def fill(memory: MemoryManager) -> None:
    real = np.array([memory._embed(sentence()) for _ in range(200)])
    then = datetime.now(UTC) - timedelta(days=1)
    with memory._store.database.writing() as connection:
        for number in range(COUNT - len(PLANTED)):
            vector = real[chance.sample(range(len(real)), 3)].sum(axis=0)
            filler = Memory(f"{number:012x}", sentence(), MemoryType.INFO, 0.5, then, then, 0)
            memory._store.insert(connection, filler, vector / np.linalg.norm(vector))
    for fact in PLANTED.values():
        memory.remember(fact)


def milliseconds(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - start)


with tempfile.TemporaryDirectory() as folder:
    config = MemoryConfig(path=Path(folder) / "memory.db")
    fill(MemoryManager(config))
    opening = milliseconds(lambda: MemoryManager(config).recall("first"))
    memory = MemoryManager(config)
    found = sum(memory.recall(q, 1)[0].content == fact for q, fact in PLANTED.items())
    times = sorted(milliseconds(memory.recall, sentence()) for _ in range(200))
    adding = statistics.median(milliseconds(memory.remember, sentence()) for _ in range(20))
    print(f"memories: {COUNT:,}; file: {memory.path.stat().st_size / 1e6:.0f} MB")
    print(f"recall: median {statistics.median(times):.1f} ms, 95th percentile {times[189]:.1f} ms")
    print(f"remember: median {adding:.1f} ms; opening and first recall: {opening:.0f} ms")
    print(f"paraphrases ranked first: {found} of {len(PLANTED)}")
    print(f"process memory: {psutil.Process().memory_info().rss / 1e6:.0f} MB")
