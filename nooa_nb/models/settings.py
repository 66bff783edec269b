"""What a client needs to know of a model, and the seam to whatever carries its requests."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, Protocol, Self, TypeAlias

from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json

OnChunk: TypeAlias = Callable[[Json], None]

_CHOICES = {
    "client_type": ("completion", "responses", "decision"),
    "tool_call_mode": ("native", "text"),
    "route": (None, "direct", "litellm"),
}
_MEDIA_KINDS = ("image", "audio", "video", "pdf")


@dataclass(frozen=True)
class ModelSettings:
    """`params` go to the provider with each request; the rest stay with the client."""

    model: str
    api_base: str | None = None
    api_key: str | None = field(default=None, repr=False)
    api_key_env: str | None = None
    context_window: int | None = None
    client_type: str = "completion"
    media_inputs: list[str] | None = None
    tool_call_mode: str = "native"
    route: str | None = None
    max_retries: int = 3
    timeout: float = 600
    params: Json = field(default_factory=dict, repr=False)

    @classmethod
    def from_keywords(cls, model: str, keywords: dict[str, Any]) -> Self:
        names = {item.name for item in fields(cls)} - {"model", "params"}
        given = {key: value for key, value in keywords.items() if value is not None}
        own = {key: given.pop(key) for key in names & given.keys()}
        return cls(model, **own, params=given)

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                allowed = ", ".join(filter(None, choices))
                raise ConfigError(f"{name} is {getattr(self, name)!r}. Use one of: {allowed}.")
        for name in ("context_window", "max_retries", "timeout"):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, int | float) or value < 0):
                raise ConfigError(f"{name} is {value!r}. Give a plain number, such as 8192.")
        if self.api_base is not None and not str(self.api_base).startswith(("http://", "https://")):
            raise ConfigError(f"api_base is {self.api_base!r}. Start it with http:// or https://.")
        if self.media_inputs is not None and not (
            isinstance(self.media_inputs, list | tuple)
            and all(kind in _MEDIA_KINDS for kind in self.media_inputs)
        ):
            raise ConfigError(f"media_inputs must be a list from: {', '.join(_MEDIA_KINDS)}.")


class Sender(Protocol):
    async def send(self, body: Json, on_chunk: OnChunk) -> None:
        """Send an OpenAI-shaped request once. Hand over each chunk, or the whole reply as one."""

    async def aclose(self) -> None:
        """Release connections or processes. A later `send` opens them again."""
