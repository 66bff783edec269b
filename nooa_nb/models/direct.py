"""The direct route: one POST to an endpoint in OpenAI's style."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias
from urllib.parse import urlsplit

from nooa_nb.core import background
from nooa_nb.core.errors import ModelError, TransientModelError
from nooa_nb.core.events import Json
from nooa_nb.core.secrets import mask
from nooa_nb.core.text import shorten
from nooa_nb.models.failures import failure
from nooa_nb.models.keys import key_for
from nooa_nb.models.settings import ModelSettings, OnChunk

if TYPE_CHECKING:
    import aiohttp

_LONGEST_LINE = 2**24


_Sessions: TypeAlias = "dict[DirectSender, aiohttp.ClientSession]"
_nearby: ContextVar[tuple[asyncio.AbstractEventLoop, _Sessions] | None] = ContextVar(
    "nearby", default=None
)


@asynccontextmanager
async def connections_on_this_loop() -> AsyncIterator[None]:
    """For a batch that runs no code: two busy threads would spend their time waiting for each other."""
    sessions: _Sessions = {}
    token = _nearby.set((asyncio.get_running_loop(), sessions))
    try:
        yield
    finally:
        _nearby.reset(token)
        for session in sessions.values():
            await session.close()


class DirectSender:
    def __init__(self, settings: ModelSettings) -> None:
        self._settings = settings
        address = urlsplit(settings.api_base or "")
        path = address.path.rstrip("/").removesuffix("/chat/completions")
        self._url = address._replace(path=f"{path}/chat/completions").geturl()
        # By background loop: a forked child has its own, and must leave its parent's sockets alone.
        self._sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}

    async def send(self, body: Json, on_chunk: OnChunk) -> None:
        extra, headers = body.pop("extra_body", {}), body.pop("extra_headers", {})
        fields = {"model": self._settings.model, **body, **extra}
        if "messages" in fields:  # at the end, so that a request starts as the one before did
            fields["messages"] = fields.pop("messages")
        data = json.dumps(fields).encode()
        headers = {"Content-Type": "application/json", **headers}
        if key := key_for(self._settings):
            headers["Authorization"] = f"Bearer {key}"
        if (nearby := _nearby.get()) and nearby[0] is asyncio.get_running_loop():
            if self not in nearby[1]:
                nearby[1][self] = self._new_session()
            whole = await self._post(data, headers, on_chunk, nearby[1][self])
        else:
            with background.relay(on_chunk) as relayed:
                whole = await background.in_background(self._post(data, headers, relayed))
        if isinstance(whole, ModelError):
            raise whole
        if whole is not None:
            on_chunk(whole)

    async def aclose(self) -> None:
        await background.in_background(self._close())

    async def _close(self) -> None:
        background.closers.discard(self._close)
        if session := self._sessions.pop(asyncio.get_running_loop(), None):
            await session.close()

    def _lasting_session(self) -> "aiohttp.ClientSession":
        if (loop := asyncio.get_running_loop()) not in self._sessions:
            self._sessions[loop] = self._new_session()
            background.closers.add(self._close)
        return self._sessions[loop]

    @cached_property
    def _proxy(self) -> str | None:
        # Looked up once: aiohttp's `trust_env` would do it on a thread for every request.
        from urllib.request import getproxies, proxy_bypass

        address = urlsplit(self._url)
        proxy = getproxies().get(address.scheme)
        return None if not proxy or proxy_bypass(address.netloc) else proxy

    def _new_session(self) -> "aiohttp.ClientSession":
        import aiohttp

        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(
                self._settings.timeout,
                sock_connect=self._settings.connect_timeout,
                sock_read=self._settings.idle_timeout,
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            read_bufsize=_LONGEST_LINE,
        )

    async def _post(
        self,
        data: bytes,
        headers: dict[str, str],
        on_chunk: OnChunk,
        session: "aiohttp.ClientSession | None" = None,
    ) -> Json | ModelError | None:
        """Errors are returned, not raised, so that no chained exception carries the key."""
        import aiohttp

        model, session = self._settings.model, session or self._lasting_session()
        try:
            async with session.post(
                self._url, data=data, headers=headers, proxy=self._proxy
            ) as response:
                return await self._read(response, on_chunk)
        except aiohttp.ClientSSLError as error:
            return ModelError(
                mask(f"No secure connection to {self._url}: {error}. Check SSL_CERT_FILE.")
            )
        except aiohttp.ClientConnectorError as error:
            reason = error.os_error.strerror
            return TransientModelError(mask(f"Cannot reach {self._url} ({reason}). Is it running?"))
        except TimeoutError:
            return TransientModelError(f"{model} did not answer in time (the `timeout` setting).")
        except (aiohttp.InvalidURL, ValueError) as error:
            return ModelError(mask(f"Cannot use {self._url}: {error}. Check api_base and the key."))
        except aiohttp.ClientError as error:
            return TransientModelError(f"The connection to {model} broke ({type(error).__name__}).")

    async def _read(
        self, response: "aiohttp.ClientResponse", on_chunk: OnChunk
    ) -> Json | ModelError | None:
        if response.status != 200:
            text, wait = await response.text(errors="replace"), response.headers.get("Retry-After")
            return failure(self._settings.model, response.status, text, wait, self._url)
        if response.content_type != "text/event-stream":
            data = await response.read()
            try:
                return dict(json.loads(data))
            except (ValueError, TypeError):
                got = shorten(data.decode(errors="replace"), 100)
                return ModelError(
                    mask(
                        f"{self._url} did not answer in JSON: {got!r}. api_base usually ends in /v1."
                    )
                )
        async for line in response.content:
            if line.startswith(b"data:") and (payload := line[5:].strip()):
                if payload == b"[DONE]":
                    on_chunk({"choices": [{"message": {}}]})  # an end, also with no finish_reason
                elif line.endswith(b"\n"):
                    on_chunk(json.loads(payload))
        return None
