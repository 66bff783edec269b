"""A configured agent: its state between runs, and each of its runs on the one loop."""

import asyncio
import logging
import sys
import warnings
from collections.abc import Awaitable, Callable, Iterable, Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.calls import system_prompt
from nooa_nb.agents.config import AgentConfig, prompt_parts
from nooa_nb.agents.config_entries import HOOK_LISTS
from nooa_nb.agents.endings import Ending
from nooa_nb.agents.handlers import Handlers
from nooa_nb.agents.runs import execute
from nooa_nb.agents.strategies import paragraphs
from nooa_nb.core.background import in_background
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json, Task, ToolCall, ToolResult
from nooa_nb.core.options import located, nearest
from nooa_nb.core.protocols import Interceptor, Model
from nooa_nb.core.results import ResultType, result_type
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import learn_secrets
from nooa_nb.execution.hiding import visible_members
from nooa_nb.middleware.chain import Chain, condenser_in
from nooa_nb.middleware.prompt_values import environment_values, is_template, render
from nooa_nb.middleware.tracers import Tracing
from nooa_nb.middleware.window import Window
from nooa_nb.models.client import LLMClient
from nooa_nb.models.xml_actions import XmlActions
from nooa_nb.prompts import prompt
from nooa_nb.tools import session
from nooa_nb.tools.mcp_connection import MCPError
from nooa_nb.tools.mcp_tools import ServerTools
from nooa_nb.tools.outputs import Outcome
from nooa_nb.tools.sandbox import Sandbox, ToolError, current_sandbox
from nooa_nb.tools.skills import Skill
from nooa_nb.tools.state import AgentState, ToolContext, current_context, holding
from nooa_nb.tools.tool import Tool
from nooa_nb.tools.toolbox import Toolbox, tools_from

_SUB_AGENT_SECONDS = 7 * 24 * 3600  # its own limits end it long before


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
        self.servers: dict[int, ServerTools] = {}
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
        retries = max(config.retry_attempts - 1, 0)
        options: Json = {"longest_backoff": config.retry_backoff_max_seconds}
        options["max_retries"] = (
            llm.max_retries if "max_retries" in llm.model_fields_set else retries
        )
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
        if not (event_handlers := list(event_handlers or ())):
            return str(await execute(run))
        run.listeners.append(handlers := Handlers(event_handlers))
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
        tools += [self._sub_agent_tool()] if config.sub_agents else []
        self.toolbox.fill(tools, skills)
        for name in set(config.stop_tools) - (names := {tool.name for tool in tools}):
            if not name.startswith("mcp__"):
                advice = nearest(name, names)
                warnings.warn(f"The stop tool {name!r} is not in tools. {advice}", stacklevel=1)
        sandbox = (config.sandbox_config or self.sandbox or Sandbox()).model_copy()
        folders = [skill.folder for skill in skills if skill.folder]
        vars(sandbox)["readable_paths"] = [*sandbox.readable_paths, *folders]
        with holding(current_sandbox, sandbox):
            instructions = self._instructions(values, tools)
        middlewares = [*config.middlewares, *self.middlewares]
        middlewares += [
            SimpleNamespace(**{key.removesuffix("_hooks"): hook})
            for key in HOOK_LISTS
            for hook in getattr(config, key)
        ]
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

        self.servers = {
            id(server): self.servers.get(id(server)) or ServerTools(server)
            for server in self.config.mcp_servers
        }
        found = await asyncio.gather(*map(of, self.servers.values()))
        return [tool for tools in found for tool in tools]

    async def close(self) -> None:
        await asyncio.gather(
            *(server.close() for server in self.servers.values()),
            *(in_background(task.end()) for task in self.state.background_tasks.values()),
            *(sub._configured.close() for sub in self.sub_agents.values() if sub._configured),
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

    def _sub_agent_tool(self) -> Tool:
        configs, running = (
            self.config.sub_agents,
            asyncio.Semaphore(self.config.max_running_subagents),
        )
        name = {"type": "string", "enum": list(configs)}
        texts = {key: {"type": "string"} for key in ("message", "sub_agent_id")}
        schema = {"properties": {"sub_agent_name": name, **texts}}
        agents = "\n".join(f"- {name}: {config.description}" for name, config in configs.items())

        async def delegate(sub_agent_name: str, message: str, sub_agent_id: str = "") -> str:
            config = configs[sub_agent_name]
            agent = self.sub_agents.get(sub_agent_id) if sub_agent_id else Agent(config=config)
            if agent is None or (own := agent._configured) is None or own.config is not config:
                raise ToolError(f"{sub_agent_name} has no such sub_agent_id. Leave it out.")
            self.sub_agents[own.state.agent_id] = agent
            own.state.global_storage, own.sandbox = self.state.global_storage, current_sandbox.get()
            own.state.background_tasks = self.state.background_tasks
            own.tracers = self.config.tracers or self.tracers
            values = current_context.get().agent_state.context | config.context
            async with running:
                try:
                    answer = await agent.run_async(message, values)
                finally:
                    await asyncio.gather(*(server.close() for server in own.servers.values()))
            return f"{answer}\n[sub_agent_id: {own.state.agent_id}]"

        return Tool(
            "Agent",
            prompt("sub_agents", agents=agents),
            {**schema, "required": ["sub_agent_name", "message"]},
            delegate,
            timeout=_SUB_AGENT_SECONDS,
        )


class _Setting(Interceptor):
    """Outermost: connects the servers, tells tools where they are, and sees each final result."""

    def __init__(
        self,
        configured: Configured,
        context: ToolContext,
        sandbox: Sandbox,
        tools: list[Tool],
        skills: list[Skill],
        ending: Ending,
    ) -> None:
        self._configured, self._context, self._sandbox = configured, context, sandbox
        self._tools, self._skills, self._ending = tools, skills, ending

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        configured = self._configured
        if configured.config.mcp_servers:
            configured.toolbox.fill([*self._tools, *await configured.server_tools()], self._skills)
            run.tools = configured.toolbox.offered  # type: ignore[assignment]
        values = self._context.agent_state.context
        given = dict(values)
        try:
            with holding(current_context, self._context), holding(current_sandbox, self._sandbox):
                await proceed()
        finally:  # what tools and hooks have set lasts
            changed = [key for key in values if given.get(key, given) is not values[key]]
            configured.state.context |= {key: values[key] for key in changed}

    async def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        result = await proceed(call)
        return self._ending.after_call(run, call, result) if isinstance(result, Outcome) else result
