"""`%agent save` and `%agent load`: the notebook's conversation over a restart."""

from pathlib import Path

from nooa_nb.agents.storage import SQLiteStorageManager
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.paths import short_path
from nooa_nb.core.text import count
from nooa_nb.notebook.session import Session


def save(session: Session, rest: str) -> str:
    """PATH: save the conversation, to load it after a restart"""
    storage = SQLiteStorageManager(_path(rest, "save"), name="notebook")
    storage.save_snapshot(session.agent)
    turns = count(len(session.agent._log.turns), "turn")
    return f"Saved {turns} to {short_path(storage.path)}. Your variables are not in it."


def load(session: Session, rest: str) -> str:
    """PATH: go on with a saved conversation, in place of this one"""
    if not (path := Path(_path(rest, "load")).expanduser()).exists():
        raise ConfigError(f"There is no file {path.absolute()}. Name one that %agent save wrote.")
    storage = SQLiteStorageManager(path, name="notebook")
    if not storage.restore_latest_snapshot(session.agent):
        raise ConfigError(f"{storage.path} holds no conversation. Save one with %agent save.")
    turns = count(len(session.agent._log.turns), "turn")
    return f"Loaded {turns}. Run the cells that made your variables again."


def _path(text: str, command: str) -> str:
    if not (path := text.strip("\"'")):
        raise ConfigError(f"Name the file, as in `%agent {command} agent.db`.")
    return path
