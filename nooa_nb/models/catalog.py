"""What litellm's bundled table says of a model: prices, window and media. litellm stays unloaded."""

import json
import re
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from nooa_nb.core.events import Json, Usage

_LONGEST_ENTRY = 50_000
_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


@cache
def catalog_entry(name: str) -> Json:
    """Empty for a model that the table does not know."""
    provider, _, bare = name.partition("/")
    package = find_spec("litellm")
    assert package
    path = Path(package.origin or "").with_name("model_prices_and_context_window_backup.json")
    table = path.read_bytes()
    if entry := _find(table, name):
        return entry
    entry = _find(table, bare) if bare else {}
    return entry if str(entry.get("litellm_provider")).startswith(provider) else {}


def _find(table: bytes, name: str) -> Json:
    """Only this entry is parsed: the whole table would take longer than a first answer."""
    opening = f"{json.dumps(name)}: {{".encode()
    if (start := table.find(opening)) < 0:
        return {}
    start += len(opening) - 1
    text = table[start : start + _LONGEST_ENTRY].decode(errors="ignore")
    entry: Json = json.JSONDecoder().raw_decode(text)[0]
    return entry if "litellm_provider" in entry else {}


def cost_of(usage: Usage, prices: Json, cache_writes: int = 0) -> float | None:
    """Dollars at `prices`, which has the table's keys. None if they do not say."""
    if not {"input_cost_per_token", "output_cost_per_token"} <= prices.keys():
        return None
    tiers = [(int(found[2]) * 1000, found[1]) for key in prices if (found := _TIER.fullmatch(key))]
    suffix = max((tier for tier in tiers if usage.input_tokens > tier[0]), default=(0, ""))[1]

    def rate(key: str) -> float:
        if key not in prices:
            key = "input_cost_per_token"
        return float(prices[key + suffix if key + suffix in prices else key])

    fresh = max(usage.input_tokens - usage.cached_tokens - cache_writes, 0)
    return (
        fresh * rate("input_cost_per_token")
        + usage.cached_tokens * rate("cache_read_input_token_cost")
        + cache_writes * rate("cache_creation_input_token_cost")
        + usage.output_tokens * rate("output_cost_per_token")
    )
