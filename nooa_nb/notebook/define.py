"""`%%agent define`: makes an agent from a cell."""

from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.core.errors import ConfigError
from nooa_nb.notebook.magic_line import LineParser, split_words, variable_name

USAGE = "%%agent define NAME [--model M]"


def _parser() -> LineParser:
    parser = LineParser(usage=USAGE, add_help=False, allow_abbrev=False)
    parser.add_argument("name", type=variable_name, metavar="NAME")
    parser.add_argument("--model")
    return parser


def define_agent(shell: Any, line: str, text: str) -> None:
    parser = _parser()
    options = parser.parse_args(split_words(line, parser))
    if not isinstance(taken := shell.user_ns.get(options.name), Agent | None):
        raise ConfigError(
            f"{options.name} holds a {type(taken).__name__}. Choose another name for the agent."
        )
    agent = Agent(llm=options.model)
    agent._instructions = text
    shell.user_ns[options.name] = agent
    print(f"Talk to it with %%agent {options.name}")
