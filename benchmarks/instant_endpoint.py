"""An OpenAI-style endpoint on loopback that answers at once. The model's name picks the script."""

import asyncio
import json
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aiohttp import web

TICKET = {"topic": "billing", "urgent": True}
CODE_STEPS = 5


def _call(name: str, arguments: dict[str, Any], number: int) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "content": None,
        "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}],
    }


def _message(body: dict[str, Any]) -> dict[str, Any]:
    script = body["model"].rpartition("/")[2]
    tools = [tool["function"]["name"] for tool in body.get("tools", ())]
    if script == "typed":
        if "final_answer" in tools:
            return _call("final_answer", {"answer": TICKET}, 0)
        return _call(tools[0], TICKET, 0) if tools else {"content": json.dumps(TICKET)}
    text = json.dumps(body["messages"])
    done = sum(f"step{n} = " in text for n in range(CODE_STEPS))
    last = script == "frame" or done == CODE_STEPS - 1
    finish = "return_result" if tools else "final_answer"
    code = f"{finish}(10)" if last else f"step{done} = sum(range(5))\nprint(step{done})"
    return (
        _call("execute_python", {"code": code}, done)
        if tools
        else {"content": f"<code>\n{code}\n</code>"}
    )


def _application() -> web.Application:
    seen: dict[str, bytes] = {}

    async def complete(request: web.Request) -> web.Response:
        body = json.loads(raw := await request.read())
        seen["last"] = raw
        if delay := request.match_info.get("delay"):
            await asyncio.sleep(float(delay))
        message = {"role": "assistant", **_message(body)}
        ending = "tool_calls" if "tool_calls" in message else "stop"
        choices = [{"index": 0, "message": message, "finish_reason": ending}]
        usage = {"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 60}
        envelope = {"id": "r", "object": "chat.completion", "created": 1, "model": body["model"]}
        return web.json_response({**envelope, "choices": choices, "usage": usage})

    async def last(request: web.Request) -> web.Response:
        return web.Response(body=seen["last"])

    application = web.Application(client_max_size=2**26)
    application.router.add_post("/v1/chat/completions", complete)
    application.router.add_post("/after/{delay}/v1/chat/completions", complete)
    application.router.add_get("/last", last)
    return application


@contextmanager
def instant_endpoint() -> Iterator[str]:
    """The address of an endpoint in a process of its own. Add `/v1`, or `/after/SECONDS/v1`."""
    with subprocess.Popen([sys.executable, __file__], stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
    web.run_app(_application(), sock=listener, print=None, access_log=None, backlog=1024)
