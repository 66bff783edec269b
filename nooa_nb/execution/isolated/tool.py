"""`execute_python` in another kernel, which is replaced when it dies or hangs."""

import ast
import enum
import json
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from functools import cache, partial
from pathlib import Path
from typing import Any

from nooa_nb.core.background import in_background, submit
from nooa_nb.core.errors import ConfigError, GenerationError, RestrictedCodeError, ValidationError
from nooa_nb.core.events import Json, Reply
from nooa_nb.core.files import config_folder
from nooa_nb.core.packing import MAX_BYTES, SerializationError
from nooa_nb.core.protocols import Interceptor, Request
from nooa_nb.core.results import ResultType
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import learn_secrets
from nooa_nb.core.text import keep_ends
from nooa_nb.core.wire import Decoder, Encoder
from nooa_nb.execution.approval import KINDS, approval_policy, require
from nooa_nb.execution.displays import collect_display
from nooa_nb.execution.isolated.process import KernelProcess
from nooa_nb.execution.python_tool import PythonTool
from nooa_nb.execution.scopes import CellScope
from nooa_nb.execution.step import Step
from nooa_nb.prompts import prompt

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
# As the versions of IPython name one.
_OWN_CELL = re.compile(r"Cell\b|Input In|ipython-input-|ipykernel_\d")
_SETUP_SECONDS = 120
_RECEIVE = "__import__('sys').modules['_nooa_nb'].receive()"
_SEND_STORED = "__import__('sys').modules['_nooa_nb'].send_stored()"
_INSTALL = """exec('''
import __future__, sys, types
if "_nooa_nb" not in sys.modules:
    given = shell.kernel.get_parent()["metadata"]["nooa_nb"]
    def load(source, names):
        exec(compile(source, "<nooa_nb>", "exec", __future__.annotations.compiler_flag), names)
        return names
    module = types.ModuleType("_nooa_nb")
    load(given["remote"], load(given["wire"], vars(module)))
    load(given["guard"], dict(vars(module)))["install_guard"]()
    module.install(shell, given["is_own"])
    sys.modules["_nooa_nb"] = module
''', {"shell": get_ipython()})"""


class _KernelDiedError(Exception):
    pass


