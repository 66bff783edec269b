"""It has no async interface, so the calls of its batch run one after another."""

from typing import Any

from pydantic import BaseModel
from smolagents import CodeAgent, OpenAIModel, ToolCallingAgent


class Ticket(BaseModel):
    topic: str
    urgent: bool


def typed(base: str) -> Any:
    model = OpenAIModel("typed", api_base=base, api_key="unused-key")
    agent = ToolCallingAgent([], model, verbosity_level=-1)

    async def ask(text: str) -> str:
        return Ticket.model_validate(agent.run(f"Make a ticket of this message: {text}")).topic

    return ask


def _coder(script: str, base: str) -> Any:
    return CodeAgent(
        [], OpenAIModel(script, api_base=base, api_key="unused-key"), verbosity_level=-1
    )


def steps(base: str) -> Any:
    agent = _coder("steps", base)

    async def add() -> Any:
        return agent.run("Add the numbers below five.")

    return add


def frame(base: str) -> Any:
    async def count(sales: Any) -> Any:
        return _coder("frame", base).run("Count the regions.", additional_args={"sales": sales})

    return count
