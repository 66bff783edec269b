"""Reading an agent file."""

import json
import re
from pathlib import Path
from typing import Any

from nooa_nb.agents.configured.config import AgentConfig, prompt_parts
from nooa_nb.agents.configured.config_entries import LISTS, resolved
from nooa_nb.agents.configured.llm_config import LLMConfig
from nooa_nb.agents.configured.placeholders import Substituted, parse_with_placeholders
from nooa_nb.core.events import Json
from nooa_nb.core.files import read_text
from nooa_nb.core.options import Options, items_under, located

_JSON_SCALAR = re.compile(r"true|false|-?(?:0|[1-9]\d{0,14})(?:\.\d+)?")


class _SubAgentEntry(Options):
    name: str
    config_path: Path


def config_from_file(path: Path, loaded: dict[Path, AgentConfig]) -> AgentConfig:
    """`loaded` holds the files read so far, so that an agent may be its own sub-agent."""
    path = path.expanduser().resolve()
    if path in loaded:
        return loaded[path]
    return config_from_text(read_text(path), path, path.parent, loaded=loaded)


def config_from_text(
    text: str,
    where: Path | str,
    folder: Path,
    defaults: Json | None = None,
    loaded: dict[Path, AgentConfig] | None = None,
) -> AgentConfig:
    keys = (defaults or {}) | parse_with_placeholders(text, str(where), folder)
    lists = {key: keys.pop(key, None) or [] for key in LISTS}
    sub_agents = keys.pop("sub_agents", None) or []
    loaded = {} if loaded is None else loaded

    def add_sub_agent(entry: Any) -> None:
        sub = _SubAgentEntry.of(entry)
        path = folder / sub.config_path.expanduser()
        config.sub_agents[sub.name] = config_from_file(path, loaded)

    with located(where):
        config = loaded[Path(where)] = AgentConfig(**keys)
        _anchor(config, folder)
        _type_provider_keys(config.llm_config)
        config.prompts(folder)
        for key, entries in lists.items():
            setattr(config, key, resolved(key, entries, folder))
        items_under("sub_agents", sub_agents, add_sub_agent)
    return config


def _anchor(config: AgentConfig, folder: Path) -> None:
    """Make its paths start at `folder`."""
    if config.system_prompt_type != "string":
        parts = prompt_parts(config.system_prompt)
        for part in parts:
            part.content = str(folder / Path(part.content.strip()).expanduser())
        config.system_prompt = parts[0].content if len(parts) == 1 and parts[0].cache else parts
    if config.sandbox_config:
        config.sandbox_config = config.sandbox_config.starting_at(folder)


def _type_provider_keys(llm: LLMConfig) -> None:
    """No type is declared for these, so text from the environment that reads as a number is one."""

    def typed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: typed(item) for key, item in value.items()}
        is_scalar = isinstance(value, Substituted) and _JSON_SCALAR.fullmatch(value)
        return json.loads(value) if is_scalar else value

    for name, value in dict(llm.model_extra or {}).items():
        if name != "extra_headers":
            setattr(llm, name, typed(value))
