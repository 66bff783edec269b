"""Generated methods and functions: the signature is the contract, and a model does the work."""

import functools
import inspect
import os
import sys
import typing
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from nooa_nb.agents.bodies import Ending, closing_ellipsis, run_prefill
from nooa_nb.agents.calls import Call
from nooa_nb.agents.context import Blocks
from nooa_nb.agents.plain_methods import as_method_of
from nooa_nb.agents.return_types import Declared, nearby_names
from nooa_nb.agents.runs import caller, execute, prompt_text
from nooa_nb.agents.strategies import CodeActStrategy, Strategy
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.protocols import Model
from nooa_nb.core.results import ResultType
from nooa_nb.core.run import Run
from nooa_nb.models.names import as_model, default_model

if TYPE_CHECKING:
    from nooa_nb.agents.agent import Agent

F = TypeVar("F", bound=Callable[..., Any])

CONCURRENCY = 16
_OVERRIDES = ("llm", "decision_model")


@dataclass(frozen=True)
class Choices:
    """What `@strategy` says of a method."""

    strategy: Strategy = field(default_factory=CodeActStrategy)
    llm: Any = None
    context: Blocks = field(default_factory=dict)
    decision_model: Any = None


@dataclass(frozen=True)
class Returned:
    """The statements before `...` returned by themselves, so no model is asked."""

    value: Any


