"""A memory, and the settings for keeping, merging and forgetting them."""

import enum
import os
from dataclasses import dataclass
from datetime import datetime

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.text import count, shorten

LONGEST_IN_PROMPT = 1_000
_MONTH = 30 * 24.0


def check_range(name: str, value: object, low: float, high: float) -> None:
    if not isinstance(value, int | float) or not low <= value <= high:
        raise ConfigError(f"{name} is {value!r}. Give a number from {low:g} to {high:g}.")


class MemoryType(enum.StrEnum):
    INFO = "info"
    SKILL = "skill"
    EPISODE = "episode"
    INTENT = "intent"
    REFLECTION = "reflection"


@dataclass(frozen=True)
class Memory:
    """`created_at` is when it was last stated, and `reinforcement_count` how often again. In UTC."""

    id: str
    content: str
    type: MemoryType
    importance: float
    created_at: datetime
    last_accessed_at: datetime
    reinforcement_count: int

    def __str__(self) -> str:
        return f"[{self.id}] {self.created_at:%Y-%m-%d} {self.type}: {self.content}"


@dataclass(frozen=True, kw_only=True)
class ReflectionPolicy:
    """Memories whose cosine similarity reaches `merge_threshold` may be merged."""

    merge_threshold: float = 0.93

    def __post_init__(self) -> None:
        check_range("merge_threshold", self.merge_threshold, 0, 1)


@dataclass(frozen=True, kw_only=True)
class ForgetPolicy:
    """A memory's strength starts at its importance, and halves in each half-life of disuse."""

    prune_min_age_hours: float = _MONTH
    half_life_hours: float = _MONTH
    min_strength: float = 0.05

    def __post_init__(self) -> None:
        check_range("prune_min_age_hours", self.prune_min_age_hours, 0, 1e9)
        check_range("half_life_hours", self.half_life_hours, 1e-9, 1e9)
        check_range("min_strength", self.min_strength, 0, 1)

    def is_stale(self, memory: Memory, now: datetime) -> bool:
        age, idle = (
            (now - moment).total_seconds() / 3600
            for moment in (memory.created_at, memory.last_accessed_at)
        )
        half_lives = max(idle, 0) / (self.half_life_hours * (1 + memory.reinforcement_count))
        is_weak = memory.importance * 0.5**half_lives < self.min_strength
        return is_weak and memory.importance < 1 and age >= self.prune_min_age_hours


@dataclass(frozen=True, kw_only=True)
class MemoryConfig:
    """`embedder` is a hub id or a folder with `tokenizer.json` and `onnx/model_quantized.onnx`."""

    enabled: bool = True
    path: str | os.PathLike[str] = "agent_memory.db"
    embedder: str = "Xenova/all-MiniLM-L6-v2"
    in_prompt: int = 5
    reflection: ReflectionPolicy = ReflectionPolicy()
    forget: ForgetPolicy = ForgetPolicy()

    def __post_init__(self) -> None:
        check_range("in_prompt", self.in_prompt, 0, 100)


@dataclass(frozen=True)
class Reflection:
    """What `reflect` did. Each of `merges` is the memory that went, and the one that stands for it."""

    merges: tuple[tuple[Memory, Memory], ...]
    forgotten: tuple[Memory, ...]

    @property
    def merged(self) -> int:
        return len(self.merges)

    @property
    def pruned(self) -> int:
        return len(self.forgotten)

    def __str__(self) -> str:
        lines = [
            *(f"Merged into {kept.id}: {shorten(gone.content, 200)}" for gone, kept in self.merges),
            *(f"Forgot: {shorten(memory.content, 200)}" for memory in self.forgotten),
        ]
        summary = f"{count(self.merged, 'duplicate')} merged, {self.pruned:,} stale forgotten."
        return "\n".join([summary, *lines[:50]])
