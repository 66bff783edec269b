import json
from typing import Any

import litellm


def typed(base: str) -> Any:
    async def ask(text: str) -> str:
        messages = [{"role": "user", "content": text}]
        reply = await litellm.acompletion(
            "openai/typed", messages, api_base=base, api_key="unused-key"
        )
        return json.loads(reply.choices[0].message.content)["topic"]

    return ask
