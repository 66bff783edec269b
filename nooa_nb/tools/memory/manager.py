"""Remembering, recalling into the prompt, merging and forgetting."""

import re
import uuid
import weakref
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, Self

from nooa_nb.core.database import StorageError
from nooa_nb.core.errors import ConfigError, ValidationError
from nooa_nb.core.events import Reply, Task
from nooa_nb.core.protocols import Interceptor, Request
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import learn_environment_secrets, mask
from nooa_nb.core.text import keep_ends, shorten
from nooa_nb.prompts import prompt
from nooa_nb.tools.memory.embedder import embedder
from nooa_nb.tools.memory.records import (
    LONGEST_IN_PROMPT,
    Memory,
    MemoryConfig,
    MemoryType,
    Reflection,
    check_range,
)

if TYPE_CHECKING:
    from nooa_nb.tools.memory.store import MemoryStore

MAX_CHARACTERS = 10_000
_TEXT_VARIABLE = re.compile(r"^\w+: str\b.*? = (.+)", re.MULTILINE)


class MemoryManager(Interceptor):
    """Long-term memory in one file. `install` gives it to an agent; it also works alone."""

    def __init__(self, config: MemoryConfig | None = None) -> None:
        self.config = config or MemoryConfig()
        self._agent: Any = None
        self._recalled: weakref.WeakKeyDictionary[Run, str] = weakref.WeakKeyDictionary()
        self._latest: Task | None = None
        if self.config.enabled:
            self._embed = embedder(self.config.embedder).embed
            from nooa_nb.tools.memory.store import MemoryStore

            self._opened = MemoryStore(self.config.path, self.config.embedder)
            self.path = self._opened.database.path

    @classmethod
    def install(cls, agent: Any, config: MemoryConfig | None = None) -> Self:
        """From now on, what fits each task of `agent` is put into its prompt."""
        manager = cls(config)
        if earlier := manager_of(agent):
            earlier.uninstall()
        if manager.config.enabled:
            manager._agent = agent
            agent._interceptors.append(manager)
        return manager

    def uninstall(self) -> None:
        """Take it from its agent. The file stays."""
        if self._agent is not None:
            self._agent._interceptors.remove(self)
            self._agent = None

    @property
    def _store(self) -> "MemoryStore":
        if not self.config.enabled:
            raise ConfigError("Memory is turned off. Install it with MemoryConfig(enabled=True).")
        return self._opened

    def count(self) -> int:
        with self._store.database.reading() as connection:
            return int(connection.execute("SELECT count(*) FROM memories").fetchone()[0])

    def remember(
        self,
        text: str,
        type: MemoryType | str = MemoryType.INFO,
        *,
        importance: float = 0.5,
        dedup: bool = True,
    ) -> str:
        """Keep `text`, and return its id. The same text again reinforces the first."""
        check_range("importance", importance, 0, 1)
        store, now = self._store, datetime.now(UTC)
        memory = Memory(uuid.uuid4().hex[:12], _content(text), _type(type), importance, now, now, 0)
        vector = self._embed(memory.content)
        with store.database.writing() as connection:
            if dedup and (same := store.same_as(connection, memory)):
                store.reinforce(connection, same[0], memory)
                return same[0].id
            store.insert(connection, memory, vector)
        return memory.id

    def recall(self, query: str, k: int = 5) -> list[Memory]:
        """Up to `k` memories that fit `query`, best first. Recalling one keeps it from fading."""
        check_range("k", k, 0, 1000)
        store, query = self._store, keep_ends(query, MAX_CHARACTERS)
        found = store.search(query, self._embed(query), k) if query.strip() else []
        now = datetime.now(UTC)
        # Most recalls need no write, and a file that cannot be written can still be read.
        if idle := [m.id for m in found if (now - m.last_accessed_at).total_seconds() > 60]:
            with suppress(StorageError), store.database.writing() as connection:
                connection.executemany(
                    "UPDATE memories SET accessed = ? WHERE id = ?",
                    [(now.timestamp(), memory_id) for memory_id in idle],
                )
        return found

    def recall_for_context(self) -> str:
        """The text that goes into the prompt for the agent's latest task."""
        events = self._agent._log if self._agent is not None else ()
        tasks = [event for event in (*events, self._latest) if isinstance(event, Task)]
        return self._reminders(tasks[-1]) if tasks else ""

    def memories(self, limit: int | None = None) -> list[Memory]:
        """What is remembered, newest first."""
        with self._store.database.reading() as connection:
            most = -1 if limit is None else limit
            return self._store.select(connection, "ORDER BY created DESC LIMIT ?", most)

    def get(self, memory_id: str) -> Memory | None:
        with self._store.database.reading() as connection:
            return next(iter(self._store.select(connection, "WHERE id = ?", memory_id)), None)

    def edit(self, memory_id: str, text: str) -> None:
        store, content, now = self._store, _content(text), datetime.now(UTC)
        vector = self._embed(content)
        with store.database.writing() as connection:
            if not (found := store.select(connection, "WHERE id = ?", memory_id)):
                raise ConfigError(f"There is no memory {memory_id!r}. List them to see their ids.")
            store.delete(connection, memory_id)
            edited = replace(found[0], content=content, created_at=now, last_accessed_at=now)
            store.insert(connection, edited, vector)

    def forget(self, memory_id: str) -> bool:
        """Delete one. False if there was none of that id."""
        with self._store.database.writing() as connection:
            return self._store.delete(connection, memory_id)

    def prune(self) -> list[Memory]:
        """Delete those that are stale by the ForgetPolicy, and return them."""
        store, now = self._store, datetime.now(UTC)
        with store.database.writing() as connection:
            stale = [m for m in store.select(connection, "") if self.config.forget.is_stale(m, now)]
            for memory in stale:
                store.delete(connection, memory.id)
        return stale

    def reflect(self) -> Reflection:
        """Merge near-duplicates into the newest of them, then prune."""
        from nooa_nb.tools.memory.merging import merge_duplicates  # it needs the extra

        merges = merge_duplicates(self._store, self._embed, self.config.reflection.merge_threshold)
        return Reflection(tuple(merges), tuple(self.prune()))

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        self._recalled[run] = self._reminders(run.task)
        self._latest = run.task
        try:
            await proceed()
        finally:
            if run.log is not None:  # the history has it now, and perhaps later ones
                self._latest = None

    async def around_request(
        self, run: Run, request: Request, proceed: Callable[[Request], Awaitable[Reply]]
    ) -> Reply:
        """Beside the task and not in the history, so that what is forgotten is not sent again."""
        events = list(request.events)
        tasks = [(place, e) for place, e in enumerate(events) if isinstance(e, Task)]
        if tasks and (recalled := self._recalled.get(run)):
            place, task = tasks[-1]
            events[place] = replace(task, context=f"{recalled}\n\n{task.context}".strip())
        return await proceed(replace(request, events=events))

    def _reminders(self, task: Task) -> str:
        """A method's text arguments are in the task's context, or at the end of a long prompt."""
        most, cues = self.config.in_prompt, (task.prompt, *_TEXT_VARIABLE.findall(task.context)[:3])
        short = (cue if len(cue) < 800 else f"{cue[:400]} {cue[-400:]}" for cue in map(mask, cues))
        by_rank = zip_longest(*(self.recall(cue, most) for cue in short))
        found = list({m.id: m for rank in by_rank for m in rank if m}.values())[:most]
        # With no ids or dates, so that a recorded notebook replays on another day.
        found.sort(key=lambda memory: memory.created_at)
        lines = [f"- {' '.join(shorten(m.content, LONGEST_IN_PROMPT).split())}" for m in found]
        return prompt("recalled", memories="\n".join(lines)) if found else ""


