"""Configured agents: `python benchmarks/tools.py PEERS_PYTHON [REPEATS]`.

A round trip is what one more tool call adds to a run: the request, the call and its result.
Both toolkits call the same plain function, against the same endpoint that answers at once.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

CALLS = 10
TOOL_FILE = """\
name: tool_{0}
description: Sum two numbers, and say what the sum is for.
input_schema:
  type: object
  properties:
    a: {{type: number, description: The first number.}}
    b: {{type: number, description: The second number.}}
  required: [a, b]
"""
LOAD = """\
import sys, time
started = time.perf_counter()
from nooa_nb import Agent, AgentConfig
imported = time.perf_counter()
assert len(Agent(config=AgentConfig.from_yaml(sys.argv[1])).config.tools) == 100
print(imported - started, time.perf_counter() - imported)
"""


def add(a: int, b: int) -> int:
    """Sum two numbers."""
    return a + b


def serve() -> None:
    """The task is a number: it asks for that many calls, one a reply, then gives the last result."""
    import socket

    from aiohttp import web

    async def complete(request: web.Request) -> web.Response:
        messages = (await request.json())["messages"]
        done = [message["content"] for message in messages if message["role"] == "tool"]
        message: dict[str, Any] = {"role": "assistant", "content": done[-1] if done else "0"}
        if more := len(done) < int(messages[0]["content"]):
            function = {"name": "add", "arguments": json.dumps({"a": len(done), "b": 1})}
            call = {"id": f"c{len(done)}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if more else "stop"}
        envelope = {"id": "r", "object": "chat.completion", "created": 1, "model": "m"}
        usage = {"prompt_tokens": 50, "completion_tokens": 10, "total_tokens": 60}
        return web.json_response({**envelope, "choices": [choice], "usage": usage})

    application = web.Application()
    application.router.add_post("/v1/chat/completions", complete)
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/v1", flush=True)
    web.run_app(application, sock=listener, print=None, access_log=None)


def with_nooa_nb(base: str) -> Callable[[str], Awaitable[str]]:
    from nooa_nb import Agent, AgentConfig

    config = AgentConfig(name="calc", tools=[add], llm_config={"model": "m", "base_url": base})
    return lambda task: Agent(config=config).run_async(task)


def with_pydantic_ai(base: str) -> Callable[[str], Awaitable[str]]:
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(base_url=base, api_key="unused-key")
    agent = Agent(OpenAIChatModel("m", provider=provider), tools=[add])

    async def ask(task: str) -> str:
        return (await agent.run(task)).output

    return ask


async def round_trip_ms(ask: Callable[[str], Awaitable[str]], repeats: int) -> float:
    times: dict[str, list[float]] = {"0": [], str(CALLS): []}
    for _ in range(repeats + 3):
        for task, taken in times.items():
            started = time.perf_counter()
            assert await ask(task) == task
            taken.append(time.perf_counter() - started)
    none, many = (statistics.median(taken[3:]) for taken in times.values())
    return (many - none) / CALLS * 1000


def ten_slow_tools() -> float:
    from nooa_nb import Agent, AgentConfig, FakeLLMClient, ToolCall

    def wait() -> None:
        time.sleep(1)

    llm = FakeLLMClient([[ToolCall(f"c{n}", "wait", {}) for n in range(10)], "done"])
    agent = Agent(config=AgentConfig(name="waiter", tools=[wait]), llm=llm)
    started = time.perf_counter()
    assert agent.run("Wait.") == "done"
    return time.perf_counter() - started


def load_seconds() -> list[float]:
    """Importing, then loading, in a new process."""
    with tempfile.TemporaryDirectory() as name:
        folder, entries = Path(name), ""
        (folder / "sums.py").write_text("def add(a, b):\n    return a + b\n")
        for n in range(100):
            (folder / f"{n}.yaml").write_text(TOOL_FILE.format(n))
            entries += f"  - {{name: tool_{n}, yaml_path: {n}.yaml, binding: 'sums.py:add'}}\n"
        (folder / "agent.yaml").write_text(f"name: many\ntools:\n{entries}")
        command = [sys.executable, "-c", LOAD, folder / "agent.yaml"]
        runs = [map(float, subprocess.check_output(command).split()) for _ in range(3)]
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def main(peers_python: str, repeats: str = "50") -> None:
    with subprocess.Popen([sys.executable, __file__, "--serve"], stdout=subprocess.PIPE) as server:
        try:
            base = server.stdout.readline().decode().strip()
            for python, name in ((sys.executable, "nooa_nb"), (peers_python, "pydantic_ai")):
                said = subprocess.check_output([python, __file__, "--time", name, base, repeats])
                print(f"Tool round trip, {name}: {float(said.split()[-1]):.2f} ms")
        finally:
            server.kill()
    print(f"Ten 1 s tools in one reply: {ten_slow_tools():.2f} s")
    imports, load = load_seconds()
    print(f"An agent with 100 tool files loads in {load:.3f} s, after {imports:.3f} s of imports")


if __name__ == "__main__":
    if sys.argv[1] == "--serve":
        serve()
    elif sys.argv[1] == "--time":
        contender = {"nooa_nb": with_nooa_nb, "pydantic_ai": with_pydantic_ai}[sys.argv[2]]
        print(asyncio.run(round_trip_ms(contender(sys.argv[3]), int(sys.argv[4]))))
    else:
        main(*sys.argv[1:])
