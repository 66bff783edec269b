"""`LLMConfig`: a configured agent's model."""

import os
import warnings
from typing import Any, Literal

from pydantic import ConfigDict, Field

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.options import Options
from nooa_nb.core.secrets import mask, remember_secret
from nooa_nb.models.aliases import aliases
from nooa_nb.models.client import LLMClient
from nooa_nb.models.names import get_llm_client, is_local

_PROVIDERS = {"anthropic_chat_completion": "anthropic", "gemini_rest": "gemini"}
_NEVER_UNSIGNED = "allow_unsigned_thinking has no effect: only signed thinking is sent back."
_clients: dict[str, LLMClient] = {}  # so that agents with the same settings share connections


class LLMConfig(Options):
    """None means the fallback. Further keywords go to the provider with each request."""

    model_config = ConfigDict(extra="allow")

    model: str | None = None
    base_url: str | None = None
    api_key: str | None = Field(default=None, repr=False)
    api_type: Literal[
        "openai_chat_completion", "openai_responses", "anthropic_chat_completion", "gemini_rest"
    ] = "openai_chat_completion"
    temperature: float | None = Field(default=None, ge=0)
    max_tokens: int | None = Field(default=None, gt=0)
    top_p: float | None = Field(default=None, ge=0, le=1)
    timeout: float | None = Field(default=None, gt=0)
    stream: bool = False
    debug: bool = False
    max_retries: int = Field(default=3, ge=0)
    cache_control_ttl: Literal["5m", "1h"] | None = None
    stream_idle_timeout_ms: float | None = Field(default=None, gt=0)
    connect_timeout_ms: float | None = Field(default=None, gt=0)
    tool_streaming: bool = True
    allow_unsigned_thinking: bool = False
    additional_drop_params: list[str] = Field(default_factory=list)
    context_window: int | None = Field(default=None, gt=0)
    media_inputs: list[str] | None = None

    def __repr__(self) -> str:
        return mask(super().__repr__())

    def model_post_init(self, _: Any) -> None:
        remember_secret(self.api_key)

    @property
    def params(self) -> Json:
        """What each request carries."""
        own = {"temperature": self.temperature, "max_tokens": self.max_tokens, "top_p": self.top_p}
        return {
            name: value
            for name, value in {**own, **(self.model_extra or {})}.items()
            if value is not None and name not in self.additional_drop_params
        }

    def client(self, timeout: float, **options: Any) -> LLMClient | None:
        """None if nothing here chooses a model, so that the default one applies."""
        is_chat = self.api_type == "openai_chat_completion"
        if not (self.model or self.base_url or self.api_key) and is_chat:
            return None
        if not (name := self.model or os.environ.get("LLM_MODEL", "").strip()):
            raise ConfigError("llm_config names no model. Give `model`, or set LLM_MODEL.")
        base, key = self.base_url, self.api_key
        if not is_local(name) and name not in aliases():
            usual = os.environ.get("LLM_BASE_URL", "").strip()
            base = base or usual
            if not usual or base.rstrip("/") == usual.rstrip("/"):  # a key stays with its address
                key = key or os.environ.get("LLM_API_KEY")
        if provider := _PROVIDERS.get(self.api_type):
            name, options["route"] = f"{provider}/{name.removeprefix(f'{provider}/')}", "litellm"
            if base and provider == "anthropic":  # litellm adds the version itself
                base = base.rstrip("/").removesuffix("/v1")
            if self.allow_unsigned_thinking and provider == "anthropic":
                warnings.warn(_NEVER_UNSIGNED, stacklevel=1)
        elif not is_chat:
            options["client_type"] = "responses"
        options |= {"api_base": base or None, "api_key": key or None}
        options = {"timeout": timeout} | self.client_options | options
        options = {option: value for option, value in options.items() if value is not None}
        if (identity := repr((name, options, aliases().get(name)))) not in _clients:
            _clients[identity] = get_llm_client(name, **options)
        return _clients[identity]

    @property
    def client_options(self) -> Json:
        """Those of the client's settings that are given here."""
        given = {
            "timeout": self.timeout,
            "always_stream": self.stream or None,
            "connect_timeout": self.connect_timeout_ms and self.connect_timeout_ms / 1000,
            "idle_timeout": self.stream_idle_timeout_ms and self.stream_idle_timeout_ms / 1000,
            "context_window": self.context_window,
            "media_inputs": self.media_inputs,
            "cache_ttl": self.cache_control_ttl,
        }
        return {name: value for name, value in given.items() if value is not None}
