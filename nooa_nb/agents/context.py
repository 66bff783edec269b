"""Named blocks of text that an agent keeps in its prompt."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from nooa_nb.core.errors import ConfigError


@dataclass(frozen=True)
class Context:
    """A block: fixed `text`, or an `expr` such as "self.status()" that is evaluated for each request.

    With `prefix`, the block comes first, in the part of the prompt that providers cache.
    """

    text: str | None = None
    expr: str | None = None
    prefix: bool = False

    def __post_init__(self) -> None:
        if (self.text is None) == (self.expr is None):
            raise ConfigError("Give Context either a text or expr=.")


Blocks: TypeAlias = Mapping[str, str | Context | None]


def render_blocks(blocks: Blocks, module: dict[str, Any], agent: object) -> str:
    contexts = {
        name: block if isinstance(block, Context) else Context(str(block))
        for name, block in tuple(blocks.items())
        if block is not None
    }
    steadiest_first = sorted(
        contexts, key=lambda name: (not contexts[name].prefix, bool(contexts[name].expr))
    )
    return "\n\n".join(
        f"<{name}>\n{_text(name, contexts[name], module, agent)}\n</{name}>"
        for name in steadiest_first
    )


def _text(name: str, block: Context, module: dict[str, Any], agent: object) -> str:
    if block.expr is None:
        return block.text or ""
    try:
        return str(eval(block.expr, {**module, "self": agent}))
    except Exception as error:
        raise ConfigError(
            f"The context block {name!r} failed: {type(error).__name__}: {error}"
        ) from None
