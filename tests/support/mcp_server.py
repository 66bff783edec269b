"""A real MCP server: `python mcp_server.py [TRANSPORT PORT]`."""

import os
import sys

import anyio
from mcp.server import MCPServer

server = MCPServer("counter", log_level="ERROR")
total = 0


@server.tool()
def add(amount: int) -> int:
    """Add to the running total."""
    global total
    total += amount
    return total


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
async def hang() -> str:
    await anyio.sleep(600)
    return "late"


@server.tool()
def die() -> str:
    print("the disk is on fire", file=sys.stderr, flush=True)
    os._exit(3)


if len(sys.argv) > 1:
    server.run(sys.argv[1], host="127.0.0.1", port=int(sys.argv[2]))
else:
    server.run()
