"""`%agent memory`."""

from nooa_nb.agents.agent import Agent
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.paths import short_path
from nooa_nb.notebook.session import Session
from nooa_nb.tools.memory.manager import MemoryManager, MemoryToolsMixin, manager_of
from nooa_nb.tools.memory.records import MemoryConfig

_MOST_LISTED = 50


class RememberingAgent(MemoryToolsMixin, Agent):
    pass


def memory(session: Session, rest: str) -> str:
    """[on [PATH]|off|add TEXT|find TEXT|edit ID TEXT|forget ID|reflect]: long-term memory"""
    word, _, text = (part.strip() for part in rest.partition(" "))
    if word == "on":
        config = MemoryConfig(path=text.strip("\"'")) if text else MemoryConfig()
        installed = MemoryManager.install(session.agent, config=config)
        session.agent.__class__ = RememberingAgent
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