class Generated:
    """A function that ends in `...`. Read from an agent, it is a copy bound to that agent."""

    __wrapped__: Any
    __name__: str

    def __init__(
        self, function: Any, ending: Ending, choices: Choices, nearby_names: dict[str, Any]
    ) -> None:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(f"{function.__name__} ends in `...` but yields. Return a list instead.")
        functools.update_wrapper(self, function)
        self.choices = choices
        self.agent: Agent | None = None
        self._ending, self.has_prefill = ending, ending.has_prefill
        self._signature = inspect.signature(function)
        self._is_async = inspect.iscoroutinefunction(function)
        self._declared = Declared(function, nearby_names)
        self._takes_self = next(iter(self._signature.parameters), None) == "self"

    def __get__(self, agent: Any, owner: type | None = None) -> "Generated":
        if agent is None or not self._takes_self:
            return self
        bound = object.__new__(type(self))
        bound.__dict__ = {**self.__dict__, "agent": agent}
        return bound

    def __getattr__(self, name: str) -> Any:
        # With these, `inspect.iscoroutinefunction` answers as it does for the function.
        if name in ("__code__", "__defaults__", "__kwdefaults__", "__annotations__"):
            return getattr(self.__wrapped__, name)
        raise AttributeError(f"A generated method has no attribute {name!r}")

    def __repr__(self) -> str:
        return f"<generated {self.__wrapped__.__qualname__}{self.__signature__}>"

    @property
    def __signature__(self) -> inspect.Signature:
        parameters = list(self._signature.parameters.values())
        return self._signature.replace(parameters=parameters[self.agent is not None :])

    @property
    def result(self) -> ResultType:
        return self._declared.result

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        work = self._carry_out(*self._bind(args, kwargs))
        return work if self._is_async else run_blocking(work)

    def map(
        self,
        rows: Any,
        /,
        *,
        concurrency: int = CONCURRENCY,
        checkpoint: "str | os.PathLike[str] | None" = None,
        errors: typing.Literal["raise", "keep"] = "raise",
        requests_per_minute: float | None = None,
        tokens_per_minute: float | None = None,
        progress: bool = True,
        client: Any = None,
        **shared: Any,
    ) -> Any:
        """Call this for each row of an iterable, a Series or a frame. Await it for an `async def`.

        Other keywords go to every call. After Stop or failures, the same call does only what is
        missing; `checkpoint` names a file that does so across kernels. `client` is a Dask client.
        """
        from nooa_nb.agents.batches.mapping import Options, start_map

        limits = requests_per_minute, tokens_per_minute
        options = Options(concurrency, checkpoint, errors, *limits, progress, client)
        work = start_map(self, rows, shared, options)
        return work if self._is_async else run_blocking(work)

    def outline(self, overrides: dict[str, Any]) -> Run:
        """A run with no task or arguments: the model, instructions and type that all calls share."""
        model, module = self._model(self.agent, overrides), self.__wrapped__.__globals__
        context = self.choices.context
        call = Call(self.__name__, "", module, self.agent, {}, self.result, model, context, True)
        return self.choices.strategy.prepare(call)

    def split_overrides(self, kwargs: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The keywords that are arguments, and those that choose the model."""
        arguments, parameters = dict(kwargs), self._signature.parameters
        names = [name for name in _OVERRIDES if name in kwargs and name not in parameters]
        return arguments, {name: arguments.pop(name) for name in names}

    async def prepare(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        alone: bool = False,
        model: Model | None = None,
    ) -> Run | Returned:
        """The run for these arguments, not yet started."""
        arguments, overrides = self._bind(args, kwargs)
        return await self._prepare(arguments, {"llm": model} if model else overrides, alone)

    def _bind(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[inspect.BoundArguments, dict[str, Any]]:
        kwargs, overrides = self.split_overrides(kwargs)
        try:
            arguments = self._signature.bind(
                *(() if self.agent is None else (self.agent,)), *args, **kwargs
            )
        except TypeError as error:
            raise TypeError(f"{self.__name__}(): {error}") from None
        arguments.apply_defaults()
        return arguments, overrides

    async def _carry_out(self, arguments: inspect.BoundArguments, overrides: dict[str, Any]) -> Any:
        prepared = await self._prepare(arguments, overrides)
        return prepared.value if isinstance(prepared, Returned) else await execute(prepared)

    async def _prepare(
        self, arguments: inspect.BoundArguments, overrides: dict[str, Any], alone: bool = False
    ) -> Run | Returned:
        function, variables = self.__wrapped__, dict(arguments.arguments)
        agent = variables.pop("self") if self._takes_self else None
        if agent is not None and not hasattr(agent, "_persona"):
            raise ConfigError(
                f"{type(agent).__name__} has a generated method, so it must subclass Agent."
            )
        with as_method_of(agent, function):
            if self.has_prefill:
                reached, returned = await run_prefill(function, self._ending, arguments)
                if reached is None:
                    return Returned(returned)
                variables = {
                    name: value
                    for name, value in reached.items()
                    if name not in ("self", "__class__")
                }
            model = self._model(agent, overrides)
            docstring = function.__doc__ or ""
            call = Call(
                self.__name__,
                docstring,
                function.__globals__,
                agent,
                variables,
                self.result,
                model,
                self.choices.context,
                alone,
            )
            return self.choices.strategy.prepare(call)

    def _model(self, agent: "Agent | None", overrides: dict[str, Any]) -> Model:
        """The call's choice, then the method's, then the agent's. At each, a decision model first."""
        source = agent if agent is not None else caller.get()
        chosen = overrides.get("llm") or self.choices.llm
        if getattr(self.choices.strategy, "decides", False):
            chosen = (
                overrides.get("decision_model")
                or overrides.get("llm")
                or self.choices.decision_model
                or chosen
                or _decision_model_of(source)
            )
        if callable(chosen) and not hasattr(chosen, "reply"):
            chosen = chosen(agent)
        if chosen is not None:
            return as_model(chosen)
        return default_model() if source is None else source.llm


def _decision_model_of(source: Any) -> Any:
    """An agent with a model of its own keeps its data away from its builder's decision model."""
    while source is not None:
        if (chosen := getattr(source, "_decision_model", None)) is not None:
            return chosen
        source = None if getattr(source, "_llm", None) else getattr(source, "_builder", None)
    return None


def strategy(
    chosen: Strategy | None = None,
    /,
    *,
    llm: Any = None,
    context: Blocks | None = None,
    decision_model: Any = None,
) -> Callable[[F], F]:
    """Choose how a method is carried out, or make a function without `self` a generated one.

    `llm` is a client, a name or `lambda self: ...`. `context` adds prompt blocks for this method.
    """
    if inspect.isfunction(chosen):  # used without brackets
        return _generated(chosen, Choices(), nearby_names(sys._getframe(1)))
    if chosen is not None and (isinstance(chosen, type) or not hasattr(chosen, "prepare")):
        raise ConfigError(
            "@strategy takes an instance, such as PredictStrategy() or CodeActStrategy()."
        )
    choices = Choices(chosen or CodeActStrategy(), llm, context or {}, decision_model)

    def decorate(function: F) -> F:
        return typing.cast(F, _generated(function, choices, nearby_names(sys._getframe(1))))

    return decorate


def _generated(function: Any, choices: Choices, names: dict[str, Any]) -> Generated:
    ending = closing_ellipsis(function) if inspect.isfunction(function) else None
    if ending is None:
        name = getattr(function, "__name__", function)
        raise ConfigError(
            f"@strategy goes right above a `def` whose body ends in `...`; {name} is not one."
        )
    return Generated(function, ending, choices, names)


async def print_prompt(method: Any, /, *args: Any, **kwargs: Any) -> None:
    """Print what this call would send, without sending it. Statements before `...` do run."""
    if not isinstance(method, Generated):
        raise ConfigError(
            "print_prompt takes a method that ends in `...`, as in print_prompt(agent.reply, note='Hi')."
        )
    prepared = await method.prepare(args, kwargs)
    print(
        "Nothing: the method returns before its `...`."
        if isinstance(prepared, Returned)
        else prompt_text(prepared)
    )
