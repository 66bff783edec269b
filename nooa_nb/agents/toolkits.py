"""Skills, MCP servers and shells that an agent holds as fields, as its code sees them."""

from collections.abc import Mapping
from typing import Any


def toolkits_in(members: Mapping[str, Any]) -> str:
    """The API of each member whose class has `_for_prompt`, which saves the model a `doc()` step."""
    return "".join(
        f"\n\nself.{name} is {member._for_prompt()}"
        for name, member in members.items()
        if hasattr(type(member), "_for_prompt")
    )
