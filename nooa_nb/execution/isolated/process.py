"""One other kernel, started or joined. Its coroutines run on the background loop."""

import asyncio
import json
import os
import queue
import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil
from jupyter_client.asynchronous.client import AsyncKernelClient
from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager

from nooa_nb.core.background import closers
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Json
from nooa_nb.core.text import keep_ends
from nooa_nb.execution.isolated.sandbox import contained, environment

if TYPE_CHECKING:
    from nooa_nb.execution.isolated.kernel import IsolatedKernel

_START_SECONDS = 120
_GRACE_SECONDS = 2.0
_POLL_SECONDS = 0.05
_LONGEST_SOCKET_FOLDER = 90


class _Manager(AsyncKernelManager):
    wrap: Any = None

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        command = super().format_kernel_cmd(extra_arguments)
        return self.wrap(command) if self.wrap else command


class KernelProcess:
    """`held` has the digest of each variable that was sent, and `ending` why the kernel last died."""

    def __init__(self, settings: "IsolatedKernel") -> None:
        self.settings = settings
        self.held: dict[str, int] = {}
        self.ending = ""
        self.has_run = False
        self.halting: Future[Any] | None = None
        self._manager: _Manager | None = None
        self._client: Any = None
        self._watcher: asyncio.Task[None] | None = None
        self._scratch: Path | None = None
        self._closing = asyncio.Lock()

    @property
    def folder(self) -> Path:
        """Where code works. By default it follows this process, as code that ran here would."""
        private = self._scratch / "work" if self.settings.contain and self._scratch else None
        return self.settings.folder or private or Path.cwd()

    async def is_ready(self) -> bool:
        if halting := self.halting:
            await asyncio.shield(asyncio.wrap_future(halting))
        return await self.is_alive()

    async def is_alive(self) -> bool:
        return self._client is not None and bool(await self._client.is_alive())

    async def start(self) -> None:
        await self.close()
        self.held, self.ending, self.has_run = {}, "", True
        closers.add(self.close)
        with tempfile.TemporaryFile() as log:
            try:
                await (self._join() if self.settings.is_joined else self._launch(log))
                await self._client.wait_for_ready(10 if self.settings.is_joined else _START_SECONDS)
            except BaseException as error:
                await self.close()
                if not isinstance(error, RuntimeError | OSError):
                    raise
                log.seek(0)
                said = keep_ends(log.read(100_000).decode(errors="replace").strip(), 1000)
                raise ConfigError(
                    f"The kernel {self.settings.name} is not running: {self.ending or error}. "
                    f"Check that it works in Jupyter.\n{said}".strip()
                ) from None

    async def _launch(self, log: Any) -> None:
        settings = self.settings
        scratch = self._scratch = Path(tempfile.mkdtemp(prefix="nooa_nb"))
        manager = _Manager(kernel_name=settings.name, connection_file=str(scratch / "kernel.json"))
        try:
            spec: Any = manager.kernel_spec
        except NoSuchKernel:
            known = ", ".join(KernelSpecManager().find_kernel_specs())
            raise ConfigError(
                f"There is no kernel {settings.name!r}. Use one of: {known}."
            ) from None
        if spec.language.lower() != "python":
            raise ConfigError(
                f"The kernel {settings.name} runs {spec.language}. Name a Python kernel."
            )
        (folder := self.folder).mkdir(parents=True, exist_ok=True)
        # Another process can take a port before the kernel binds it, but a container needs ports.
        is_direct = os.name == "posix" and Path(spec.argv[0]).name.startswith("python")
        if settings.contain or (is_direct and len(str(scratch)) < _LONGEST_SOCKET_FOLDER):
            manager.transport, manager.ip = "ipc", str(scratch / "socket")
        if settings.contain:
            manager.wrap = lambda command: contained(command, scratch, folder, settings.readable)
        self._manager = manager
        await manager.start_kernel(
            cwd=str(folder), env=environment(scratch), stdout=subprocess.DEVNULL, stderr=log
        )
        self._client = manager.client()
        self._client.start_channels(hb=False)
        if pid := getattr(manager.provisioner, "pid", None):
            self._watcher = asyncio.create_task(self._watch_memory(pid))

    async def _join(self) -> None:
        client = AsyncKernelClient()
        try:
            connection = json.loads(Path(self.settings.name).expanduser().read_bytes())
            if "shell_port" not in connection:
                raise ValueError("it names no shell_port")
            client.load_connection_info(connection)
        except (OSError, ValueError, TypeError) as error:
            raise ConfigError(
                f"Cannot read the connection file {self.settings.name}: {error}. "
                "`%connect_info` in the other kernel shows what it should hold."
            ) from None
        client.hb_channel.time_to_dead = 5.0
        client.start_channels()
        self._client = client

    async def _watch_memory(self, pid: int) -> None:
        """By resident size. Address-space limits would fail on what Arrow and BLAS only reserve."""
        limit, listed, family = self.settings.memory_bytes, 0.0, []
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(pid)
            while True:
                if time.monotonic() - listed > 0.5:
                    listed, family = time.monotonic(), [root, *root.children(recursive=True)]
                if sum(map(_resident, family)) > limit:
                    self.ending = f"it went over its memory limit of {limit // 10**6:,} MB"
                    return _kill(family)
                await asyncio.sleep(_POLL_SECONDS)

    async def send(self, code: str, data: Json, silent: bool) -> str:
        content = {"code": code, "silent": silent, "store_history": False, "stop_on_error": False}
        content |= {"allow_stdin": not silent, "user_expressions": {}}
        request = self._client.session.msg("execute_request", content, metadata={"nooa_nb": data})
        self._client.shell_channel.send(request)
        return str(request["header"]["msg_id"])

    async def receive(self, request: str) -> list[Json]:
        """What has come of `request`, after a short wait at most."""
        client, messages = self._client, []
        with suppress(queue.Empty):
            messages.append(await client.get_iopub_msg(timeout=_POLL_SECONDS))
        for channel in (client.iopub_channel, client.stdin_channel, client.shell_channel):
            with suppress(queue.Empty):
                for _ in range(100):
                    messages.append(await channel.get_msg(timeout=0))
        return [m for m in messages if m["parent_header"].get("msg_id") == request]

    async def answer(self, text: str) -> None:
        self._client.input(text)

    async def halt(self) -> bool:
        """Interrupt the code, and end the kernel if that does not help. Whether it lives on."""
        if await self.is_alive():
            # As a message: a signal would go to bubblewrap or a container's client.
            self._client.control_channel.send(self._client.session.msg("interrupt_request", {}))
            probe, until = await self.send("", {}, True), time.monotonic() + _GRACE_SECONDS
            while time.monotonic() < until:
                if any(m["msg_type"] == "execute_reply" for m in await self.receive(probe)):
                    return True
        await self.close()
        return False

    async def why_it_died(self) -> str:
        provisioner = self._manager.provisioner if self._manager else None
        code = await provisioner.poll() if provisioner else None
        if self.ending or code is None:
            return self.ending or "it stopped answering"
        number = code - 128 if self.settings.contain else -code
        if number in signal.valid_signals() and os.name == "posix":
            return f"{signal.strsignal(number)} (signal {number})"
        return f"it exited with code {code}"

    async def close(self) -> None:
        """End a kernel that was started here, with its children. Leave a joined one running."""
        async with self._closing:
            if self._watcher:
                self._watcher.cancel()
            if client := self._client:
                self._client = None
                client.stop_channels()
            if (manager := self._manager) and manager.has_kernel:
                with suppress(psutil.NoSuchProcess, AttributeError):
                    if await manager.is_alive():
                        _kill(psutil.Process(manager.provisioner.pid).children(recursive=True))  # type: ignore[union-attr]
                await manager.shutdown_kernel(now=True)
            if self._scratch:
                shutil.rmtree(self._scratch, ignore_errors=True)
            self._manager = self._watcher = self._scratch = None
            closers.discard(self.close)


def _resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def _kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
