import json
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from support import py
from support.configured import call, results, told
from support.kernel import Kernel

from nooa_nb import MCPError, MCPManager
from nooa_nb.tools.mcp_tools import servers_in

SERVER = str(Path(__file__).parent / "support" / "mcp_server.py")
STDIO = {"command": sys.executable, "args": [SERVER]}


@pytest.fixture
def web_servers():
    listeners = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
    ports = [listener.getsockname()[1] for listener in listeners]
    for listener in listeners:
        listener.close()
    started = [
        subprocess.Popen([sys.executable, SERVER, transport, str(port)])
        for transport, port in zip(("streamable-http", "sse"), ports, strict=True)
    ]
    try:
        for server in started:
            while not psutil.Process(server.pid).net_connections():
                assert server.poll() is None
                time.sleep(0.05)
        yield f"http://127.0.0.1:{ports[0]}/mcp", f"http://127.0.0.1:{ports[1]}/sse"
    finally:
        for server in started:
            server.kill()
            server.wait()


@pytest.mark.both_stacks
def test_servers_on_all_transports_outlive_cells_and_end_with_the_kernel(
    web_servers, endpoint, tmp_path
):
    http, sse = web_servers
    servers = {
        "a": STDIO,
        "b": {"url": http},
        "c": {"url": sse, "transport": "sse", "autoApprove": []},
    }
    Path(".mcp.json").write_text(json.dumps({"mcpServers": servers}), "utf-8-sig")
    kernel = Kernel(tmp_path, LLM_MODEL="scripted", LLM_BASE_URL=endpoint.url)
    try:
        kernel.run(
            "%load_ext nooa_nb\nimport io, sys\nfrom nooa_nb import *\nsys.stderr = io.StringIO()  # no fileno\n"
            "a, b, c = (MCPManager.create_from_server(name) for name in 'abc')"
        )
        kernel.run("totals = [await server.add(2) for server in (a, b, c)]\nfirst = await a.pid()")
        kernel.run("%%agent define coder --tools a,b,c\nYou count.")
        endpoint.script(
            py("totals += [await s.add(amount=3) for s in (self.a, self.b, self.c)]"), "ok"
        )
        kernel.run("%%agent coder\nAdd.")
        assert kernel.value("totals") == [2, 2, 2, 5, 5, 5]
        assert (
            "async def add(amount: int)  # Add to" in endpoint.requests[0]["messages"][0]["content"]
        )
        kernel.run("a.close(); b.close(); c.close()")
        assert not psutil.pid_exists(kernel.value("first"))

        kernel.run("%%agent define counter --yaml\nmcp_servers: [.mcp.json]")
        endpoint.script(*(call(f"mcp__{name}__add", amount=1) for name in "abc"), "ok")
        kernel.run("%%agent counter\nAdd.")
        endpoint.script(call("mcp__a__add", amount=1), call("mcp__a__pid"), "ok")
        kernel.run("await counter.run_async('Again.')")
        *totals, pid = results(endpoint.requests)
        assert totals == ["1", "6", "6", "2"]
        assert kernel.value("sys.stderr.getvalue()") == ""
        server = psutil.Process(int(pid))
    finally:
        kernel.close()
    deadline = time.monotonic() + 30
    while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
        assert time.monotonic() < deadline
        time.sleep(0.05)


async def test_a_server_that_hangs_or_dies_says_so_and_starts_again():
    server = MCPManager.create_from_server("s", **STDIO)
    settings = server._server.server
    assert await server.add(2) == 2
    settings.timeout = 0.3
    with pytest.raises(MCPError, match="gave no result for hang"):
        await server.hang()
    settings.timeout = 30
    with pytest.raises(MCPError, match="the disk is on fire"):
        await server.die()
    assert await server.add(1) == 1
    server.close()


def test_a_server_that_cannot_start_is_a_warning_with_its_last_words():
    broken = {"name": "x", "type": "stdio", "command": "sh", "args": ["-c", "echo no licence >&2"]}
    with pytest.warns(UserWarning, match=r"(?s)x cannot be reached.*no licence"):
        assert told([], mcp_servers=[broken]) == []


def test_a_servers_folder_starts_at_its_file():
    (file := Path("project/.mcp.json")).parent.mkdir()
    file.write_text(json.dumps({"mcpServers": {"a": {**STDIO, "cwd": "data"}, "b": STDIO}}))
    folders = [server.cwd for server in servers_in(file.absolute())]
    assert folders == [Path("project/data").absolute(), Path("project").absolute()]
