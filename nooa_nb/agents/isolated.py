"""Moving a prepared run's code into an isolated kernel: what goes in, and what the model is told."""

import weakref
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any

from nooa_nb.agents.calls import Call, system_prompt
from nooa_nb.core.background import closers, submit
from nooa_nb.core.packing import Packer, SerializationError
from nooa_nb.core.protocols import CODE_TOOL
from nooa_nb.core.results import ResultType
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import learn_environment_secrets, learn_secrets
from nooa_nb.core.text import paragraphs
from nooa_nb.core.user import notify
from nooa_nb.core.wire import NotDataError
from nooa_nb.execution.api_docs import types_in
from nooa_nb.execution.hiding import visible_members
from nooa_nb.execution.isolated.kernel import IsolatedKernel, as_kernel
from nooa_nb.execution.isolated.process import KernelProcess
from nooa_nb.execution.isolated.tool import IsolatedTool
from nooa_nb.execution.python_tool import STEP_SECONDS
from nooa_nb.execution.tables import is_frame
from nooa_nb.execution.values import names_in, visible_fields
from nooa_nb.execution.variables import describe_variables, visible_variables
from nooa_nb.prompts import prompt

if TYPE_CHECKING:
    from nooa_nb.agents.agent import Agent


class _Luggage(Packer):
    """The variables that go in, without hidden fields, and those that cannot."""

    def __init__(self, namespace: Mapping[str, Any]) -> None:
        learn_environment_secrets()
        learn_secrets(namespace)
        self.values: dict[str, Any] = {}
        self.packed: dict[str, str] = {}
        self.refused: dict[str, str] = {}
        self.classes: dict[type, None] = {}

    def add(self, name: str, value: Any) -> None:
        try:
            self.packed[name], self.values[name] = self.pack(name, value), value
        except NotDataError as error:
            self.refused[name] = f"{name} {error}"

    def add_fields(self, agent: "Agent") -> None:
        """`self` goes as those of its fields that are data."""
        fields = _Luggage(vars(agent))
        for name, value in visible_fields(agent).items():
            fields.add(name, value)
        if fields.values:
            self.add("self", SimpleNamespace(**fields.values))
        self.refused |= {f"self.{name}": f"self.{why}" for name, why in fields.refused.items()}

    def class_name(self, kind: type) -> str:
        self.classes[kind] = None
        return super().class_name(kind)

    def fields(self, record: Any) -> dict[str, Any]:
        return visible_members(record, super().fields(record))

    def describe(self, task: str, passed: Iterable[str] = ()) -> str:
        values = dict(self.values)
        fields = vars(values.pop("self", SimpleNamespace()))
        values |= {f"self.{name}": value for name, value in fields.items()}
        variables = describe_variables(values, task, [*passed, *(f"self.{n}" for n in fields)])
        absent = self.refused and prompt(
            "isolated_absent", reasons="; ".join(self.refused.values())
        )
        return paragraphs(variables and f"Variables:\n{variables}", absent or "")

    def classes_for(self, result: ResultType) -> list[type]:
        return types_in([result.annotation, *self.classes])


@dataclass
class _Workspace:
    """The kernel of one conversation, and what each variable that was named in it stood for."""

    process: KernelProcess
    names: dict[str, Callable[[], Any]] = field(default_factory=dict)


def isolate_call(run: Run, call: Call, kernel: Any, seconds: float) -> None:
    chosen, luggage = as_kernel(kernel), _Luggage({**call.module, **call.variables})
    for name, value in call.variables.items():
        luggage.add(name, value)
    if luggage.refused:
        raise SerializationError(
            f"{call.title} runs in another kernel, which takes only data and no secrets, but "
            f"{'; '.join(luggage.refused.values())}. Pass plain values, records, arrays or tables."
        )
    for name in _named(call.docstring, call.module):
        if name not in call.variables and name != call.name:
            luggage.add(name, call.module[name])
    if call.agent is not None:
        luggage.add_fields(call.agent)
    classes, seconds = luggage.classes_for(call.result), chosen.timeout or seconds
    tool = IsolatedTool(chosen.lend, luggage.packed, classes, call.result, seconds, fresh=True)
    run.system = call.system(paragraphs(prompt("codeact"), _about(chosen)))
    _use(run, tool, luggage.describe(call.docstring, call.variables))


def isolate_cell(
    run: Run,
    agent: "Agent",
    kernel: str,
    text: str,
    namespace: dict[str, Any],
    result: ResultType,
    variable: str | None = None,
) -> None:
    """`kernel` may also name a variable that holds an IsolatedKernel."""
    held = namespace.get(kernel)
    chosen = held if isinstance(held, IsolatedKernel) else as_kernel(kernel)
    space, luggage, fresh = _workspace(agent, chosen), _Luggage(namespace), not run.history
    visible, named = visible_variables(namespace), _named(text, namespace)
    tables = [name for name, value in visible.items() if is_frame(value)]
    earlier = [] if fresh else [name for name in space.names if name in visible]
    for name in earlier:
        if space.names[name]() is not namespace[name]:  # loaded anew, to start over: send it again
            space.process.held[name] = 0
    wanted = [*earlier, *named, *(tables if len(tables) == 1 else ())]
    space.names = {name: _reference(namespace[name]) for name in wanted}
    for name in space.names:
        luggage.add(name, namespace[name])
    if refused := [luggage.refused[name] for name in named if name in luggage.refused]:
        notify(f"Not sent to the kernel {chosen.name}: {'; '.join(refused)}.")
    luggage.add_fields(agent)
    tool = IsolatedTool(
        lambda: nullcontext(space.process),
        luggage.packed,
        luggage.classes_for(result),
        result,
        chosen.timeout or STEP_SECONDS,
        fresh,
        variable,
    )
    run.system = system_prompt(agent, paragraphs(prompt("notebook"), _about(chosen)), {}, namespace)
    _use(run, tool, luggage.describe(text))


def _reference(value: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(value)
    except TypeError:
        return lambda: value


def _use(run: Run, tool: IsolatedTool, variables: str) -> None:
    run.tools[CODE_TOOL] = tool
    run.interceptors.append(tool)
    run.task = replace(run.task, context=variables, draft="")


def _about(kernel: IsolatedKernel) -> str:
    return paragraphs(prompt("isolated"), prompt("contained") if kernel.contain else "")


def _named(text: str, namespace: Mapping[str, Any]) -> list[str]:
    variables = visible_variables(namespace)
    return [
        word
        for word in names_in(text)
        if word in variables and not isinstance(variables[word], ModuleType | type)
    ]


def _workspace(agent: "Agent", kernel: IsolatedKernel) -> _Workspace:
    """An agent has one at a time, so that kernels do not pile up."""
    space: _Workspace | None = vars(agent).get("_nooa_workspace")
    if space is None or space.process.settings is not kernel:
        if space:
            _end(space.process)
        space = vars(agent)["_nooa_workspace"] = _Workspace(kernel.new_process())
        weakref.finalize(agent, _end, space.process).atexit = False
    return space


def _end(process: KernelProcess) -> None:
    if process.close in closers:
        submit(process.close())
