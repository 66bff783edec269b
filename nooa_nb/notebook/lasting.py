"""The `%agent` commands for what outlasts the kernel: saved conversations and memory."""

from functools import cache
from pathlib import Path

from nooa_nb.agents.agent import Agent
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.paths import short_path
from nooa_nb.core.text import count
from nooa_nb.notebook.session import Session

_MOST_LISTED = 50


def save(session: Session, rest: str) -> str:
    """PATH: save the conversation, to load it after a restart"""
    from nooa_nb.agents.storage import SQLiteStorageManager

    storage = SQLiteStorageManager(_path(rest, "save"), name="notebook")
    storage.save_snapshot(session.agent)
    turns = count(len(session.agent._log.turns), "turn")
    return f"Saved {turns} to {short_path(storage.path)}. Your variables are not in it."


def load(session: Session, rest: str) -> str:
    """PATH: go on with a saved conversation, in place of this one"""
    from nooa_nb.agents.storage import SQLiteStorageManager

    if not (path := Path(_path(rest, "load")).expanduser()).exists():
        raise ConfigError(f"There is no file {path.absolute()}. Name one that %agent save wrote.")
    storage = SQLiteStorageManager(path, name="notebook")
    if not storage.restore_latest_snapshot(session.agent):
        raise ConfigError(f"{storage.path} holds no conversation. Save one with %agent save.")
    turns = count(len(session.agent._log.turns), "turn")
    return f"Loaded {turns}. Run the cells that made your variables again."


def memory(session: Session, rest: str) -> str:
    """[on [PATH]|off|add TEXT|find TEXT|edit ID TEXT|forget ID|reflect]: long-term memory"""
    from nooa_nb.tools.memory.manager import MemoryManager, manager_of
    from nooa_nb.tools.memory.records import MemoryConfig

    word, _, text = (part.strip() for part in rest.partition(" "))
    if word == "on":
        config = MemoryConfig(path=_path(text, "memory on")) if text else MemoryConfig()
        installed = MemoryManager.install(session.agent, config=config)
        session.agent.__class__ = _agent_with_memory_tools()
        return f"Memory is on, with {installed.count():,} kept in {short_path(installed.path)}."
    if (manager := manager_of(session.agent)) is None:
        raise ConfigError("Memory is off. Turn it on with `%agent memory on [PATH]`.")
    match word:
        case "off":
            manager.uninstall()
            session.agent.__class__ = Agent
            return f"Memory is off. {short_path(manager.path)} is kept."
        case "add":
            return f"Remembered as {manager.remember(text, importance=1)}."
        case "edit":
            memory_id, _, content = text.partition(" ")
            manager.edit(memory_id, content)
            return f"Changed {memory_id}."
        case "forget":
            if not manager.forget(text):
                raise ConfigError(f"There is no memory {text!r}. `%agent memory` lists them.")
            return f"Forgot {text}."
        case "reflect":
            return str(manager.reflect())
        case "find":
            return "\n".join(map(str, manager.recall(text))) or "Nothing fits."
        case "":
            newest = manager.memories(limit=_MOST_LISTED)
            return "\n".join([*map(str, newest), f"{len(newest)} of {manager.count():,} shown."])
    raise ConfigError(f"%agent memory has no {word!r}. Usage: %agent memory {memory.__doc__}")


@cache
def _agent_with_memory_tools() -> type[Agent]:
    from nooa_nb.tools.memory.manager import MemoryToolsMixin

    class RememberingAgent(MemoryToolsMixin, Agent):
        pass

    return RememberingAgent


def _path(text: str, command: str) -> str:
    if not (path := text.strip("\"'")):
        raise ConfigError(f"Name the file, as in `%agent {command} agent.db`.")
    return path
