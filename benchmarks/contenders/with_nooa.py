from typing import Any

import nooa.agent
from nooa import Agent, PredictStrategy, strategy
from nooa.unifiedllm import get_llm_client
from pydantic import BaseModel

nooa.agent._auto_tracing_attempted = True  # or it probes a local port for its viewer


class Ticket(BaseModel):
    topic: str
    urgent: bool


def client(script: str, base: str) -> Any:
    return get_llm_client(f"openai/{script}", api_base=base, api_key="unused-key")


def typed(base: str) -> Any:
    class Support(Agent, llm=client("typed", base)):
        """You triage support mail."""

        @strategy(PredictStrategy())
        async def triage(self, text: str) -> Ticket:
            """Make a ticket of this message."""
            ...

    async def ask(text: str) -> str:
        return (
            await Support().triage(text)
        ).topic  # one instance would keep every call in its prompt

    return ask


def steps(base: str) -> Any:
    class Adder(Agent, llm=client("steps", base)):
        async def add(self) -> int:
            """Add the numbers below five."""
            ...

    return lambda: Adder().add()


def frame(base: str) -> Any:
    global pd  # it resolves annotations in the module
    import pandas as pd

    class Analyst(Agent, llm=client("frame", base)):
        async def count(self, sales: pd.DataFrame) -> int:
            """Count the regions."""
            ...

    return Analyst().count
