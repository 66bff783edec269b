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
    "cache_ttl": (None, "5m", "1h"),
    "route": (None, "direct", "litellm"),
}
MEDIA_KINDS = ("image", "audio", "video", "pdf")
_SECONDS = ("timeout", "connect_timeout", "idle_timeout", "longest_backoff")
_PRICES = {
    "input_price": "input_cost_per_token",
    "cached_input_price": "cache_read_input_token_cost",
    "output_price": "output_cost_per_token",
}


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
    connect_timeout: float = 20
    idle_timeout: float | None = None
    longest_backoff: float = 30
    always_stream: bool = False
    input_price: float | None = None  # dollars for a million tokens, as are the next two
    cached_input_price: float | None = None
    output_price: float | None = None
    cache_markers: bool | None = None
    cache_ttl: str | None = None
    params: Json = field(default_factory=dict, repr=False)

    @classmethod
    def from_keywords(cls, model: str, keywords: dict[str, Any]) -> Self:
        names = {item.name for item in fields(cls)} - {"model", "params"}
        given = {key: value for key, value in keywords.items() if value is not None}
        own = {key: given.pop(key) for key in names & given.keys()}
        return cls(model, **own, params=given)

    @property
    def prices(self) -> Json:
        """The prices that the user gave, with the keys and the unit of litellm's table."""
        given = {key: getattr(self, name) for name, key in _PRICES.items()}
        return {key: price / 1e6 for key, price in given.items() if price is not None}

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                allowed = ", ".join(filter(None, choices))
                raise ConfigError(f"{name} is {getattr(self, name)!r}. Use one of: {allowed}.")
        for name in ("context_window", "max_retries", *_SECONDS, *_PRICES):
            value = getattr(self, name)
            if value is not None and (not isinstance(value, int | float) or value < 0):
                raise ConfigError(f"{name} is {value!r}. Give a plain number, such as 8192.")
        if (self.input_price is None) != (self.output_price is None):
            raise ConfigError("input_price and output_price go together. Give both.")
        if self.cache_markers not in (None, True, False):
            raise ConfigError(f"cache_markers is {self.cache_markers!r}. Use true or false.")
        if self.api_base is not None and not str(self.api_base).startswith(("http://", "https://")):
            raise ConfigError(f"api_base is {self.api_base!r}. Start it with http:// or https://.")
        if self.media_inputs is not None and not (
            isinstance(self.media_inputs, list | tuple)
            and all(kind in MEDIA_KINDS for kind in self.media_inputs)
        ):
            raise ConfigError(f"media_inputs must be a list from: {', '.join(MEDIA_KINDS)}.")


class Sender(Protocol):
    async def send(self, body: Json, on_chunk: OnChunk) -> None:
        """Send an OpenAI-shaped request once. Hand over each chunk, or the whole reply as one."""

    async def aclose(self) -> None:
        """Release connections or processes. A later `send` opens them again."""
