"""What runs inside the isolated kernel. It is sent there as source, after core/wire.py.

Data arrives in a request's metadata and leaves in its reply's payload. The guard's source is run
over these names too, so that its questions go to the user's kernel.
"""

from __future__ import annotations

import contextlib
import enum
import json
import os
import pprint
import pydoc
import sys
import threading
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nooa_nb.core.wire import Decoder, Encoder, NotDataError

FILE_PREFIX = "<agent step"

shell: Any = None
_classes: dict[str, Any] = {}
_step: Any = None
_effects: Any = None
_UNSET = object()
_stored_at_start: Any = _UNSET


class RestrictedCodeError(Exception):
    pass


class ResultReturned(BaseException):
    def _render_traceback_(self) -> list[str]:
        return []


class _Record(types.SimpleNamespace):
    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]


class _Arrivals(Decoder):
    def record(self, class_name: str, fields: dict[str, Any]) -> Any:
        return _Record(**fields)

    def member(self, class_name: str, value: Any) -> Any:
        kind = _classes.get(class_name.replace(":", ".").rpartition(".")[2])
        return kind(value) if kind else value


def install(ipython: Any, is_own: bool) -> None:
    global shell
    shell = ipython
    shell.events.register("pre_run_cell", _begin_step)
    shell.events.register("post_run_cell", _end_step)
    if is_own:
        shell.InteractiveTB.set_mode("Plain")
        with contextlib.suppress(OSError):  # should memory run out, Linux ends this process first
            Path("/proc/self/oom_score_adj").write_text("1000")


def receive() -> None:
    """Take the variables and result classes of a task."""
    global _effects, _stored_at_start
    given = _given()
    if given["fresh"]:
        shell.reset(new_session=False)
    _effects = types.SimpleNamespace(created=set(), written=set(), deleted=set())
    _classes.clear()
    for name, members in given["classes"].items():
        _classes[name] = _stand_in(name, members)
    names = shell.user_ns
    for name in given["gone"]:  # deleted since, or no longer data
        names.pop(name, None)
    names.update(_classes, return_result=return_result)
    if given["is_own"]:  # IPython's would shut the kernel down after the step
        names.update(exit=sys.exit, quit=sys.exit)
        with contextlib.suppress(OSError):  # a container may lack it
            os.chdir(given["folder"])
    for name, packed in given["variables"].items():
        names[name] = _Arrivals().decode(json.loads(packed))
    libraries = {"pd": "pandas", "np": "numpy", "pl": "polars", "asyncio": "asyncio"}
    at_hand = {name: sys.modules[full] for name, full in libraries.items() if full in sys.modules}
    refused = ("input", "breakpoint") if given["is_own"] else ()
    helpers = {
        "show": show,
        "doc": doc,
        "pprint": pprint.pprint,
        **dict.fromkeys(refused, _refuse_input),
    }
    for name, value in {**at_hand, **helpers}.items():
        names.setdefault(name, value)
    _stored_at_start = names.get(given["variable"], _UNSET)


def send_stored() -> None:
    """Send the cell's variable, if the task's code has set it."""
    value = shell.user_ns.get(_given()["variable"], _stored_at_start)
    if value is not _stored_at_start:
        _send(value)


def _stand_in(name: str, members: str | None) -> Any:
    if members is None:
        return type(name, (_Record,), {})
    return enum.Enum(name, Decoder().decode(json.loads(members)))


def return_result(value: Any = None, /, **fields: Any) -> None:
    if fields and value is not None:
        raise TypeError("return_result takes one value, or the result's fields as keywords.")
    if fields:
        value = next(iter(fields.values())) if set(fields) in ({"value"}, {"result"}) else fields
    _send(value)
    raise ResultReturned


def _send(value: Any) -> None:
    try:
        packed = json.dumps(Encoder().encode(value))
    except NotDataError as error:
        raise TypeError(f"The result cannot leave this kernel: it {error}.") from None
    shell.payload_manager.write_payload({"source": "nooa_nb", "result": packed})


def _refuse_input(*_: Any) -> None:
    raise RestrictedCodeError("Nobody can type an answer here. Do without it.")


def show(value: Any) -> None:
    is_axes = type(value).__module__.startswith("matplotlib.axes")
    sys.modules["IPython.display"].display(value.figure if is_axes else value)


def doc(value: Any) -> str:
    return pydoc.plain(pydoc.render_doc(value))[:3000]


def _given() -> Any:
    return shell.kernel.get_parent().get("metadata", {}).get("nooa_nb")


def _begin_step(*_: Any) -> None:
    global _step
    if (_given() or {}).get("guarded"):  # in a joined kernel, other people's cells are not
        _step = types.SimpleNamespace(
            effects=_effects, answers={}, thread=threading.get_ident(), process=os.getpid()
        )


def _end_step(*_: Any) -> None:
    global _step
    _step = None


def guarded_step() -> Any:
    return _step if _step and _step.thread == threading.get_ident() else None


@contextlib.contextmanager
def trusted() -> Iterator[None]:
    global _step
    step, _step = _step, None
    try:
        yield
    finally:
        _step = step


def require(step: Any, kind: str, action: str) -> None:
    if refusal := input(json.dumps({"nooa_nb": "require", "kind": kind, "action": action})):
        raise RestrictedCodeError(refusal)


def learn_secrets(variables: dict[str, str]) -> None:
    input(json.dumps({"nooa_nb": "secrets", "variables": variables}))


def config_folder() -> Path:
    return Path(_given()["config_folder"])


def cache_folder() -> Path:
    return Path.home() / ".cache" / "nooa_nb"
