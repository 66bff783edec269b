"""What a provider's error means, and what the user can do about it."""

import json
import re
import time
from contextlib import suppress

from nooa_nb.core.errors import (
    AuthenticationError,
    ContextOverflowError,
    ModelError,
    TransientModelError,
)
from nooa_nb.core.text import shorten

_OVERFLOW = re.compile(
    r"context.{0,12}(?:length|window|size|limit)|(?:prompt|input) is too long|too many (?:input )?tokens"
    r"|maximum.{0,30}(?:sequence length|number of tokens)|max_model_len"
    r"|maximum model length|sequence length is greater",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(
    r"api.?key.{0,20}(?:not valid|invalid)|(?:invalid|incorrect).{0,10}api.?key", re.I
)
_TRANSIENT = (408, 409, 425, 429)


def failure(
    model: str, status: int, body: str, retry_after: str | None = None, url: str | None = None
) -> ModelError:
    said = f"{model} answered {status}{f' at {url}' if url and status in (404, 405) else ''}: {_reason(body)}"
    if status in (401, 403) or _BAD_KEY.search(body):
        advice = "Check the key (api_key, LLM_API_KEY or the provider's variable) and its access."
        return AuthenticationError(f"{said} {advice}", status)
    if status == 402 or "insufficient_quota" in body:
        return AuthenticationError(
            f"{said} Add credit to the account, or use another model.", status
        )
    if status == 413 or (status != 429 and _OVERFLOW.search(body)):
        return ContextOverflowError(said, status)
    if status in _TRANSIENT or (status >= 500 and status != 501):
        return TransientModelError(said, status, _seconds(retry_after))
    if status in (404, 405) or 300 <= status < 400:
        lacks_v1 = url is not None and "/v1/" not in url
        advice = (
            "api_base usually ends in /v1." if lacks_v1 else "Check the model's name and api_base."
        )
        return ModelError(f"{said} {advice}", status)
    return ModelError(said, status)


def _reason(body: str) -> str:
    with suppress(ValueError, AttributeError):
        parsed = json.loads(body)
        error = parsed.get("error") or parsed
        body = str(error if isinstance(error, str) else error.get("message") or body)
    return shorten(" ".join(body.split()), 400).rstrip(".") + "."


def _seconds(retry_after: str | None) -> float | None:
    """Retry-After holds seconds or a date."""
    from email.utils import parsedate_to_datetime

    if retry_after:
        with suppress(ValueError):
            return max(0.0, float(retry_after))
        with suppress(ValueError):
            return max(0.0, parsedate_to_datetime(retry_after).timestamp() - time.time())
    return None
