"""`%%agent define`: makes an agent from a cell."""

from pathlib import Path
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.core.errors import ConfigError
from nooa_nb.notebook.magic_line import LineParser, split_words, variable_name

USAGE = "%%agent define NAME [--model M] [--tools a,b] [--yaml]"


def _parser() -> LineParser:
    parser = LineParser(usage=USAGE, add_help=False, allow_abbrev=False)
    parser.add_argument("name", type=variable_name, metavar="NAME")
    parser.add_argument("--model")
    parser.add_argument("--tools", nargs="+", action="extend", default=[])
    parser.add_argument("--yaml", action="store_true")
    return parser


def define_agent(shell: Any, line: str, text: str) -> None:
    parser, namespace = _parser(), shell.user_ns
    options = parser.parse_args(split_words(line, parser))
    if not isinstance(taken := namespace.get(options.name), Agent | None):
        raise ConfigError(
            f"{options.name} holds a {type(taken).__name__}. Choose another name for the agent."
        )
    names = " ".join(options.tools).replace(",", " ").split()
    tools = {name: _tool_named(name, namespace) for name in names}
    if options.yaml:
        from nooa_nb.agents.configured.agent_files import config_from_text

        config = config_from_text(text, "this cell", Path.cwd(), defaults={"name": options.name})
        agent = Agent(llm=options.model, config=config, tools=tools)
    else:
        agent = Agent(llm=options.model, tools=tools)
        agent._instructions = text
    namespace[options.name] = agent
    print(f"Talk to it with %%agent {options.name}")


def _tool_named(name: str, namespace: dict[str, Any]) -> Any:
    from nooa_nb.core.options import nearest
    from nooa_nb.tools.imports import BUILT_IN_TOOLS, built_in

    found = namespace.get(name)
    if callable(found) or hasattr(type(found), "_for_prompt"):
        return found
    if name in BUILT_IN_TOOLS:
        return built_in(name)
    known = [*BUILT_IN_TOOLS, *(key for key, value in namespace.items() if callable(value))]
    raise ConfigError(
        f"{name} is no function, tool, skill or MCP server in this notebook. {nearest(name, known)}"
    )
