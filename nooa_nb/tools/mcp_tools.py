"""An MCP server's tools, for a configured agent or as methods for code."""

import base64
import hashlib
import json
import os
import re
import warnings
import weakref
from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Any

from nooa_nb.core.background import in_background, submit
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.files import read_text
from nooa_nb.core.media import Audio, Image, MediaError
from nooa_nb.core.options import as_mapping, located, nearest
from nooa_nb.execution.api_docs import api, is_function, members
from nooa_nb.execution.hiding import hidden
from nooa_nb.tools.mcp_connection import Connection, MCPError, MCPServer
from nooa_nb.tools.outputs import MEDIA, for_model
from nooa_nb.tools.tool import Tool

_VARIABLE = re.compile(r"\$\{(?:env[.:])?(\w+)(?::-([^}]*))?\}")


class ServerTools:
    """Owns a connection, which ends when this is closed or no longer used."""

    def __init__(self, server: MCPServer) -> None:
        self.server = server
        self._connection = connection = Connection(server)
        self._made: tuple[list[Any], list[Tool]] = ([], [])
        weakref.finalize(self, lambda: submit(connection.close())).atexit = False

    async def tools(self) -> list[Tool]:
        await in_background(self._connection.open())
        if (listed := self._connection.listed) is not self._made[0]:
            self._made = listed, []
            for item in listed:
                try:
                    self._made[1].append(_tool(self._connection, item))
                except ConfigError as error:
                    left_out = f"{item.name} of the MCP server {self.server.name} is left out"
                    warnings.warn(f"{left_out}: {error}", stacklevel=1)
        return self._made[1]

    async def close(self) -> None:
        await in_background(self._connection.close())


def _tool(connection: Connection, listed: Any) -> Tool:
    server = connection.server

    async def call(**arguments: Any) -> Json:
        return _output(await in_background(connection.call(listed.name, arguments)))

    name = re.sub(r"[^A-Za-z0-9_-]", "_", whole := f"mcp__{server.name}__{listed.name}")
    if name != whole or len(name) > 64:
        name = f"{name[:57]}_{hashlib.sha256(whole.encode()).hexdigest()[:6]}"
    tool = Tool(
        name,
        listed.description or "",
        {"type": "object", **listed.input_schema},
        call,
        disable_parallel=server.disable_parallel,
        permissions=server.tool_permissions.get(listed.name, server.permissions),
        timeout=2 * server.timeout + 10,  # the connection has its own, for opening and for a call
    )
    tool.aliases = (listed.name, server.name, f"mcp__{server.name}")
    return tool


def _output(result: Any) -> Json:
    texts, media = [], []
    for block in result.content:
        if kind := {"image": Image, "audio": Audio}.get(block.type):
            try:
                media.append(kind.from_bytes(base64.b64decode(block.data)))
            except MediaError as error:
                texts.append(f"[An attachment is left out: {error}]")
        else:
            part = getattr(block, "resource", block)
            texts.append(getattr(part, "text", None) or str(getattr(part, "uri", "")))
    if result.is_error:
        raise MCPError("\n".join(texts))
    data = result.structured_content
    value = "\n".join(texts) if data is None else data
    if isinstance(data, dict) and data.keys() == {"result"}:  # the SDK's box around a plain value
        value = data["result"]
    return {"result": value, **({MEDIA: media} if media else {})}


class MCPTool:
    """A connected MCP server, with an async method for each of its tools."""

    def __init__(self, server: MCPServer) -> None:
        self.__name__ = server.name
        self._server = ServerTools(server)
        self._tools = [_keeping(self._server, tool) for tool in run_blocking(self._server.tools())]
        for tool in self._tools:
            name = re.sub(r"\W", "_", tool.aliases[0]).lstrip("_")
            setattr(self, name, _method(name, tool))

    def __repr__(self) -> str:
        return f"MCPTool({self.__name__!r})"

    @hidden
    def disconnect(self) -> None:
        """End the connection, and a stdio server's process. A later call opens it again."""
        run_blocking(self._server.close())

    close = disconnect  # unless the server has a tool of that name

    def _for_prompt(self) -> str:
        methods = {name: member for name, member in members(self).items() if is_function(member)}
        return f"an MCP server:\n{api(self, methods)}"


def _keeping(server: ServerTools, tool: Tool) -> Tool:
    """A copy of `tool` that keeps the connection open for as long as anyone holds it."""
    twin = copy(tool)
    vars(twin)["_server"] = server
    return twin


def _method(name: str, tool: Tool) -> Callable[..., Any]:
    async def method(*args: Any, **kwargs: Any) -> Any:
        output = await tool.call_async(*args, **kwargs)
        return (
            [*filter(None, [for_model(output)]), *output[MEDIA]]
            if MEDIA in output
            else for_model(output)
        )

    vars(method).update(__signature__=tool.__signature__)
    method.__name__, method.__doc__ = name, tool.description
    return method


class MCPManager:
    @staticmethod
    def create_from_server(name: str, mcp_file: str | Path | None = None, **keys: Any) -> MCPTool:
        """Connect to a server of `mcp_file` (by default .mcp.json). `keys` win over the file's."""
        path = Path(mcp_file or ".mcp.json").expanduser().absolute()
        needs_file = mcp_file or not keys.keys() & {"command", "url"}
        entries = _entries(path) if needs_file or path.exists() else {}
        if needs_file and name not in entries:
            raise ConfigError(f"{path} has no server {name!r}. {nearest(name, entries)}")
        return MCPTool(_server(path, name, entries.get(name, {}), keys))


def servers_in(path: Path) -> list[MCPServer]:
    """Every server of an .mcp.json that is not disabled."""
    servers = _entries(path).items()
    return [_server(path, name, entry, {}) for name, entry in servers if not entry.get("disabled")]


def _entries(path: Path) -> dict[str, Json]:
    try:
        data = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: {error}. Correct the JSON there.") from None
    with located(f"{path}: mcpServers"):
        servers = as_mapping(as_mapping(data).get("mcpServers"))
        return {name: as_mapping(entry) for name, entry in servers.items()}


def _server(path: Path, name: str, entry: Json, given: Json) -> MCPServer:
    with located(f"{path}: {name}" if entry else name):
        # Other programs keep keys of their own in this file.
        known = {*MCPServer.model_fields, "transport"} - given.keys()
        keys = {key: _filled(value) for key, value in entry.items() if key in known} | given
        transport = keys.pop("transport", None)
        kind = given.get("type") or transport or keys.get("type")
        kind = kind or ("stdio" if keys.get("command") and "url" not in given else "http")
        server = MCPServer(**{**keys, "name": name, "type": kind})
        server.cwd = (Path.cwd() if "cwd" in given else path.parent) / (server.cwd or ".")
        return server


def _filled(value: Any) -> Any:
    def variable(found: re.Match[str]) -> str:
        if (text := os.environ.get(found[1], found[2])) is None:
            raise ConfigError(f"The environment variable {found[1]} is not set. Set it.")
        return text

    if isinstance(value, dict):
        return {key: _filled(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_filled, value))
    return _VARIABLE.sub(variable, value) if isinstance(value, str) else value
