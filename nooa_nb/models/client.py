"""The model client: builds a request, sends it under the one retry policy, parses the reply."""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property, partial
from itertools import count

from nooa_nb.core.errors import ModelError, TransientModelError
from nooa_nb.core.events import Json, Reply
from nooa_nb.core.protocols import Listener, Request, TextActions
from nooa_nb.core.secrets import remember_secret
from nooa_nb.core.user import notify
from nooa_nb.models.cache_markers import needs_markers, with_markers
from nooa_nb.models.catalog import catalog_entry, cost_of
from nooa_nb.models.media_inputs import media_inputs
from nooa_nb.models.messages import build_body
from nooa_nb.models.providers import provider_at
from nooa_nb.models.replies import ReplyParser
from nooa_nb.models.settings import ModelSettings, Sender
from nooa_nb.models.xml_actions import actions_for

DEFAULT_WINDOW = 128_000
_FIRST_WAIT = 0.5
_LONGEST_RETRY_AFTER = 300
# What we add to a request unasked and can do without, and how a refusal of it reads.
_OPTIONAL = {
    "stream_options": r"stream_options|include_usage",
    "response_format": r"response_format|json_schema|structured output|response_?schema",
    "tools": r"tool.?choice|(?:tools?\b|function.?call).{0,60}(?:support|enabl|allow|permit|unknown)"
    r"|(?:support|unknown|unrecognized|unexpected).{0,60}(?:tools?\b|function.?call)",
    "stream": r"(?:support|verif).{0,60}\bstream|\bstream.{0,60}support",
}
_jitter = random.SystemRandom()
# Told of each failure and the seconds until the next try, in place of the user. A batch sets it.
on_retry: ContextVar[Callable[[TransientModelError, float], None] | None] = ContextVar(
    "on_retry", default=None
)
# Wraps each try of a request, to pace and count it. A batch sets it.
gate: ContextVar[Callable[[Request, Callable[[], Awaitable[Reply]]], Awaitable[Reply]] | None] = (
    ContextVar("gate", default=None)
)


class LLMClient:
    """A model behind any route. Get one from `get_llm_client`."""

    alias = ""  # the name in llm_config.yaml that it was asked for by
    is_fallback = False  # the default when nobody has chosen a model

    def __init__(self, settings: ModelSettings, sender: Sender) -> None:
        remember_secret(settings.api_key)
        self.settings = settings
        self.model = settings.model
        self._sender = sender
        self._refused: set[str] = set(getattr(sender, "lacks", ()))
        if settings.tool_call_mode == "text":
            self._refused.add("tools")
        self._marks_cache = needs_markers(settings)
        self._window: int | None = settings.context_window or getattr(
            sender, "context_window", None
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    @cached_property
    def listing(self) -> Json:
        """The model's entry in litellm's table. At an address of your own, a name proves nothing."""
        base, name = self.settings.api_base, self.model
        if base is None:
            return catalog_entry(name) if getattr(self._sender, "is_hosted", False) else {}
        if provider := provider_at(base):
            return catalog_entry(f"{provider.name}/{name.removeprefix(f'{provider.name}/')}")
        return {}

    @property
    def media_inputs(self) -> list[str]:
        return media_inputs(self.settings)

    @property
    def context_window(self) -> int:
        return self._window or int(self.listing.get("max_input_tokens") or DEFAULT_WINDOW)

    @context_window.setter
    def context_window(self, tokens: int) -> None:
        self._window = tokens

    def body(self, request: Request, stream: bool = False) -> Json:
        """The OpenAI-shaped body that `request` is sent as."""
        request = self._coached(request)
        body = build_body(request, self.settings.params, self._text_actions(request))
        if stream and "stream" not in self._refused:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        for name in self._refused:
            body.pop(name, None)
        return body

    async def reply(self, request: Request, listener: Listener | None = None) -> Reply:
        for tries in count(1):
            try:
                if through := gate.get():
                    return await through(request, partial(self._try, request, listener))
                return await self._try(request, listener)
            except TransientModelError as error:
                await self._wait_or_give_up(error, tries)
        raise AssertionError

    async def aclose(self) -> None:
        """Close connections, or end a local model's process. A later call opens them again."""
        await self._sender.aclose()

    def _coached(self, request: Request) -> Request:
        """`request` with whatever help the sender gives a small model."""
        coached: Callable[[Request], Request] | None = getattr(self._sender, "coached", None)
        return coached(request) if coached else request

    def _text_actions(self, request: Request) -> TextActions | None:
        if request.tools and request.actions:
            return request.actions
        return actions_for(request.tools) if request.tools and "tools" in self._refused else None

    async def _try(self, request: Request, listener: Listener | None) -> Reply:
        while True:
            actions = self._text_actions(self._coached(request))
            body = self.body(request, listener is not None or self.settings.always_stream)
            if marked := self._marks_cache:
                body["messages"] = with_markers(
                    body["messages"], bool(request.tools), self.settings.cache_ttl
                )
            try:
                reply = await self._exchange(body, listener)
                return actions.parse(reply, request.tools) if actions else reply
            except ModelError as error:
                if marked and error.status in (400, 422) and "cache_control" in str(error):
                    self._marks_cache = False
                elif not self._do_without(error, body, request):
                    raise

    async def _exchange(self, body: Json, listener: Listener | None) -> Reply:
        parser = ReplyParser(self.model, listener)
        await self._sender.send(body, parser.feed)
        reply = parser.finish()
        if reply.usage.cost is not None or not reply.usage.input_tokens:
            return reply
        cost = cost_of(reply.usage, self._prices, parser.cache_writes)
        return reply if cost is None else replace(reply, usage=replace(reply.usage, cost=cost))

    @cached_property
    def _prices(self) -> Json:
        prices, write = self.settings.prices or self.listing, "cache_creation_input_token_cost"
        if self.settings.cache_ttl == "1h" and f"{write}_above_1hr" in prices:
            return {**prices, write: prices[f"{write}_above_1hr"]}
        return prices

    def _do_without(self, error: ModelError, body: Json, request: Request) -> bool:
        """Learn from a refusal of something that we added. One of the user's settings stands."""
        if type(error) is not ModelError or error.status not in (400, 404, 422, 501):
            return False
        users = self.settings.params | request.params
        for name in users:
            if re.search(rf"\b{re.escape(name)}\b", str(error)):
                advice = f"You set `{name}`; remove or change it for this model."
                raise ModelError(f"{error} {advice}", error.status) from None
        for name, refusal in _OPTIONAL.items():
            if name in body and name not in users and re.search(refusal, str(error), re.IGNORECASE):
                self._refused.add(name)
                return True
        return False

    async def _wait_or_give_up(self, error: TransientModelError, tries: int) -> None:
        most = self.settings.max_retries + 1
        backoff = min(
            _FIRST_WAIT * 2 ** (tries - 1), self.settings.longest_backoff
        ) * _jitter.uniform(1, 1.25)
        wait = backoff if error.retry_after is None else error.retry_after
        if tries >= most or wait > _LONGEST_RETRY_AFTER:
            why = f"Gave up after {tries} tries" if tries >= most else f"It asks for {wait:.0f} s"
            message = f"{error} {why}; try again later or choose another model."
            raise TransientModelError(message, error.status, error.retry_after) from None
        if watcher := on_retry.get():
            watcher(error, wait)
        else:
            notify(f"{error} Waiting {wait:.1f} s before try {tries + 1} of {most}.")
        await asyncio.sleep(wait)
