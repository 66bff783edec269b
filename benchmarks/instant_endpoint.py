"""An OpenAI-style endpoint on loopback that answers at once. The model's name picks the script."""

import asyncio
import json
import socket
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from aiohttp import web

TICKET = {"topic": "billing", "urgent": True}
CODE_STEPS = 5
# For the script `talk`: each short question, and the code that answers it.
TALK = {
    "How many orders are there?": "print(len(sales))",
    "What is the total revenue?": "print(sales.revenue.sum())",
    "And the mean?": "print(sales.revenue.mean())",
    "Which region sells most?": "print(sales.groupby('region').revenue.sum().idxmax())",
    "Keep its orders as best.": "best = sales[sales.region == 'west']\nprint(len(best))",
    "How many units are in them?": "print(best.units.sum())",
    "When was the first order in sales?": "print(sales.day.min())",
    "And the last?": "print(sales.day.max())",
    "Are any values missing in sales?": "print(sales.isna().sum().sum())",
    "What is the largest revenue?": "print(sales.revenue.max())",
}


def _call(name: str, arguments: dict[str, Any], number: int) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {
        "content": None,
        "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}],
    }


def _on_table(messages: list[Any], tool: str) -> dict[str, Any]:
    """Five steps that read `sales`, by code or by the one tool that is offered."""
    done = [message["role"] for message in reversed(messages)].index("user") // 2
    if tool != "execute_python":
        return _call(tool, {}, done) if done < CODE_STEPS else {"content": "10"}
    code = f"step{done} = sales.units[:5].sum()\nprint(step{done})"
    return _call(tool, {"code": code if done < CODE_STEPS - 1 else "return_result(step0)"}, done)


def _talk(messages: list[Any], has_tools: bool) -> dict[str, Any]:
    """One step for a question, and then words. The first word says when it was sent."""
    code = next((code for asked, code in TALK.items() if asked in messages[-1]["content"]), None)
    if code is None:
        return {"content": f"At{time.time_ns()} it was found."}
    if has_tools:
        return _call("execute_python", {"code": code}, len(messages))
    return {"content": f"```python\n{code}\n```"}


def _message(body: dict[str, Any]) -> dict[str, Any]:
    script = body["model"].rpartition("/")[2]
    tools = [tool["function"]["name"] for tool in body.get("tools", ())]
    if script == "table":
        return _on_table(body["messages"], tools[0])
    if script in ("talk", "slow-talk"):
        return _talk(body["messages"], bool(tools))
    if script == "typed":
        if tools == ["execute_python"]:
            return _call(tools[0], {"code": f"return_result({TICKET})"}, 0)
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


async def _stream(
    request: web.Request, message: dict[str, Any], ending: str, pause: float
) -> web.StreamResponse:
    """The first word, and after `pause` the rest."""
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)

    async def send(**choice: Any) -> None:
        await response.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())

    if message["content"]:
        first, space, rest = message["content"].partition(" ")
        await send(delta={"content": first})
        await asyncio.sleep(pause)
        message = {"content": space + rest}
    await send(delta=message, finish_reason=ending)
    await response.write_eof(b"data: [DONE]\n\n")
    return response


def _application() -> web.Application:
    seen: deque[bytes] = deque(maxlen=2 * len(TALK))

    async def complete(request: web.Request) -> web.StreamResponse:
        body = json.loads(raw := await request.read())
        seen.append(raw)
        if delay := request.match_info.get("delay"):
            await asyncio.sleep(float(delay))
        message = {"role": "assistant", **_message(body)}
        ending = "tool_calls" if "tool_calls" in message else "stop"
        if body.get("stream"):
            return await _stream(request, message, ending, 0.3 * (body["model"] == "slow-talk"))
        choices = [{"index": 0, "message": message, "finish_reason": ending}]
        usage = {"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 60}
        envelope = {"id": "r", "object": "chat.completion", "created": 1, "model": body["model"]}
        return web.json_response({**envelope, "choices": choices, "usage": usage})

    async def last(request: web.Request) -> web.Response:
        return web.Response(body=seen[-1])

    async def latest(request: web.Request) -> web.Response:
        return web.json_response([raw.decode() for raw in seen])

    application = web.Application(client_max_size=2**26)
    application.router.add_post("/v1/chat/completions", complete)
    application.router.add_post("/after/{delay}/v1/chat/completions", complete)
    application.router.add_get("/last", last)
    application.router.add_get("/latest", latest)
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
