import json
from typing import Any

import aiohttp


def typed(base: str) -> Any:
    session = aiohttp.ClientSession()

    async def ask(text: str) -> str:
        body = {"model": "typed", "messages": [{"role": "user", "content": text}]}
        async with session.post(f"{base}/chat/completions", json=body) as response:
            return json.loads((await response.json())["choices"][0]["message"]["content"])["topic"]

    return ask
