"""`nooa-nb run`: an agent file, a method or a notebook, once."""

import argparse
import dataclasses
import inspect
import json
import os
import sys
import typing
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from nooa_nb.cli.json_results import as_data
from nooa_nb.cli.main import explain, report
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError, StepLimitError, ValidationError
from nooa_nb.core.events import Usage
from nooa_nb.core.protocols import Interceptor
from nooa_nb.core.run import Run
from nooa_nb.core.secrets import mask, mask_data

_EXAMPLES = """examples:
  nooa-nb run helper.yaml "Sum up notes.txt"
  cat mail.txt | nooa-nb run support.py:Support.triage - --json
  nooa-nb run shop:Clerk.quote --args '{"item": "pen", "number": 3}' --model fast
  nooa-nb run report.ipynb --output done.ipynb"""


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="TARGET", help="agent.yaml, module:Class.method or notebook.ipynb")
    add("message", nargs="?", metavar="MESSAGE", help="the task or first argument; - reads stdin")
    add("--args", metavar="JSON", help="a method's arguments, as a JSON object")
    add("--model", help="the model for agents that name none")
    add("--json", action="store_true", help="print one JSON object: ok, result, error, usage")
    add("--output", type=Path, metavar="PATH", help="where to save the executed notebook")
    add("--kernel", help="a kernelspec in place of the notebook's own")
    add("--timeout", type=int, metavar="S", help="seconds for each cell of a notebook (3600)")
    parser.epilog = _EXAMPLES


class _Tally(Interceptor):
    """What the runs used, and whether one that the user started ran out of steps."""

    usage: Usage | None = None
    limit: StepLimitError | None = None

    async def around_run(self, run: Run, proceed: Callable[[], Awaitable[None]]) -> None:
        try:
            await proceed()
        except StepLimitError as error:
            self.limit = error if run.parent is None else self.limit
            raise
        finally:
            if run.parent is None:
                self.usage = (self.usage or Usage()) + run.usage


def main(arguments: argparse.Namespace) -> int:
    tally, result, problem, code = _Tally(), None, None, 0
    try:
        with _output_to_stderr():
            value = _run(arguments, tally)
        result = mask_data(as_data(value))
    except (Exception, KeyboardInterrupt, SystemExit) as error:
        problem, code = {"type": type(error).__name__, "message": explain(error)}, report(error)
    if arguments.json:
        usage = tally.usage and dataclasses.asdict(tally.usage)
        print(json.dumps({"ok": not code, "result": result, "error": problem, "usage": usage}))
    elif result is not None:
        text = (
            result if isinstance(result, str) else json.dumps(result, indent=2, ensure_ascii=False)
        )
        print(mask(text))
    return code


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """stdout holds the result alone. Child processes and C libraries write to its descriptor."""
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(kept, 1)
        os.close(kept)


def _run(arguments: argparse.Namespace, tally: _Tally) -> Any:
    target = Path(arguments.target).expanduser()
    if target.suffix.lower() == ".ipynb":
        from nooa_nb.cli.run_notebook import run_notebook

        _refuse(arguments, "a notebook", "message", "args")
        if arguments.timeout is not None and arguments.timeout < 1:
            raise ConfigError("--timeout takes a number of seconds above 0.")
        if arguments.model and arguments.model != os.environ.get("LLM_MODEL"):
            for name in ("LLM_BASE_URL", "LLM_API_KEY"):  # these belong to the model they came with
                os.environ.pop(name, None)
            os.environ["LLM_MODEL"] = arguments.model
        return run_notebook(target, arguments.output, arguments.kernel, arguments.timeout or 3600)
    from nooa_nb.agents.runs import standing_interceptors
    from nooa_nb.models.names import set_default_model

    _refuse(arguments, "an agent", "output", "kernel", "timeout")
    message = sys.stdin.read() if arguments.message == "-" else arguments.message
    if arguments.model:
        set_default_model(arguments.model)
    standing_interceptors.insert(0, tally)
    try:
        if target.suffix.lower() not in (".yaml", ".yml"):
            return _call(_find(arguments.target), message, arguments.args)
        _refuse(arguments, "an agent file", "args")
        answer = _ask(target, message)
        if tally.limit:  # a configured agent returns its latest words, which are no answer
            raise tally.limit
        return answer
    finally:
        standing_interceptors.remove(tally)


def _refuse(arguments: argparse.Namespace, kind: str, *names: str) -> None:
    for name in names:
        if getattr(arguments, name) is not None:
            given = "MESSAGE" if name == "message" else f"--{name}"
            raise ConfigError(f"{given} does not apply to {kind}. Leave it out.")


def _ask(path: Path, message: str | None) -> str:
    from nooa_nb.agents.agent import Agent
    from nooa_nb.agents.configured.config import AgentConfig

    config = AgentConfig.from_yaml(path)
    if not message or not message.strip():
        raise ConfigError(f'Give the agent a task, as in: nooa-nb run {path} "Say hello"')
    agent = Agent(config=config)
    try:
        return agent.run(message)
    finally:
        agent.close()


def _find(target: str) -> Callable[..., Any]:
    from nooa_nb.tools.imports import imported

    module, _, path = target.rpartition(":")
    if not module or not path:
        raise ConfigError(
            f"Cannot tell what {target} is. Name a .yaml or .ipynb file, or module:Class.method."
        )
    first, *rest = path.split(".")
    found = imported(f"{module}:{first}", Path.cwd())
    for name in rest:
        if not hasattr(found := found() if isinstance(found, type) else found, name):
            raise ConfigError(f"{first} has no {name!r}. Check {target}.")
        found = getattr(found, name)
    if isinstance(found, type) or not callable(found):
        raise ConfigError(f"{target} is no method or function. Name one, as in {target}.reply.")
    return typing.cast(Callable[..., Any], found)


def _call(function: Callable[..., Any], message: str | None, as_json: str | None) -> Any:
    from nooa_nb.core.results import result_type

    signature = inspect.signature(function)
    try:
        keywords = json.loads(as_json or "{}")
        bound = signature.bind(*(() if message is None else (message,)), **keywords)
    except (ValueError, TypeError) as error:
        raise ConfigError(
            f"{function.__name__}{signature} cannot be called so: {error}. "
            "MESSAGE is its first argument, and --args is a JSON object of the others."
        ) from None
    hints = typing.get_type_hints(inspect.unwrap(function))
    for name in hints.keys() & bound.arguments.keys():
        try:
            bound.arguments[name] = result_type(hints[name]).validate(bound.arguments[name])
        except ValidationError as error:
            problems = " ".join(str(error).splitlines()[1:-1])
            raise ConfigError(f"The argument {name} does not fit its type: {problems}") from None
    value = function(*bound.args, **bound.kwargs)
    return run_blocking(value) if inspect.iscoroutine(value) else value
