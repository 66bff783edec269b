"""A connection to an MCP server. One task on the background loop holds it, so it outlives cells."""

import asyncio
import importlib
import os
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from nooa_nb.core import background
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.options import Options
from nooa_nb.core.secrets import learn_secrets, mask
from nooa_nb.tools.calling import in_thread
from nooa_nb.tools.permissions import Permissions
from nooa_nb.tools.sandbox import ToolError


class MCPError(ToolError):
    """An MCP server could not be reached, ended, or reported a failure."""


class MCPServer(Options):
    """One item of `mcp_servers`."""

    name: str
    type: Literal["stdio", "http", "sse"]
    timeout: float = Field(default=30, gt=0)
    disable_parallel: bool = False
    permissions: Permissions | None = None
    tool_permissions: dict[str, Permissions | None] = Field(default_factory=dict)
    command: str | None = None
    args: list[str] = Field(default_factory=list, repr=False)
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    cwd: Path | None = None
    url: str | None = Field(default=None, repr=False)
    headers: dict[str, str] = Field(default_factory=dict, repr=False)

    @field_validator("type", mode="before")
    @classmethod
    def _plain_type(cls, given: Any) -> Any:
        return "http" if str(given).lower().startswith("streamable") else given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not getattr(self, needed := "command" if self.type == "stdio" else "url"):
            raise ConfigError(f"A server of type {self.type} needs the key {needed!r}. Add it.")
        learn_secrets({**self.env, **self.headers})
        return self


class Connection:
    """Opens on first use, and again after the server has ended. Use it on the background loop."""

    def __init__(self, server: MCPServer) -> None:
        self.server = server
        self.listed: list[Any] = []
        self._client: Any = None
        self._holder: asyncio.Task[None] | None = None
        self._closing = asyncio.Event()
        self._changing = asyncio.Lock()
        self._problem = self._last_words = ""

    async def open(self) -> Any:
        async with self._changing:
            if self._client is None:
                await self.close()
                await in_thread(lambda: importlib.import_module("mcp"))  # slow, and others wait
                self._closing, ready = asyncio.Event(), asyncio.Event()
                self._problem = f"no answer in {self.server.timeout:g} s (the `timeout` setting)"
                self._holder = asyncio.create_task(self._hold(ready))
                background.closers.add(self.close)
                await ready.wait()
                if self._client is None:
                    raise self._failure("cannot be reached", self._problem)
            return self._client

    async def close(self) -> None:
        self._closing.set()
        if self._holder:
            await asyncio.wait([self._holder])
        background.closers.discard(self.close)

    async def call(self, name: str, arguments: Json) -> Any:
        client = await self.open()
        from mcp import MCPError as ProtocolError
        from mcp.types import CONNECTION_CLOSED

        try:
            async with asyncio.timeout(self.server.timeout):
                return await client.call_tool(name, arguments)
        except TimeoutError:
            reason = f"{self.server.timeout:g} s passed (the `timeout` setting)"
            raise self._failure(f"gave no result for {name}", reason) from None
        except Exception as error:
            reason = _reason(error)
            is_refusal = isinstance(error, ProtocolError) and error.code != CONNECTION_CLOSED
            if not is_refusal and client is self._client:
                await self.close()
        raise self._failure(f"failed at {name}", reason)

    async def _hold(self, ready: asyncio.Event) -> None:
        """The SDK's scopes must be entered and left in one task."""
        import anyio
        from mcp import Client

        self._last_words = ""
        # A real file: in some notebooks, sys.stderr has no file number.
        with tempfile.TemporaryFile() as errors:
            try:
                with anyio.move_on_after(self.server.timeout) as starting:
                    async with AsyncExitStack() as stack:
                        transport = await self._transport(stack, errors)
                        client = await stack.enter_async_context(Client(transport))
                        self.listed = await _all_tools(client)
                        starting.deadline, self._client = float("inf"), client
                        ready.set()
                        await self._closing.wait()
                        self._client = None
            except Exception as error:
                self._problem = _reason(error)
            finally:
                self._client = None
                with suppress(OSError):
                    errors.seek(max(os.fstat(errors.fileno()).st_size - 8000, 0))
                    lines = mask(errors.read().decode(errors="replace")).splitlines()
                    self._last_words = "\n".join(lines[-10:])
                ready.set()

    async def _transport(self, stack: AsyncExitStack, errors: Any) -> Any:
        import httpx2
        from mcp.client.sse import sse_client
        from mcp.client.stdio import StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        own = self.server
        if own.type == "stdio":
            started = StdioServerParameters(
                command=own.command or "", args=own.args, env=own.env, cwd=own.cwd
            )
            return stdio_client(started, errors)
        if own.type == "sse":  # its stream is silent while the notebook is idle
            return sse_client(own.url or "", own.headers, own.timeout, sse_read_timeout=1e8)
        web = httpx2.AsyncClient(
            headers=own.headers, timeout=httpx2.Timeout(own.timeout, read=None)
        )
        return streamable_http_client(
            own.url or "", http_client=await stack.enter_async_context(web)
        )

    def _failure(self, what: str, reason: str) -> MCPError:
        said = f"\nIts last output:\n{self._last_words}" if self._last_words else ""
        advice = (
            "Check its command." if self.server.type == "stdio" else "Check that it is running."
        )
        return MCPError(mask(f"The MCP server {self.server.name} {what}: {reason}. {advice}{said}"))


async def _all_tools(client: Any) -> list[Any]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools


def _reason(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error).rstrip(".") or type(error).__name__
