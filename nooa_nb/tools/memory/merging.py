"""Merging memories that say the same into the newest of them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from nooa_nb.tools.memory.records import LONGEST_IN_PROMPT, Memory
from nooa_nb.tools.memory.store import MemoryStore
from nooa_nb.tools.memory.wording import details, says_all_of


def merge_duplicates(
    store: MemoryStore, embed: Callable[[str], Any], threshold: float
) -> Iterator[tuple[Memory, Memory]]:
    """Each memory that went, with the one that stands for it."""
    alike = defaultdict(list)
    with store.database.reading() as connection:
        for memory, vector in store.with_vectors(connection):
            alike[memory.type, details(memory.content)].append((memory, vector))
    for group in alike.values():
        for gone, kept in _near_duplicates(group, threshold):
            if merged := _merge(store, embed, gone, kept.id):
                yield gone, merged


def _near_duplicates(
    newest_first: list[tuple[Memory, Any]], threshold: float
) -> Iterator[tuple[Memory, Memory]]:
    """Each memory that is like a newer one that stays, with that one."""
    vectors = np.array([vector for _, vector in newest_first], np.float32)
    stays = np.ones(len(vectors), bool)
    for start in range(0, len(vectors), 128):
        similar = vectors[start : start + 128] @ vectors[: start + 128].T >= threshold
        for place, row in enumerate(similar, start):
            if (newer := np.flatnonzero(row[:place] & stays[:place])).size:
                stays[place] = False
                yield newest_first[place][0], newest_first[newer[0]][0]


def _merge(
    store: MemoryStore, embed: Callable[[str], Any], gone: Memory, kept_id: str
) -> Memory | None:
    """Embeddings find "before" and "after" alike, so a wording that differs is kept too."""
    with store.database.writing() as connection:
        now = {m.id: m for m in store.select(connection, "WHERE id IN (?, ?)", gone.id, kept_id)}
        if len(now) < 2 or now[gone.id].content != gone.content:  # changed by another process
            return None
        kept = now[kept_id]
        if not says_all_of(kept.content, gone.content):
            kept = replace(kept, content=f"{kept.content} (Earlier: {gone.content})")
            if len(kept.content) > LONGEST_IN_PROMPT:
                return None
            store.delete(connection, kept_id)
            store.insert(connection, kept, embed(kept.content))
        store.reinforce(connection, kept, gone)
        store.delete(connection, gone.id)
    return kept
