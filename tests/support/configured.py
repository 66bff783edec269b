"""Short ways to script a configured agent."""

import itertools

from nooa_nb import Agent, AgentConfig, FakeLLMClient, ToolCall

_numbers = itertools.count()


def call(name, /, **arguments):
    return ToolCall(f"c{next(_numbers)}", name, arguments)


def agent_with(*replies, **keys):
    return Agent(config=AgentConfig(**{"name": "tester", **keys}), llm=FakeLLMClient(replies))


def results(requests):
    """What the model had been told of its calls at its last request."""
    return [message["content"] for message in requests[-1]["messages"] if message["role"] == "tool"]


def told(tools, *calls, approve=None, **keys):
    """What the model is told of `calls`, made one after another."""
    agent = agent_with(*calls, "done", tools=tools, **keys)
    assert agent.run("Go.", approve=approve) == "done"
    agent.close()
    return results(agent.llm.requests)
