"""The tool with which a configured agent hands work to its sub-agents."""

import asyncio
from typing import TYPE_CHECKING

from nooa_nb.agents.agent import Agent
from nooa_nb.prompts import prompt
from nooa_nb.tools.sandbox import ToolError, current_sandbox
from nooa_nb.tools.state import current_context
from nooa_nb.tools.tool import Tool

if TYPE_CHECKING:
    from nooa_nb.agents.configured.runner import Configured

_SECONDS = 7 * 24 * 3600  # a sub-agent's own limits end it long before


def sub_agent_tool(parent: "Configured") -> Tool:
    configs = parent.config.sub_agents
    running = asyncio.Semaphore(parent.config.max_running_subagents)

    async def delegate(sub_agent_name: str, message: str, sub_agent_id: str = "") -> str:
        config = configs[sub_agent_name]
        agent = parent.sub_agents.get(sub_agent_id) if sub_agent_id else Agent(config=config)
        if agent is None or (own := agent._configured) is None or own.config is not config:
            raise ToolError(f"{sub_agent_name} has no such sub_agent_id. Leave it out.")
        # Counted, not random, so that the parent's next request matches its recording.
        own.state.agent_id = sub_agent_id or f"{sub_agent_name}-{len(parent.sub_agents) + 1}"
        parent.sub_agents[own.state.agent_id] = agent
        own.state.global_storage = parent.state.global_storage
        own.state.background_tasks = parent.state.background_tasks
        own.servers, own.sandbox = parent.servers, current_sandbox.get()
        own.tracers = parent.config.tracers or parent.tracers
        values = current_context.get().agent_state.context | config.context
        async with running:
            answer = await agent.run_async(message, values)
        return f"{answer}\n[sub_agent_id: {own.state.agent_id}]"

    schema = {
        "properties": {
            "sub_agent_name": {"type": "string", "enum": list(configs)},
            "message": {"type": "string"},
            "sub_agent_id": {"type": "string"},
        },
        "required": ["sub_agent_name", "message"],
    }
    agents = "\n".join(f"- {name}: {config.description}" for name, config in configs.items())
    return Tool("Agent", prompt("sub_agents", agents=agents), schema, delegate, timeout=_SECONDS)
