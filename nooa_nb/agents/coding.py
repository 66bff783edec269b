"""The coding agent that editors (ACP) and benchmarks (Harbor) both get."""

from collections.abc import Sequence
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.configured.config import AgentConfig
from nooa_nb.core.protocols import Model
from nooa_nb.prompts import prompt

MAX_ITERATIONS = 100


def coding_agent(model: Model | str, folder: str, tools: Sequence[Any], **settings: Any) -> Agent:
    """`tools` act on `folder`, wherever that is. `settings` are further keys of AgentConfig."""
    config = AgentConfig(
        name="nooa-nb",
        system_prompt=prompt("coding_agent"),
        context={"folder": folder},
        tools=list(tools),
        **{"max_iterations": MAX_ITERATIONS, **settings},
    )
    return Agent(config=config, llm=model)