class IsolatedTool(PythonTool, Interceptor):
    """Also an interceptor of its run: it holds a kernel from before the first request to the end.

    `variables` are packed already. With `fresh`, what earlier runs left in the kernel is cleared.
    If the code sets the name `variable` and then ends in words, its value is the result.
    """

    def __init__(
        self,
        borrow: Callable[[], AbstractAsyncContextManager[KernelProcess]],
        variables: dict[str, str],
        classes: list[type],
        result: ResultType,
        seconds: float,
        fresh: bool,
        variable: str | None = None,
    ) -> None:
        super().__init__(CellScope({}), result, seconds)
        self._borrow, self._variables, self._fresh = borrow, variables, fresh
        self._classes = {kind.__name__: _members(kind) for kind in classes}
        self._variable, self._was_replaced = variable, False
        self._stored: Json = {}  # the kernel's reply when it was last asked for `variable`

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        async with self._borrow() as self._process:
            is_alive = await in_background(self._process.is_ready())
            self._was_replaced = not (is_alive or self._fresh) and self._process.has_run
            await self._set_up(start=not is_alive)
            run.conclude = partial(self._stored_or, run.conclude)
            await proceed()

    async def around_request(
        self, run: Run, request: Request, proceed: Callable[[Request], Awaitable[Reply]]
    ) -> Reply:
        reply = await proceed(request)
        if self._variable and not reply.calls:
            self._stored = await self._call(_SEND_STORED, {"variable": self._variable})
        return reply

    def _stored_or(self, in_words: Callable[[str], Any], text: str) -> Any:
        if self._stored.get("status") == "error":
            raise ValidationError(keep_ends(f"{self._variable}: {self._stored.get('evalue')}", 500))
        packed = _result_in(self._stored)
        return in_words(text) if packed is None else self.result.validate(_unpack(packed))

    async def _set_up(self, start: bool) -> None:
        process = self._process
        is_own = not process.settings.is_joined
        if start:
            await in_background(process.start())
        try:
            if start:
                await self._prepare(_INSTALL, {**_sources(), "is_own": is_own})
            held = {} if self._fresh else process.held
            # One that is unchanged here is not sent again, which would undo the work on it there.
            new = {
                name: text for name, text in self._variables.items() if held.get(name) != hash(text)
            }
            task = {
                "variables": new,
                "gone": list(held.keys() - self._variables.keys()),
                "variable": self._variable,
                "classes": self._classes,
                "fresh": self._fresh and is_own and not start,
                "is_own": is_own,
                "folder": str(process.folder),
            }
            await self._prepare(_RECEIVE, task)
        except BaseException:
            process.halting = submit(process.close())
            raise
        process.held = {name: hash(text) for name, text in self._variables.items()}

    async def _call(self, code: str, data: Json) -> Json:
        """Run code of our own there."""
        step = Step(_SETUP_SECONDS, self.effects, print)
        name = self._process.settings.name
        try:
            return await self._exchange(step, code, data, silent=True)
        except _KernelDiedError as error:
            raise SerializationError(
                f"The kernel {name} died as variables were passed: {error}. "
                "Pass less, or raise memory_mb."
            ) from None
        except TimeoutError:
            raise ConfigError(
                f"The kernel {name} is busy or hangs. Free it, or name another."
            ) from None

    async def _prepare(self, code: str, data: Json) -> None:
        name, reply = self._process.settings.name, await self._call(code, data)
        if reply["status"] != "ok":
            raise SerializationError(
                f"The kernel {name} cannot take this task: {reply.get('ename')}: "
                f"{keep_ends(str(reply.get('evalue')), 500)}. It needs ipykernel on Python 3.9 or later "
                "and, for tables, their library and pyarrow."
            )

    async def _run(self, step: Step, code: str, run: Run) -> str:
        process = self._process
        if not await in_background(process.is_ready()):
            with step.clock_paused():
                await self._replace()
            self._was_replaced = True
        if self._was_replaced:
            self._was_replaced = False
            step.note(prompt("kernel_replaced"))
        data = {"guarded": not process.settings.contain, "config_folder": str(config_folder())}
        try:
            if approval_policy().mode == "every":
                require(step, "step", f"run this code:\n{code}\n")
            return self._conclude(step, await self._exchange(step, code, data))
        except RestrictedCodeError as error:
            return f"RestrictedCodeError: {error}"
        except _KernelDiedError as error:
            cause = str(error)
        except TimeoutError:
            if await in_background(process.halt()):
                return prompt("step_timeout", seconds=f"{self.seconds:g}")
            cause = f"it ignored an interrupt at the time limit of {self.seconds:g} s"
        except BaseException:  # Stop
            process.halting = submit(process.halt())
            raise
        await self._replace(cause)
        return f"The kernel was lost: {cause}.\n{prompt('kernel_replaced')}"

    async def _replace(self, cause: str = "it stopped answering") -> None:
        if self._process.settings.is_joined:
            await in_background(self._process.close())
            raise GenerationError(
                f"The kernel of {self._process.settings.name} was lost: {cause}. It was not started "
                "here, so it cannot be replaced. Restart it, then try again."
            )
        await self._set_up(start=True)

    async def _exchange(self, step: Step, code: str, data: Json, silent: bool = False) -> Json:
        """Run `code`, pass its output to `step`, and return the kernel's reply."""
        process, reply, is_idle, heard = self._process, None, False, time.monotonic()
        request = await in_background(process.send(code, data, silent))
        # A flooded kernel may drop the message that says that its output is complete.
        while reply is None or not (is_idle or time.monotonic() - heard > 2):
            messages = await in_background(process.receive(request))
            for message in messages:
                kind, content, heard = message["msg_type"], message["content"], time.monotonic()
                if kind == "execute_reply":
                    reply = content
                elif kind == "status":
                    is_idle = content["execution_state"] == "idle"
                elif kind == "input_request":
                    await in_background(process.answer(_answer(step, content["prompt"])))
                else:
                    _take_output(step, kind, content)
            if reply is None and not messages and not await in_background(process.is_alive()):
                raise _KernelDiedError(await in_background(process.why_it_died()))
            if reply is None and step.overdue:
                raise TimeoutError
        return dict(reply)

    def _conclude(self, step: Step, reply: Json) -> str:
        if (packed := _result_in(reply)) is not None:
            try:
                step.accept_result(_unpack(packed))
            except ValidationError as error:
                return f"ValidationError: {error}"
            return ""
        if reply["status"] == "ok":
            return ""
        lines = reply.get("traceback") or [f"{reply.get('ename')}: {reply.get('evalue')}"]
        own_code = [line for line in lines[:-1] if _OWN_CELL.search(_COLOUR.sub("", line))]
        return keep_ends(_COLOUR.sub("", "\n".join([*own_code[-3:], lines[-1]])), 1500)


def _result_in(reply: Json) -> str | None:
    ours = (item["result"] for item in reply.get("payload", ()) if item.get("source") == "nooa_nb")
    return next(ours, None)


def _unpack(text: str) -> Any:
    if len(text) > MAX_BYTES:
        raise ValidationError(f"The result is over the limit of {MAX_BYTES // 10**6} MB.")
    try:
        return Decoder().decode(json.loads(text))
    except Exception as error:  # whatever the other kernel wrote
        raise ValidationError(f"The result could not be read: {error}") from None


def _take_output(step: Step, kind: str, content: Json) -> None:
    if kind == "stream":
        step.write(content["text"])
    elif kind in ("display_data", "execute_result"):
        if content["data"].keys() - {"text/plain"}:
            collect_display(step, content["data"])
        else:
            step.write(
                ("\n" if step.output.ends_mid_line else "") + content["data"].get("text/plain", "")
            )


def _answer(step: Step, question: str) -> str:
    """To the guard there, an empty answer is a yes."""
    try:
        asked = json.loads(question)
        if asked["nooa_nb"] == "secrets":
            learn_secrets(dict(asked["variables"]))
        else:
            require(step, asked["kind"] if asked["kind"] in KINDS else "step", str(asked["action"]))
    except RestrictedCodeError as error:
        return str(error)
    except (ValueError, LookupError, TypeError):
        return "Nobody can answer."
    return ""


def _members(kind: type) -> str | None:
    if not issubclass(kind, enum.Enum):
        return None
    return json.dumps(Encoder().encode({member.name: member.value for member in kind}))


@cache
def _sources() -> dict[str, str]:
    """The modules that run there, without their imports from nooa_nb: remote.py stands in."""
    package = Path(__file__).parents[2]
    files = {
        "wire": "core/wire.py",
        "remote": "execution/isolated/remote.py",
        "guard": "execution/guard.py",
    }
    sources = {}
    for name, file in files.items():
        tree = ast.parse((package / file).read_text("utf-8"))
        tree.body = [
            node for node in tree.body if not getattr(node, "module", "").startswith("nooa_nb")
        ]
        sources[name] = ast.unparse(tree)
    return sources
