"""The `colab` route: the keyless text model that Google Colab gives its notebooks."""

import asyncio
import threading
from typing import Any

from nooa_nb.core import background
from nooa_nb.core.errors import ConfigError, ModelError, TransientModelError
from nooa_nb.core.events import Json
from nooa_nb.core.secrets import learn_environment_secrets
from nooa_nb.core.text import shorten
from nooa_nb.models.failures import failure
from nooa_nb.models.settings import OnChunk
from nooa_nb.prompts import prompt


class ColabSender:
    lacks = ("tools", "response_format", "stream_options")

    def __init__(self, name: str) -> None:
        self._choice = {"model_name": name} if name else {}

    async def send(self, body: Json, on_chunk: OnChunk) -> None:
        try:
            from google.colab import ai
        except ImportError:
            raise ConfigError(
                "The `colab` model works only in Google Colab. Use `local`, or `%agent connect`."
            ) from None
        text, stopped = _one_prompt(body["messages"]), threading.Event()
        try:
            with background.relay(on_chunk) as relayed:
                reading = asyncio.to_thread(self._read, ai, text, relayed, stopped)
                error = await background.in_background(reading)
        finally:
            stopped.set()
        if error:
            raise error
        on_chunk({"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"cost": 0}})

    async def aclose(self) -> None:
        """Colab's library keeps no connection."""

    def _read(
        self, ai: Any, text: str, on_chunk: OnChunk, stopped: threading.Event
    ) -> ModelError | None:
        """Errors are returned, not raised, so that no chained exception carries Colab's token."""
        try:
            for piece in ai.generate_text(text, stream=True, **self._choice):
                if stopped.is_set():
                    break
                on_chunk({"choices": [{"delta": {"content": piece}}]})
        except Exception as error:
            learn_environment_secrets()  # the library has just put its token there
            if isinstance(status := getattr(error, "status_code", None), int):
                return failure("colab", status, str(error))
            kind = TransientModelError if "Connection" in type(error).__name__ else ModelError
            return kind(
                f"Colab's model could not be asked ({shorten(str(error), 300)}). It needs an "
                "open Colab page and an account that has it."
            )
        return None


def _one_prompt(messages: list[Json]) -> str:
    if not all(isinstance(message["content"], str) for message in messages):
        raise ConfigError("The `colab` model takes text only. Use another model for media.")
    turns = (f"<{m['role']}>\n{m['content']}\n</{m['role']}>" for m in messages)
    return prompt("one_prompt", conversation="\n".join(turns))
