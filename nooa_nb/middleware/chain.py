"""Runs a list of middleware around the one loop, and keeps what its hooks make of the messages."""

import sys
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Event, Feedback, Notice, Reply, TextDelta, ToolCall, ToolResult
from nooa_nb.core.protocols import Interceptor, Request
from nooa_nb.core.run import Run
from nooa_nb.middleware.dispatch import Hooks, check_middleware, log_failure
from nooa_nb.middleware.hooks import HookInput, ParsedCall, ParsedResponse
from nooa_nb.middleware.messages import as_messages, from_messages, paired
from nooa_nb.middleware.tool_hooks import through_hooks
from nooa_nb.middleware.window import Window
from nooa_nb.models.replies import new_call_id
from nooa_nb.prompts import prompt
from nooa_nb.tools.state import AgentState


def condenser_in(middlewares: Sequence[Any]) -> Any:
    return next((one for one in middlewares if hasattr(one, "condense")), None)


def install(agent: Any, middlewares: Sequence[Any]) -> None:
    """For a class agent: `middlewares` go around each of its runs."""
    if condenser := condenser_in(list(map(check_middleware, middlewares))):
        agent._window = Window(history_tokens=sys.maxsize, condenser=condenser)
    agent._interceptors.append(_ForEachRun(middlewares, AgentState(type(agent).__name__)))


class _ForEachRun(Interceptor):
    def __init__(self, middlewares: Sequence[Any], state: AgentState) -> None:
        self._middlewares, self._state = middlewares, state

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        chain = run.interceptors[run.interceptors.index(self)] = Chain(
            self._middlewares, self._state
        )
        await chain.around_run(run, proceed)


