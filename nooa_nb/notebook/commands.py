"""What `%%agent` and `%agent` dispatch to. Each command's module loads on its first use."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.secrets import mask

# Each takes the session and the rest of its line, and returns what to print.
# The first line of its docstring is its line in the help, and the whole is `%agent help NAME`.
COMMANDS = {
    "undo": "turns:undo",
    "code": "turns:code",
    "fix": "fixing:fix",
    "reset": "basics:reset",
    "model": "basics:model",
    "connect": "basics:connect",
    "prompt": "basics:prompt",
    "cost": "basics:cost",
    "budget": "basics:budget",
    "replay": "basics:replay",
    "approve": "basics:approve",
    "trace": "basics:trace",
    "save": "chat_files:save",
    "load": "chat_files:load",
    "memory": "remembering:memory",
    "help": "basics:show_help",
}


def command_named(name: str) -> Callable[[Any, str], str | None]:
    if name not in COMMANDS:
        raise ConfigError(
            f"%agent has no command {name!r}. To ask something, start the cell with %%agent and "
            f"write below that line.\nCommands: {', '.join(COMMANDS)}"
        )
    command: Callable[[Any, str], str | None] = resolve_name(f"nooa_nb.notebook.{COMMANDS[name]}")
    return command


def run_cell(shell: Any, line: str, text: str) -> None:
    from nooa_nb.notebook.magic_line import USAGE, parse_cell_line
    from nooa_nb.notebook.session import session_of

    session, (word, _, rest) = session_of(shell), line.strip().partition(" ")
    if word == "define":
        from nooa_nb.notebook.define import define_agent

        define_agent(shell, rest, text.strip())
        return
    if word in COMMANDS and word not in shell.user_ns:
        raise ConfigError(f"`{word}` is a command. Write it with one %: %agent {line.strip()}")
    parsed = parse_cell_line(line)
    if not text.strip():
        raise ConfigError(f"Write the task below the first line.\nUsage: {USAGE}")
    session.ask(parsed, text.strip("\n").rstrip())


def run_command(shell: Any, line: str) -> None:
    from nooa_nb.notebook.session import session_of

    word, _, rest = line.strip().partition(" ")
    if word.endswith("?") and word[:-1] in COMMANDS:
        word, rest = "help", word[:-1]
    if said := command_named(word or "help")(session_of(shell), rest.strip()):
        print(mask(said))
