"""A configured agent: its state between runs, and each of its runs on the one loop."""

import asyncio
import logging
import sys
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.calls import system_prompt
from nooa_nb.agents.configured.config import AgentConfig, prompt_parts
from nooa_nb.agents.configured.config_entries import HOOK_LISTS
from nooa_nb.agents.configured.endings import Ending
from nooa_nb.agents.configured.handlers import Handlers
from nooa_nb.agents.configured.sub_agents import sub_agent_tool
from nooa_nb.agents.runs import execute
from nooa_nb.core.background import in_background
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json, Task, ToolCall, ToolResult
from nooa_nb.core.options import located, nearest
from nooa_nb.core.protocols import Interceptor, Model
from nooa_nb.core.results import ResultType, result_type
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import learn_secrets
from nooa_nb.core.text import paragraphs
from nooa_nb.execution.hiding import visible_members
from nooa_nb.middleware.chain import Chain, condenser_in
from nooa_nb.middleware.prompt_values import environment_values, is_template, render
from nooa_nb.middleware.tracing import Tracing
from nooa_nb.middleware.window import Window
from nooa_nb.models.client import LLMClient
from nooa_nb.models.xml_actions import XmlActions
from nooa_nb.prompts import prompt
from nooa_nb.tools import session
from nooa_nb.tools.mcp_connection import MCPError
from nooa_nb.tools.mcp_tools import ServerTools
from nooa_nb.tools.outputs import Outcome
from nooa_nb.tools.sandbox import Sandbox, current_sandbox
from nooa_nb.tools.skills import Skill
from nooa_nb.tools.state import AgentState, ToolContext, current_context, holding
from nooa_nb.tools.tool import Tool
from nooa_nb.tools.toolbox import Toolbox, tools_from


