"""`AgentConfig`: all that a configured agent is made of. Its fields are the keys of an agent file."""

import os
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from nooa_nb.agents.configured.config_entries import LISTS, resolved
from nooa_nb.agents.configured.llm_config import LLMConfig
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.files import read_text
from nooa_nb.core.options import Options, as_mapping, located
from nooa_nb.tools.sandbox import Sandbox


class PromptPart(Options):
    content: str
    cache: bool = True


class AgentConfig(Options):
    """Fields stay assignable, and an agent reads them anew for each run."""

    type: Literal["agent"] = "agent"
    name: str = Field(min_length=1)
    description: str = ""
    system_prompt: str | list[Any] = ""
    system_prompt_type: Literal["string", "file", "jinja"] = "string"
    system_prompt_suffix: str = ""
    context: dict[str, Any] = Field(default_factory=dict, repr=False)
    llm_config: LLMConfig = Field(default_factory=LLMConfig)
    tool_call_mode: Literal["structured", "openai", "anthropic", "xml"] = "structured"
    max_context_tokens: int = Field(default=128_000, gt=0)
    max_iterations: int = Field(default=100, gt=0)
    retry_attempts: int = Field(default=5, ge=0)
    retry_backoff_max_seconds: float = Field(default=30, ge=0)
    timeout: float = Field(default=300, gt=0)
    max_running_subagents: int = Field(default=5, gt=0)
    tools: list[Any] = Field(default_factory=list)
    stop_tools: list[str] = Field(default_factory=list)
    sub_agents: dict[str, Any] = Field(default_factory=dict)
    skills: list[Any] = Field(default_factory=list)
    middlewares: list[Any] = Field(default_factory=list)
    tracers: list[Any] = Field(default_factory=list)
    before_model_hooks: list[Any] = Field(default_factory=list)
    after_model_hooks: list[Any] = Field(default_factory=list)
    before_tool_hooks: list[Any] = Field(default_factory=list)
    after_tool_hooks: list[Any] = Field(default_factory=list)
    mcp_servers: list[Any] = Field(default_factory=list)
    sandbox_config: Sandbox | None = None
    plugins: Any = Field(default=None, repr=False)

    @classmethod
    def from_yaml(cls, path: str | Path) -> "AgentConfig":
        """The agent of a file. Paths in it start at the file's folder. Nothing is connected."""
        from nooa_nb.agents.configured.agent_files import config_from_file

        return config_from_file(Path(path), {})

    @field_validator(*LISTS, mode="before")
    @classmethod
    def _entries(cls, given: Any, info: ValidationInfo) -> list[Any]:
        return resolved(info.field_name or "", given, Path.cwd())

    @field_validator("llm_config", "sandbox_config", mode="before")
    @classmethod
    def _section(cls, given: Any, info: ValidationInfo) -> Any:
        kind: Any = LLMConfig if info.field_name == "llm_config" else Sandbox
        with located(info.field_name):
            return given if given is None else kind.of(given)

    @field_validator("stop_tools", mode="before")
    @classmethod
    def _names(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("sub_agents", mode="before")
    @classmethod
    def _configs(cls, given: Any) -> dict[str, Any]:
        with located("sub_agents"):
            configs = as_mapping(given or {})
            if not all(isinstance(config, cls) for config in configs.values()):
                raise ConfigError("Give a dict from each name to an AgentConfig.")
            return configs

    @field_validator("plugins")
    @classmethod
    def _no_plugins(cls, given: Any) -> None:
        if given:
            raise ConfigError(
                "plugins are not supported. List their tools, skills and mcp_servers directly."
            )

    @model_validator(mode="after")
    def _parts_are_valid(self) -> Self:
        prompt_parts(self.system_prompt)
        return self

    def prompts(self, folder: Path | None = None) -> list[tuple[str, Path | None]]:
        """Each template of the system prompt, with the file that it is from."""
        texts = [part.content for part in prompt_parts(self.system_prompt)]
        with located("system_prompt"):
            if self.system_prompt_type != "string":
                return [(read_text(path), path) for path in (Path(t).expanduser() for t in texts)]
            for text in map(str.strip, texts):
                if "\n" not in text and os.path.isfile(os.path.join(folder or "", text)):
                    raise ConfigError(
                        f"{text} is a file, but would be sent as text. Add `system_prompt_type: file`."
                    )
        return [(text, None) for text in texts]


def prompt_parts(given: Any) -> list[PromptPart]:
    with located("system_prompt"):
        return [
            PromptPart.of(part) if isinstance(part, dict | PromptPart) else PromptPart(content=part)
            for part in (given if isinstance(given, list) else [given])
            if part not in ("", None)
        ]