class Chain(Interceptor):
    """One for each run. What hooks append joins the log; their other changes last for the run."""

    def __init__(self, middlewares: Sequence[Any], state: AgentState) -> None:
        self.stop_reason = "success"
        self._state = state
        self._hooks = Hooks(middlewares)
        self._iteration = self._most = 0
        self._system: str | None = None
        self._start: tuple[int, list[Event]] = (0, [])  # what stands for the first so many events
        self._later: list[Event] = []  # they follow the results of the last reply's calls
        self._goes_on = False

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        self._most = run.max_steps
        await self._on_messages("before_agent", run)
        await proceed()
        while self._goes_on and self.stop_reason == "success":
            run.finished, run.answer, self._goes_on = False, None, False
            run.max_steps = self._most - self._iteration
            self._later = self._later or [Feedback(prompt("go_on"))]
            await proceed()
        if self._hooks["after_agent"]:
            await self._after_agent(run)

    async def around_request(
        self, run: Run, request: Request, proceed: Callable[[Request], Awaitable[Reply]]
    ) -> Reply:
        self._iteration += 1
        known = len(run.events)
        while self._later:
            run.record(self._later.pop(0))
        await self._on_messages("before_model", run)
        if len(run.events) > known:
            request = replace(request, events=[*request.events, *run.events[known:]])
        seen = self._view(request)

        async def send(params: HookInput) -> Reply:
            system, events = from_messages(params.messages)
            changed = replace(seen, system=system, events=paired(events), params=params.api_params)
            return await self._streaming(run, params, proceed(changed))

        if self._hooks["wrap_model_call"] or self._hooks["stream_chunk"]:
            reply = await self._hooks.wrapped("wrap_model_call", send)(self._input(seen))
            reply = Reply(reply) if isinstance(reply, str) else reply
            if not isinstance(reply, Reply):
                raise ConfigError("wrap_model_call must return what call_next gave it, or a text.")
        else:
            reply = await proceed(seen)
        return await self._after_model(request, reply) if self._hooks["after_model"] else reply

    async def around_tool(
        self, run: Run, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        if not any(self._hooks[name] for name in ("before_tool", "after_tool", "wrap_tool_call")):
            return await proceed(call)
        return await through_hooks(
            self._hooks, self._state, run.tools.get(call.name), call, proceed
        )

    def _view(self, request: Request) -> Request:
        covered, start = self._start
        events = paired([*start, *request.events[covered:]]) if covered else request.events
        system = request.system if self._system is None else self._system
        return replace(request, system=system, events=events)

    def _input(self, seen: Request, **fields: Any) -> HookInput:
        messages = as_messages(seen.system, seen.events)
        numbers = self._iteration, self._most
        return HookInput(self._state, messages, *numbers, dict(seen.params), **fields)

    def _adopt(self, request: Request, system: str, events: list[Event]) -> list[Event]:
        """Take what hooks made of `request`, and return the events that they only appended."""
        seen = self._view(request)
        if system != seen.system:
            self._system = system
        before = from_messages(as_messages("", seen.events))[1]
        if events[: len(before)] == before:
            return events[len(before) :]
        self._start = len(request.events), events
        return []

    async def _on_messages(self, name: str, run: Run) -> None:
        if self._hooks[name]:
            given = self._input(self._view(request := run.request()))
            await self._hooks.run(name, given)
            for event in self._adopt(request, *from_messages(given.messages)):
                run.record(event)

    async def _after_model(self, request: Request, reply: Reply) -> Reply:
        calls = [ParsedCall(call.name, dict(call.arguments), call.id) for call in reply.calls]
        given = self._input(self._view(request), original_response=reply.text)
        given.parsed_response = ParsedResponse(calls)
        given.messages.append(own := as_messages("", [reply])[0])
        await self._hooks.run("after_model", given)
        messages = given.messages
        place = messages.index(own) if own in messages else len(messages)
        self._later += self._adopt(request, *from_messages(messages[:place]))
        self._later += from_messages(messages[place + 1 :])[1]
        problems = {call.id: call.problem for call in reply.calls}
        made = tuple(
            ToolCall(
                id := c.tool_call_id or new_call_id(),
                c.tool_name,
                c.parameters,
                problems.get(id, ""),
            )
            for c in given.parsed_response.tool_calls
        )
        self._goes_on = given.force_continue and not made
        return replace(reply, text=own.content, calls=made)

    async def _after_agent(self, run: Run) -> None:
        request, is_text = run.request(), isinstance(run.value, str)
        response = run.value if is_text else run.answer.text if run.answer else ""
        given = self._input(
            self._view(request), stop_reason=self.stop_reason, agent_response=response
        )
        await self._hooks.run("after_agent", given)
        start = self._start
        for event in self._adopt(request, *from_messages(given.messages)):
            run.record(event)
        if self._start is not start and run.log is not None:  # a history for later runs
            run.log.rewrite([turn for turn in run.log.turns if turn not in run.history])
            run.events[:] = paired(self._start[1])
        if is_text and given.agent_response != response:
            run.finish(given.agent_response, given.agent_response)

    async def _streaming(self, run: Run, params: HookInput, asking: Awaitable[Reply]) -> Reply:
        """The reply, with its text as the `stream_chunk` hooks left it."""
        if not self._hooks["stream_chunk"]:
            return await asking
        listeners, was_streaming = run.listeners, run.stream
        came: list[str] = []
        passed: list[str] = []

        def listen(event: Any) -> None:
            if isinstance(event, Notice):  # the reply starts anew
                del came[:], passed[:]
            elif isinstance(event, TextDelta):
                came.append(event.text)
                for hook in self._hooks["stream_chunk"]:
                    try:
                        event = event and hook(event, params)
                    except Exception as error:
                        log_failure("A stream_chunk hook", error)
                passed.append(event.text if event else "")
            for listener in listeners if event else ():
                listener(event)

        run.listeners, run.stream = [listen], True
        try:
            reply = await asking
        finally:
            run.listeners, run.stream = listeners, was_streaming
        is_all_text = "".join(came).strip() == reply.text.strip()
        return replace(reply, text="".join(passed)) if is_all_text and came != passed else reply
