"""The agent's side of the Agent Client Protocol: sessions, and each prompt's updates and questions."""

import asyncio
import sys
import uuid
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema

from nooa_nb import __version__
from nooa_nb.agents.coding import coding_agent
from nooa_nb.agents.configured.endings import LIMIT_NOTE
from nooa_nb.cli.acp_views import KINDS, call_fields, text_content
from nooa_nb.core.errors import NooaError
from nooa_nb.core.events import Json, Notice, Reply, TextDelta, ToolCall, ToolResult
from nooa_nb.core.protocols import Model
from nooa_nb.core.secrets import learn_secrets, mask
from nooa_nb.tools.edits import replace, write_file
from nooa_nb.tools.files import glob, list_directory, read_file, search_file_content
from nooa_nb.tools.shell import run_shell_command
from nooa_nb.tools.tool import Tool

_ALWAYS_ASK: Json = {"allow": [], "deny": []}
_OPTIONS = [
    schema.PermissionOption(option_id="once", name="Allow", kind="allow_once"),
    schema.PermissionOption(option_id="always", name="Always allow this tool", kind="allow_always"),
    schema.PermissionOption(option_id="reject", name="Reject", kind="reject_once"),
]


@dataclass
class _Session:
    id: str
    folder: Path
    agent: Any
    allowed: set[str] = field(default_factory=set)
    work: asyncio.Task[str] | None = None


class CodingServer:
    def __init__(self, model: Model) -> None:
        self._model = model
        self.sessions: dict[str, _Session] = {}

    def on_connect(self, conn: acp.Client) -> None:
        self._editor = conn

    async def initialize(self, protocol_version: int, **_: Any) -> schema.InitializeResponse:
        return schema.InitializeResponse(
            protocol_version=acp.PROTOCOL_VERSION,
            agent_info=schema.Implementation(name="nooa-nb", version=__version__),
            agent_capabilities=schema.AgentCapabilities(
                prompt_capabilities=schema.PromptCapabilities(embedded_context=True)
            ),
        )

    async def new_session(
        self, cwd: str, mcp_servers: list[Any] | None = None, **_: Any
    ) -> schema.NewSessionResponse:
        if not (Path(cwd).is_absolute() and Path(cwd).is_dir()):
            raise _invalid(f"cwd must be the absolute path of a folder, and {cwd} is not.")
        changing = (write_file, replace, run_shell_command)
        tools = [read_file, list_directory, glob, search_file_content]
        agent = coding_agent(
            self._model,
            cwd,
            [*tools, *(Tool.from_function(tool, permissions=_ALWAYS_ASK) for tool in changing)],
            sandbox_config={"work_dir": cwd},
            mcp_servers=[_mcp_server(server) for server in mcp_servers or ()],
        )
        session = _Session(uuid.uuid4().hex, Path(cwd), agent)
        self.sessions[session.id] = session
        return schema.NewSessionResponse(session_id=session.id)

    async def prompt(self, session_id: str, prompt: list[Any], **_: Any) -> schema.PromptResponse:
        if (session := self.sessions.get(session_id)) is None:
            raise _invalid(f"There is no session {session_id}. Start a new one.")
        if session.work:
            raise _invalid("This session is still answering. Cancel that prompt, or wait.")
        turn, message = _Turn(self._editor, session), "\n\n".join(map(_block_text, prompt))
        work = session.work = asyncio.create_task(
            session.agent.run_async(message, event_handlers=[turn.hear], approve=turn.approve)
        )
        sender = asyncio.create_task(turn.send_updates())
        try:
            await asyncio.wait([work])
            await turn.updates.join()
            if work.cancelled():
                return schema.PromptResponse(stop_reason="cancelled")
            is_cut_off = work.result().endswith(LIMIT_NOTE)
            return schema.PromptResponse(
                stop_reason="max_turn_requests" if is_cut_off else "end_turn"
            )
        except NooaError as error:
            raise acp.RequestError(-32603, mask(str(error))) from None
        finally:
            session.work = None
            work.cancel()
            sender.cancel()

    async def cancel(self, session_id: str, **_: Any) -> None:
        if (session := self.sessions.get(session_id)) and session.work:
            if not session.work.cancelling():  # a second cancel would break into its clean-up
                session.work.cancel()


