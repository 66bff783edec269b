"""`BenchAgent`: the coding agent behind Harbor's agent interface. Importing this needs Harbor."""

import base64
import json
import shlex
import uuid
from pathlib import PurePosixPath
from typing import Any

from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities

from nooa_nb import __version__
from nooa_nb.agents.coding import MAX_ITERATIONS, coding_agent
from nooa_nb.agents.configured.endings import LIMIT_NOTE
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Reply, Usage
from nooa_nb.core.secrets import learn_secrets
from nooa_nb.core.spans import Span
from nooa_nb.core.text import keep_ends
from nooa_nb.traces.atif import trajectory
from nooa_nb.traces.records import spans_of

_OUTPUT_LIMIT = 20_000
_TOOL_SECONDS = 24 * 3600  # each command has its own limit, and Harbor has the task's
_LARGEST_FILE = 2_000_000
_PIECE = 48_000  # Linux takes 128 kB in one argument


class BenchAgent(BaseAgent):  # type: ignore[misc]
    """The loop and the keys stay with Harbor's process; only the tools act in the environment."""

    capabilities = AgentCapabilities(atif=True)

    def __init__(self, *args: Any, max_iterations: int = MAX_ITERATIONS, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if not self.model_name:
            raise ConfigError("Name the model to benchmark, with Harbor's --model.")
        if self.mcp_servers or self.skills_dir:
            raise ConfigError(
                "BenchAgent cannot use a task's MCP servers or skills. Skip this task."
            )
        self._max_iterations = int(max_iterations)

    @staticmethod
    def name() -> str:
        return "nooa-nb"

    def version(self) -> str:
        return __version__

    async def setup(self, environment: Any) -> None:
        """Nothing is installed in the environment."""

    async def run(self, instruction: str, environment: Any, context: Any) -> None:
        learn_secrets(self.extra_env)
        place, usage = _Workplace(environment), Usage()
        tools = [place.run_shell_command, place.read_file, place.write_file, place.replace]
        folder = (await place.checked("pwd")).strip()
        agent = coding_agent(
            self.model_name,
            folder,
            tools,
            max_iterations=self._max_iterations,
            timeout=_TOOL_SECONDS,
        )

        def count(event: object) -> None:  # as it goes, since Harbor cancels a run that is late
            nonlocal usage
            if isinstance(event, Reply):
                usage += event.usage
                context.n_input_tokens = usage.input_tokens
                context.n_output_tokens = usage.output_tokens
                context.n_cache_tokens, context.cost_usd = usage.cached_tokens, usage.cost

        span = Span("method", "BenchAgent.run")
        try:
            with span:
                answer = await agent.run_async(instruction, event_handlers=[count])
            context.metadata = {"answer": answer, "reached_limit": answer.endswith(LIMIT_NOTE)}
        finally:
            steps = trajectory(
                spans_of(span.trace_id), self.name(), self.session_id or span.trace_id
            )
            self.logs_dir.mkdir(parents=True, exist_ok=True)
            (self.logs_dir / "trajectory.json").write_text(json.dumps(steps, indent=1), "utf-8")


class _Workplace:
    """The coding agent's tools, made of `exec` alone, so that files keep their owner and mode."""

    def __init__(self, environment: Any) -> None:
        self._environment = environment

    async def run_shell_command(self, command: str, timeout: int = 300) -> str:
        """Run a command in a new shell. `timeout` is in seconds."""
        ran = await self._environment.exec(command, timeout_sec=timeout)
        output = keep_ends(f"{ran.stdout or ''}{ran.stderr or ''}".rstrip(), _OUTPUT_LIMIT)
        return f"{output}\n(exit code {ran.return_code})".lstrip("\n")

    async def read_file(self, file_path: str, offset: int = 0, limit: int = 2000) -> str:
        """Read `limit` lines of a text file, from the 0-based line `offset`."""
        lines = (await self._read(file_path)).decode(errors="replace").splitlines(keepends=True)
        text = keep_ends("".join(lines[offset : offset + limit]), _OUTPUT_LIMIT)
        return text + (f"\n(of {len(lines)} lines)" if offset + limit < len(lines) else "")

    async def write_file(self, file_path: str, content: str) -> str:
        """Create or overwrite a file."""
        await self._write(file_path, content.encode())
        return f"Wrote {file_path}."

    async def replace(
        self, file_path: str, old_string: str, new_string: str, expected_replacements: int = 1
    ) -> str:
        """Replace exact text in a file."""
        data, old, new = await self._read(file_path), old_string.encode(), new_string.encode()
        if b"\r\n" in data and b"\r" not in old + new:
            old, new = old.replace(b"\n", b"\r\n"), new.replace(b"\n", b"\r\n")
        if (found := data.count(old) if old else 0) != expected_replacements or not found:
            raise ValueError(
                f"old_string occurs {found} times in {file_path}, not {expected_replacements}. "
                "Nothing was changed."
            )
        await self._write(file_path, data.replace(old, new))
        return f"Changed {file_path}."

    async def checked(self, command: str) -> str:
        ran = await self._environment.exec(command, timeout_sec=120)
        if ran.return_code:
            raise OSError(
                keep_ends(ran.stderr or ran.stdout or f"exit code {ran.return_code}", 1000)
            )
        return str(ran.stdout or "")

    async def _read(self, path: str) -> bytes:
        quoted = shlex.quote(path)
        is_file = (
            f"{{ [ -f {quoted} ] && [ -r {quoted} ] || {{ echo No such file to read; exit 1; }}; }}"
        )
        encoded = await self.checked(f"{is_file}; head -c {_LARGEST_FILE + 1} < {quoted} | base64")
        if len(data := base64.b64decode(encoded)) > _LARGEST_FILE:
            raise ValueError(f"{path} is over {_LARGEST_FILE:,} bytes. Use the shell on it.")
        return data

    async def _write(self, path: str, data: bytes) -> None:
        draft = f"/tmp/nooa-nb-{uuid.uuid4().hex}"
        folder = shlex.quote(str(PurePosixPath(path).parent))
        for start in range(0, len(data) or 1, _PIECE):
            piece = base64.b64encode(data[start : start + _PIECE]).decode()
            await self.checked(f"printf %s '{piece}' | base64 -d >> {draft}")
        await self.checked(
            f"mkdir -p -- {folder} && cat {draft} > {shlex.quote(path)} && rm {draft}"
        )
