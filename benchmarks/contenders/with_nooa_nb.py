import os
from typing import Any

from pydantic import BaseModel

from nooa_nb import Agent, PredictStrategy, get_llm_client, strategy


class Ticket(BaseModel):
    topic: str
    urgent: bool


def client(script: str, base: str) -> Any:
    return get_llm_client(
        script, api_base=base, api_key="unused-key", route=os.environ.get("ROUTE")
    )


def typed(base: str) -> Any:
    class Support(Agent, llm=client("typed", base)):
        """You triage support mail."""

        @strategy(PredictStrategy())
        async def triage(self, text: str) -> Ticket:
            """Make a ticket of this message."""
            ...

    agent = Support()

    async def ask(text: str) -> str:
        return (await agent.triage(text)).topic

    return ask


def steps(base: str) -> Any:
    class Adder(Agent, llm=client("steps", base)):
        async def add(self) -> int:
            """Add the numbers below five."""
            ...

    return lambda: Adder().add()


def frame(base: str) -> Any:
    import pandas as pd

    class Analyst(Agent, llm=client("frame", base)):
        async def count(self, sales: pd.DataFrame) -> int:
            """Count the regions."""
            ...

    return Analyst().count
