"""The litellm route, for every provider with a style of its own. litellm loads on first need."""

import asyncio
import os
import warnings
from functools import cache
from typing import Any

from nooa_nb.core import background
from nooa_nb.core.errors import ModelError, TransientModelError
from nooa_nb.core.events import Json
from nooa_nb.core.text import shorten
from nooa_nb.models.aliases import aliases
from nooa_nb.models.failures import failure
from nooa_nb.models.keys import key_for, require_key
from nooa_nb.models.settings import ModelSettings, OnChunk


@cache
def load_litellm() -> Any:
    # Otherwise it fetches its price table from the internet and loads any .env file it finds.
    quiet = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_MODE": "PRODUCTION"}
    for name, value in quiet.items():
        os.environ.setdefault(name, value)
    import litellm

    # pydantic's remark on litellm's own types would otherwise show under the user's cell.
    warnings.filterwarnings("ignore", r"Items? .* on TypedDict class .*ReadOnly", UserWarning)
    litellm.suppress_debug_info = True
    background.closers.add(litellm.close_litellm_async_clients)
    return litellm


class LitellmSender:
    is_hosted = True  # with no api_base, the name says whose model it is

    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        self._key_variable: str | None = None
        self._litellm: Any = None

    async def send(self, body: Json, on_chunk: OnChunk) -> None:
        settings = self._settings
        if self._litellm is None:
            self._litellm = await background.in_background(asyncio.to_thread(self._load))
        key = key_for(settings)
        if key is None and self._key_variable:
            key = require_key(self._key_variable, settings.model)
        arguments = {
            **body,
            "model": settings.model,
            "api_base": settings.api_base,
            # With no key at all, litellm would send the provider's own to this other address.
            "api_key": key or ("none" if settings.api_base else None),
            "timeout": settings.timeout,
            "max_retries": 0,
        }
        with background.relay(on_chunk) as relayed:
            whole = await background.in_background(self._complete(arguments, relayed))
        if isinstance(whole, ModelError):
            raise whole
        if whole is not None:
            on_chunk(whole)

    async def aclose(self) -> None:
        """Nothing to close: litellm shares its connections among all clients, until exit."""

    def _load(self) -> Any:
        litellm, settings = load_litellm(), self._settings
        try:
            litellm.get_llm_provider(settings.model, api_base=settings.api_base)
        except litellm.BadRequestError:
            raise ModelError(_no_such_model(settings.model, litellm.model_cost)) from None
        if not settings.api_base:
            missing = litellm.validate_environment(settings.model)["missing_keys"]
            keys = [name for name in missing if name.endswith("_API_KEY")]
            self._key_variable = keys[-1] if keys else None
        return litellm

    async def _complete(self, arguments: Json, on_chunk: OnChunk) -> Json | ModelError | None:
        """Errors are returned, not raised, so that no chained exception carries the key."""
        try:
            response = await self._litellm.acompletion(**arguments)
            if not arguments.get("stream"):
                return dict(response.model_dump(warnings=False))
            try:
                async for chunk in response:
                    on_chunk(chunk.model_dump(warnings=False))
            finally:
                await response.aclose()
            # litellm makes up a normal end for a stream that was cut.
            if not getattr(response, "received_any_finish_reason", True):
                return TransientModelError(f"The reply of {self._settings.model} broke off.")
        except Exception as error:
            return self._failure(error)
        return None

    def _failure(self, error: Exception) -> ModelError:
        model, status = self._settings.model, getattr(error, "status_code", None)
        text = str(error).partition("\nTraceback")[0]
        if not isinstance(status, int):
            return ModelError(f"{model} could not be asked: {shorten(text, 400)}")
        headers = getattr(error, "litellm_response_headers", None) or {}
        base = self._settings.api_base
        return failure(
            model, status, text, headers.get("retry-after"), base and f"{base.rstrip('/')}/"
        )


def _no_such_model(name: str, known: dict[str, Any]) -> str:
    from difflib import get_close_matches

    near = get_close_matches(name, ["local", *aliases(), *known], n=1, cutoff=0.75)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return (
        f"There is no model or alias named {name!r}.{hint} Use 'local', a name with its provider "
        "such as 'ollama_chat/qwen3', or give api_base for your own endpoint."
    )
