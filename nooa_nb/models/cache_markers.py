"""Claude caches a prompt only up to a marker. Other providers cache unasked."""

from nooa_nb.core.events import Json
from nooa_nb.models.providers import provider_at
from nooa_nb.models.settings import ModelSettings


def needs_markers(settings: ModelSettings) -> bool:
    if settings.cache_markers is not None:
        return settings.cache_markers
    provider = provider_at(settings.api_base)
    # At its own address in OpenAI's style, Anthropic ignores them.
    in_openai_style = (settings.api_base or "").rstrip("/").endswith("/v1")
    ignored = provider is not None and provider.name == "anthropic" and in_openai_style
    return "claude" in settings.model.lower() and not ignored


def with_markers(messages: list[Json], goes_on: bool, ttl: str | None) -> list[Json]:
    """Mark the system prompt and, if another request will start with these messages, the last.

    Writing to the cache costs extra, so a question that is asked once is left unmarked.
    """
    marker = {"type": "ephemeral", **({"ttl": ttl} if ttl else {})}
    return [
        _marked(message, marker)
        if message["role"] == "system" or (goes_on and message is messages[-1])
        else message
        for message in messages
    ]


def _marked(message: Json, marker: Json) -> Json:
    if not (content := message["content"]):
        return message
    *parts, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return {**message, "content": [*parts, {**last, "cache_control": marker}]}