class MemoryToolsMixin:
    # Gives an agent's model these three methods. A docstring here would become a system prompt.

    def remember(self, text: str, type: str = "info") -> str:
        """Keep one self-contained fact for later conversations. Returns its id."""
        return _installed(self).remember(text, type)

    def recall(self, q: str, k: int = 5) -> list[Memory]:
        """Search what was remembered, by meaning."""
        return _installed(self).recall(q, k)

    def forget(self, id: str) -> bool:
        """Delete a memory that is wrong or out of date."""
        return _installed(self).forget(id)


def manager_of(agent: Any) -> MemoryManager | None:
    return next((item for item in agent._interceptors if isinstance(item, MemoryManager)), None)


def _installed(agent: Any) -> MemoryManager:
    if (manager := manager_of(agent)) is None:
        raise ConfigError("This agent has no memory yet. Call MemoryManager.install(agent).")
    return manager


def _content(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise ValidationError(f"A memory must be some text, not {shorten(repr(text), 60)}.")
    if len(text) > MAX_CHARACTERS:
        raise ValidationError(
            f"A memory holds at most {MAX_CHARACTERS:,} characters, and this has {len(text):,}. "
            "Split it into single facts."
        )
    learn_environment_secrets()
    return mask(text.strip())


def _type(name: str) -> MemoryType:
    try:
        return MemoryType(str(name).lower())
    except ValueError:
        raise ValidationError(
            f"{name!r} is no memory type. Use: {', '.join(MemoryType)}."
        ) from None
