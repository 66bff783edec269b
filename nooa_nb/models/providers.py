"""Hosted providers that are known by name and by address."""

from typing import NamedTuple
from urllib.parse import urlsplit


class Provider(NamedTuple):
    """`name` is the prefix of its models in litellm's names."""

    name: str
    host: str
    key_variable: str


PROVIDERS = (
    Provider("openai", "api.openai.com", "OPENAI_API_KEY"),
    Provider("anthropic", "api.anthropic.com", "ANTHROPIC_API_KEY"),
    Provider("gemini", "generativelanguage.googleapis.com", "GEMINI_API_KEY"),
    Provider("openrouter", "openrouter.ai", "OPENROUTER_API_KEY"),
    Provider("nvidia_nim", "integrate.api.nvidia.com", "NVIDIA_NIM_API_KEY"),
    Provider("groq", "api.groq.com", "GROQ_API_KEY"),
    Provider("mistral", "api.mistral.ai", "MISTRAL_API_KEY"),
    Provider("deepseek", "api.deepseek.com", "DEEPSEEK_API_KEY"),
)


def provider_at(api_base: str | None) -> Provider | None:
    address = urlsplit(api_base or "")
    if address.scheme != "https":
        return None
    return next((known for known in PROVIDERS if known.host == address.hostname), None)