class _Turn:
    """One prompt. Updates go out in order, and before any question that is about them."""

    def __init__(self, editor: acp.Client, session: _Session) -> None:
        self._editor, self._session = editor, session
        self.updates: asyncio.Queue[Any] = asyncio.Queue()
        self._ids: dict[str, str] = {}  # a model may use an id again; the protocol may not
        self._unsent = ""
        self._has_streamed = False

    async def send_updates(self) -> None:
        while True:
            update = await self.updates.get()
            try:
                await self._editor.session_update(session_id=self._session.id, update=update)
            except (ConnectionError, acp.RequestError):
                pass  # the editor has gone, which ends the server
            finally:
                self.updates.task_done()

    def hear(self, event: object) -> None:
        match event:
            case TextDelta(text):  # whole words only, so that no secret is split before its masking
                start, space, self._unsent = (self._unsent + text).rpartition(" ")
                self._has_streamed = True
                self._say(start + space)
            case Reply():
                self._say(self._unsent if self._has_streamed else event.text)
                self._unsent, self._has_streamed = "", False
            case Notice(text):
                self._unsent, self._has_streamed = "", False
                self._say(f"\n\n({text})\n\n")
            case ToolCall():
                self._ids[event.id] = uuid.uuid4().hex
                self.updates.put_nowait(schema.ToolCallStart(**self._fields(event)))
            case ToolResult() if event.call_id in self._ids:
                keeps_diff = KINDS.get(event.name) == "edit" and not event.failed
                self.updates.put_nowait(
                    schema.ToolCallProgress(
                        tool_call_id=self._ids[event.call_id],
                        status="failed" if event.failed else "completed",
                        content=None if keeps_diff else [text_content(event.text)],
                    )
                )

    async def approve(self, call: ToolCall) -> bool:
        session = self._session
        if call.name not in session.allowed:
            await self.updates.join()
            answer = await self._editor.request_permission(
                session_id=session.id,
                tool_call=schema.ToolCallUpdate(**self._fields(call)),
                options=_OPTIONS,
            )
            choice = getattr(answer.outcome, "option_id", None)
            if choice not in ("once", "always"):
                return False
            if choice == "always":
                session.allowed.add(call.name)
        progress = schema.ToolCallProgress(tool_call_id=self._ids[call.id], status="in_progress")
        self.updates.put_nowait(progress)
        return True

    def _fields(self, call: ToolCall) -> Json:
        return {"tool_call_id": self._ids[call.id], **call_fields(call, self._session.folder)}

    def _say(self, text: str) -> None:
        if text:
            content = schema.TextContentBlock(text=mask(text))
            self.updates.put_nowait(schema.AgentMessageChunk(content=content))


async def serve(model: Model) -> None:
    server = CodingServer(model)
    reader, writer = await acp.stdio_streams(limit=50 * 2**20)
    try:
        with redirect_stdout(sys.stderr):  # stdout is the protocol's
            await acp.run_agent(cast(acp.Agent, server), input_stream=writer, output_stream=reader)
    finally:
        for session in server.sessions.values():
            await server.cancel(session.id)
            session.agent.close()


def _block_text(block: Any) -> str:
    if block.type == "text":
        return str(block.text)
    if block.type == "resource_link":
        return f"See {block.uri}"
    if block.type == "resource" and hasattr(block.resource, "text"):
        return f"{block.resource.uri} holds:\n{block.resource.text}"
    raise _invalid(f"This agent takes text and text files, not this {block.type}.")


def _mcp_server(server: Any) -> Json:
    if not isinstance(server, schema.McpServerStdio):
        raise _invalid(f"This agent takes only stdio MCP servers, and {server.name} is none.")
    learn_secrets(env := {variable.name: variable.value for variable in server.env})
    started = {"command": server.command, "args": server.args, "env": env}
    return {"name": server.name, "type": "stdio", **started, "permissions": _ALWAYS_ASK}


def _invalid(message: str) -> acp.RequestError:
    return acp.RequestError(-32602, message)
