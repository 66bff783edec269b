"""What litellm's bundled table says of a model: prices, window and media. litellm stays unloaded."""

import json
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from nooa_nb.core.events import Json


@cache
def catalog_entry(name: str) -> Json:
    """Empty for a model that the table does not know."""
    table, (provider, _, bare) = _table(), name.partition("/")
    if name in table:
        return table[name]
    entry = table.get(bare, {})
    return entry if entry.get("litellm_provider") == provider else {}


@cache
def _table() -> dict[str, Json]:
    package = find_spec("litellm")
    assert package
    path = Path(package.origin or "").with_name("model_prices_and_context_window_backup.json")
    return dict(json.loads(path.read_bytes()))
