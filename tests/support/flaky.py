"""An endpoint on loopback that squares numbers, and fails a seeded share of its replies."""

import asyncio
import json
import random
import re
import socket
from collections import Counter

from aiohttp import web

from nooa_nb.core.background import submit


class Flaky:
    """`answered` counts the good replies for each number."""

    def __init__(self, failing=0.2):
        self.answered, self.faults = Counter(), Counter()
        self._failing, self._random = failing, random.Random(6)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/v1"

    def __enter__(self):
        submit(self._start()).result()
        return self

    def __exit__(self, *_):
        submit(self._runner.cleanup()).result()

    async def _start(self):
        self._runner = web.ServerRunner(web.Server(self._reply, access_log=None))
        await self._runner.setup()
        await web.SockSite(self._runner, self._listener, backlog=1024).start()

    async def _reply(self, request):
        try:
            number = int(re.search(r"number: (\d+)", await request.text())[1])
        except ConnectionError:
            raise asyncio.CancelledError from None
        if self._random.random() < self._failing:
            self.faults[fault := self._random.choice([429, 500, "cut"])] += 1
            if fault == "cut":
                request.transport.abort()
            return web.Response(status=500 if fault == "cut" else fault)
        self.answered[number] += 1
        message = {"content": json.dumps({"value": number**2})}
        return web.json_response({"choices": [{"message": message, "finish_reason": "stop"}]})