class Configured:
    """`tools`, `skills` and `middlewares` are those given beside the configuration."""

    def __init__(self, config: AgentConfig) -> None:
        if not isinstance(config, AgentConfig):
            raise ConfigError("config takes an AgentConfig, such as AgentConfig.from_yaml(path).")
        self.config = config
        self.state = AgentState(config.name)
        self.toolbox = Toolbox()
        self.tools: list[Tool] = []
        self.skills: list[Skill] = []
        self.middlewares: list[Any] = []
        self.tracers: list[Any] = []
        self.sandbox: Sandbox | None = None
        # By the ids of a configuration and of its server. Sub-agents keep theirs here too.
        self.servers: dict[int, dict[int, ServerTools]] = {}
        self.sub_agents: dict[str, Agent] = {}
        config.prompts()

    def own_model(self) -> Model | None:
        return self.config.llm_config.client(self.config.timeout, **self._client_options())

    def with_retries(self, model: Model) -> Model:
        """A model that is shared with other agents, under this one's settings."""
        if not isinstance(model, LLMClient):
            return model
        twin, llm = copy(model), self.config.llm_config
        twin.settings = replace(model.settings, **self._client_options(), **llm.client_options)
        twin.context_window = llm.context_window or model.context_window
        return twin

    def _client_options(self) -> Json:
        config, llm = self.config, self.config.llm_config
        retries = (
            llm.max_retries if "max_retries" in llm.model_fields_set else config.retry_attempts - 1
        )
        options: Json = {
            "max_retries": max(retries, 0),
            "longest_backoff": config.retry_backoff_max_seconds,
        }
        if (parts := prompt_parts(config.system_prompt)) and not any(part.cache for part in parts):
            options["cache_markers"] = False
        return options

    async def answer(
        self,
        agent: Agent,
        message: str,
        context: Mapping[str, Any] | None,
        event_handlers: Iterable[Callable[[Any], Any]] | None,
        approve: Callable[..., Any] | None,
    ) -> str:
        if not isinstance(message, str) or not message.strip():
            raise ConfigError("The message is what the agent should do. Give it as text.")
        run = self.prepare(agent, message, agent.llm, context, approve)
        handlers = Handlers(listed := list(event_handlers or ()))
        if listed:
            run.listeners.append(handlers)
            run.stream = True
        try:
            return str(await execute(run))
        finally:
            await handlers.finished()

    def prepare(
        self,
        agent: Agent,
        message: str,
        model: Model,
        values: Mapping[str, Any] | None = None,
        approve: Callable[..., Any] | None = None,
        result: ResultType | None = None,
    ) -> Run:
        config, result = self.config, result or result_type(str)
        learn_secrets(values := {**config.context, **self.state.context, **(values or {})})
        state = replace(self.state, context=dict(values))  # so that parallel runs keep theirs
        fields = visible_members(agent, vars(agent)).values()
        skills = [*config.skills, *self.skills, *(f for f in fields if isinstance(f, Skill))]
        tools = [*(t for entry in config.tools for t in tools_from(entry, Path())), *self.tools]
        tools += [sub_agent_tool(self)] if config.sub_agents else []
        self.toolbox.fill(tools, skills)
        _check_stop_tools(config, tools)
        sandbox = (config.sandbox_config or self.sandbox or Sandbox()).model_copy()
        folders = [skill.folder for skill in skills if skill.folder]
        vars(sandbox)["readable_paths"] = [*sandbox.readable_paths, *folders]
        with holding(current_sandbox, sandbox):
            instructions = self._instructions(values, tools)
        middlewares = [*config.middlewares, *self.middlewares, *_hooks_as_middleware(config)]
        condenser = condenser_in(middlewares) or (agent._window and agent._window.condenser)
        agent._window = Window(config.max_context_tokens, sys.maxsize, condenser or None)
        approve = approve or current_context.get().approve
        context = ToolContext(state, self.toolbox, config.timeout, approve)
        chain = Chain(middlewares, state)
        ending = Ending(config, result, chain)
        tracing = [Tracing(tracers)] if (tracers := config.tracers or self.tracers) else []
        wants = "" if result.takes_text else prompt("predict_json", schema=result.schema_text)
        run = Run(
            name=config.name,
            model=model,
            system=system_prompt(agent, instructions, {}, {}),
            task=Task(paragraphs(message, wants)),
            conclude=ending.conclude,
            params=config.llm_config.params,
            actions=XmlActions() if config.tool_call_mode == "xml" else None,
            max_steps=config.max_iterations,
            log=agent._log,
            owner=agent,
            interceptors=[
                _Setting(self, context, sandbox, tools, skills, ending),
                *tracing,
                chain,
                ending,
            ],
        )
        run.tools = self.toolbox.offered  # type: ignore[assignment]
        if config.llm_config.debug:
            run.listeners.append(lambda event: logging.getLogger("nooa_nb").debug("%r", event))
        return run

    async def server_tools(self) -> list[Tool]:
        async def of(server: ServerTools) -> list[Tool]:
            try:
                return await server.tools()
            except MCPError as error:
                warnings.warn(f"{error}\nThe agent goes on without its tools.", stacklevel=1)
                return []

        earlier = self.servers.get(id(self.config), {})
        own = self.servers[id(self.config)] = {
            id(server): earlier.get(id(server)) or ServerTools(server)
            for server in self.config.mcp_servers
        }
        found = await asyncio.gather(*map(of, own.values()))
        return [tool for tools in found for tool in tools]

    async def close(self) -> None:
        await asyncio.gather(
            *(server.close() for group in self.servers.values() for server in group.values()),
            *(in_background(task.end()) for task in self.state.background_tasks.values()),
        )

    def _instructions(self, given: Json, tools: list[Tool]) -> str:
        config, templates = self.config, self.config.prompts()
        values = {"agent_name": config.name, "agent_id": self.state.agent_id, **given}
        if any(is_template(text) for text, _ in templates):
            values = environment_values() | values
        texts = []
        for text, file in templates:
            with located(file or f"The system_prompt of {config.name}"):
                texts.append(render(text, values, file and file.parent).strip())
        remembers = any(
            not t.options.lazy and t.implementation is session.save_memory for t in tools
        )
        facts = session.saved_facts() if remembers else ""
        return paragraphs(
            *texts,
            config.system_prompt_suffix.strip(),
            self.toolbox.skills_for_prompt(),
            facts and prompt("saved_facts", facts=facts),
        )


def _check_stop_tools(config: AgentConfig, tools: list[Tool]) -> None:
    names = {tool.name for tool in tools}
    for name in set(config.stop_tools) - names:
        if not name.startswith("mcp__"):  # those are known only once their server is connected
            advice = nearest(name, names)
            warnings.warn(f"The stop tool {name!r} is not in tools. {advice}", stacklevel=1)


def _hooks_as_middleware(config: AgentConfig) -> list[Any]:
    return [
        SimpleNamespace(**{key.removesuffix("_hooks"): hook})
        for key in HOOK_LISTS
        for hook in getattr(config, key)
    ]


@dataclass(eq=False)
class _Setting(Interceptor):
    """Outermost: connects the servers, tells tools where they are, and sees each final result."""

    configured: Configured
    context: ToolContext
    sandbox: Sandbox
    tools: list[Tool]
    skills: list[Skill]
    ending: Ending

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        configured = self.configured
        if configured.config.mcp_servers:
            configured.toolbox.fill([*self.tools, *await configured.server_tools()], self.skills)
            run.tools = configured.toolbox.offered  # type: ignore[assignment]
        values = self.context.agent_state.context
        given = dict(values)
        try:
            with holding(current_context, self.context), holding(current_sandbox, self.sandbox):
                await proceed()
        finally:  # what tools and hooks have set lasts
            changed = [key for key in values if given.get(key, given) is not values[key]]
            configured.state.context |= {key: values[key] for key in changed}

    async def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        result = await proceed(call)
        return self.ending.after_call(run, call, result) if isinstance(result, Outcome) else result
