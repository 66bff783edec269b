"""The inputs and agents that `ways_in.py` times. BENCHMARK_ENDPOINT holds the endpoint's address."""

import os
from functools import cache
from typing import Any

from pydantic import BaseModel

from nooa_nb import Agent, PredictStrategy, get_llm_client, strategy


class Ticket(BaseModel):
    topic: str
    urgent: bool


@cache
def model(script: str, **settings: Any) -> Any:
    return get_llm_client(script, api_base=f"{os.environ['BENCHMARK_ENDPOINT']}/v1", **settings)


def message(characters: int) -> str:
    return ("I was charged twice. " * characters)[:characters]


@cache
def table(rows: int) -> Any:
    import numpy as np
    import pandas as pd

    order = np.arange(rows)
    region = pd.Series(["north", "south", "east", "west"]).array.take(order % 4)
    columns = {"order": order, "region": region, "revenue": order * 0.37, "units": order % 7}
    return pd.DataFrame(columns | {"day": order.astype("datetime64[s]")})


class Support(Agent):
    """You triage support mail, and survey sales."""

    @strategy(PredictStrategy(), llm=model("typed"))
    def triage(self, text: str) -> Ticket:
        """Make a ticket of this message."""
        ...

    @strategy(PredictStrategy(), llm=model("typed"))
    async def triage_async(self, text: str) -> Ticket:
        """Make a ticket of this message."""
        ...

    @strategy(llm=model("table"))
    def survey(self, rows: int) -> int:
        """Add the units of the first five sales."""
        sales = table(rows)  # noqa: F841
        ...

    @strategy(llm=model("table"))
    async def survey_async(self, rows: int) -> int:
        """Add the units of the first five sales."""
        sales = table(rows)  # noqa: F841
        ...


def configured(script: str, rows: int | None = None) -> Agent:
    from nooa_nb import AgentConfig

    def first_units() -> int:
        """The units of the first five sales."""
        return int(table(rows).units[:5].sum())

    config = AgentConfig(name="support", tools=[first_units] if rows else [])
    return Agent(config=config, llm=model(script))
