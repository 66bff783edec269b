"""From a model's name to its client, and which model is the default."""

import os
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.protocols import Model
from nooa_nb.models.aliases import aliases
from nooa_nb.models.client import LLMClient
from nooa_nb.models.settings import ModelSettings, Sender

_OPENAI_STYLE = ("openai", "hosted_vllm", "nvidia_nim", "openrouter", "litellm_proxy", "lm_studio")
_OWN_STYLE = (
    "anthropic", "gemini", "vertex_ai", "bedrock", "azure", "azure_ai", "ollama", "ollama_chat",
    "cohere", "cohere_chat", "watsonx", "databricks",
)  # fmt: skip

_chosen: Model | None = None
_shared: dict[str, LLMClient] = {}


def get_llm_client(name: str, **overrides: Any) -> LLMClient:
    """A client for an alias, `local`, or a litellm-style name such as `gpt-5-mini`.

    Takes `api_key`, `api_base` and the keys of `llm_config.yaml`. Any other keyword is sent to the
    provider. Nothing is loaded or connected until the first request.
    """
    return _client(name, _settings(name, overrides))


def as_model(model: "Model | str") -> Model:
    """A client as it is; for a name, a client that all users of that name share."""
    if isinstance(model, str):
        return _shared_client(model)
    if not hasattr(model, "reply"):
        raise ConfigError(f"A {type(model).__name__} is no model. Pass get_llm_client(name).")
    return model


def set_default_model(model: "Model | str | None") -> None:
    """Choose the model for agents that name none. None goes back to the environment's choice."""
    global _chosen
    _chosen = None if model is None else as_model(model)


def default_model() -> Model:
    if _chosen is not None:
        return _chosen
    name = os.environ.get("LLM_MODEL", "").strip()
    if name or "default" in aliases():
        return _shared_client(name or "default")
    return _fallback(_shared_client("local"))


@cache
def _fallback(client: LLMClient) -> LLMClient:
    twin = copy(client)
    twin.is_fallback = True
    return twin


def is_local(name: str) -> bool:
    return name == "local" or name.startswith("local/")


def _shared_client(name: str) -> LLMClient:
    settings = _settings(name, {})
    if name not in _shared or _shared[name].settings != settings:
        _shared[name] = _client(name, settings)
    return _shared[name]


def _settings(name: str, overrides: dict[str, Any]) -> ModelSettings:
    if not isinstance(name, str) or not name.strip():
        raise ConfigError(f"{name!r} is no model name. Try 'local' or 'gpt-5-mini'.")
    keywords = dict(aliases().get(name) or _from_environment(name, overrides))
    if "base_url" in overrides:
        keywords["api_base"] = overrides.pop("base_url")
    keywords |= overrides
    return ModelSettings.from_keywords(keywords.pop("model_name", name), keywords)


def _from_environment(name: str, overrides: dict[str, Any]) -> dict[str, Any]:
    """LLM_BASE_URL and LLM_API_KEY belong to LLM_MODEL, and go with no other name or address."""
    base = os.environ.get("LLM_BASE_URL", "").strip() or None
    given_base = overrides.get("api_base") or overrides.get("base_url")
    if name != os.environ.get("LLM_MODEL", "").strip() or given_base not in (None, base):
        return {}
    return {"api_base": base, "api_key": os.environ.get("LLM_API_KEY") or None}


def _client(name: str, settings: ModelSettings) -> LLMClient:
    client = client_for(settings)
    client.alias = "" if name == settings.model else name
    return client


def client_for(settings: ModelSettings) -> LLMClient:
    return LLMClient(settings, _sender(settings))


def _sender(settings: ModelSettings) -> Sender:
    name, base = settings.model, settings.api_base
    provider, _, rest = name.partition("/")
    if is_local(name):
        from nooa_nb.models.local.sender import local_sender

        return local_sender(rest)
    if provider == "colab" and base is None:
        from nooa_nb.models.colab import ColabSender

        return ColabSender(rest)
    openai_style = base is not None and (
        provider not in _OWN_STYLE or base.rstrip("/").endswith("/v1")
    )
    route = settings.route or (
        "direct" if openai_style and settings.client_type == "completion" else "litellm"
    )
    bare_name = rest if provider in _OPENAI_STYLE and rest else name
    if route == "direct":
        from nooa_nb.models.direct import DirectSender

        if base is None:
            raise ConfigError(f"The direct route needs an address for {name}. Give api_base.")
        return DirectSender(replace(settings, model=bare_name))
    from nooa_nb.models.via_litellm import LitellmSender

    if settings.client_type == "responses":
        name = f"openai/responses/{bare_name}"
    elif openai_style and provider not in _OWN_STYLE + _OPENAI_STYLE:
        name = f"openai/{name}"
    return LitellmSender(replace(settings, model=name))
