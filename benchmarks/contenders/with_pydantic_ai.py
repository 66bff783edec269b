from typing import Any

from pydantic import BaseModel
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


class Ticket(BaseModel):
    topic: str
    urgent: bool


def typed(base: str) -> Any:
    model = OpenAIChatModel("typed", provider=OpenAIProvider(base_url=base, api_key="unused-key"))
    agent = Agent(model, output_type=Ticket, instructions="You triage support mail. Make a ticket.")

    async def ask(text: str) -> str:
        return (await agent.run(text)).output.topic

    return ask
