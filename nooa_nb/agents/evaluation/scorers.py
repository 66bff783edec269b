"""Scorers give each result a number from 0 to 1."""

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from pydantic import BaseModel

from nooa_nb.agents.batches.results import explain
from nooa_nb.agents.evaluation.cases import Case, as_data
from nooa_nb.agents.methods import strategy
from nooa_nb.agents.strategies import PredictStrategy
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.events import Usage
from nooa_nb.core.protocols import Model
from nooa_nb.models.names import as_model, default_model
from nooa_nb.prompts import prompt

Pairs = Sequence[tuple[Any, Case]]


@dataclass(frozen=True)
class Scores:
    values: list[float]
    reasons: list[str] | None = None
    usage: Usage = Usage()


@dataclass
class Scorer:
    """Subclass this and write `score`, which may be async."""

    _: KW_ONLY
    name: str = ""
    weight: float = 1.0

    def __post_init__(self) -> None:
        if not isinstance(self.weight, int | float) or not 0 <= self.weight < math.inf:
            raise ConfigError(f"A scorer's weight is {self.weight!r}. Give a number, 0 or more.")
        self.name = str(self.name or type(self).__name__.removesuffix("Scorer").lower())

    def check(self, case: Case) -> None:
        """Raise ConfigError, before any request, for a case that this cannot score."""
        if not case.has_expected:
            raise ConfigError(
                f"{case.where} has no `expected`, which the scorer {self.name} needs."
            )

    def score(self, output: Any, case: Case) -> Any:
        raise NotImplementedError

    async def score_all(self, pairs: Pairs, options: Mapping[str, Any]) -> Scores:
        values = []
        for output, case in pairs:
            try:
                value = self.score(output, case)
                value = await value if inspect.isawaitable(value) else value
                if isinstance(value, str) or not 0 <= value <= 1:
                    raise ValueError(f"it gave {value!r}, not a number from 0 to 1")
            except Exception as error:
                raise ConfigError(
                    f"The scorer {self.name} failed on {case.where}: {explain(error)}. Correct it. "
                    "For a generated method, the same call then asks nothing again."
                ) from error
            values.append(float(value))
        return Scores(values)


@dataclass
class ExactMatchScorer(Scorer):
    """1 if the result equals what is expected. Space around a text does not count."""

    ignore_case: bool = False

    def score(self, output: Any, case: Case) -> bool:
        return bool(self._tidy(as_data(output)) == self._tidy(as_data(case.expected)))

    def _tidy(self, data: Any) -> Any:
        if isinstance(data, dict):
            return {key: self._tidy(item) for key, item in data.items()}
        if isinstance(data, list):
            return [self._tidy(item) for item in data]
        if isinstance(data, str):
            return data.strip().casefold() if self.ignore_case else data.strip()
        return data


@dataclass
class NumericScorer(Scorer):
    """1 if the result is within `tolerance` of the expected number, or that `relative` share of it."""

    tolerance: float = 0.0
    relative: float = 1e-12

    def __post_init__(self) -> None:
        super().__post_init__()
        if not all(isinstance(n, int | float) and n >= 0 for n in (self.tolerance, self.relative)):
            raise ConfigError("tolerance and relative take plain numbers, 0 or more, such as 0.01.")

    def check(self, case: Case) -> None:
        if _number(case.expected) is None:
            raise ConfigError(
                f"{case.where} expects {case.expected!r}; {self.name} needs a number."
            )

    def score(self, output: Any, case: Case) -> bool:
        got, wanted = _number(output), _number(case.expected) or 0.0
        allowed = max(self.tolerance, self.relative * abs(wanted))
        return got is not None and (
            abs(got - wanted) <= allowed or math.isclose(abs(got - wanted), allowed)
        )


def _number(value: Any) -> float | None:
    try:
        number = float(as_data(value))
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


@dataclass
class FunctionScorer(Scorer):
    """Scores with `function(output, expected)`. A third parameter gets the arguments."""

    function: Callable[..., Any]

    def __post_init__(self) -> None:
        self.name = self.name or getattr(self.function, "__name__", "function").strip("<>")
        super().__post_init__()
        parameters = inspect.signature(self.function).parameters.values()
        self._count = sum(p.default is p.empty and p.kind is not p.VAR_KEYWORD for p in parameters)
        if not 1 <= self._count <= 3:
            raise ConfigError(
                f"The scorer {self.name} must take (output, expected, kwargs), or fewer."
            )

    def check(self, case: Case) -> None:
        if self._count == 2:
            super().check(case)

    def score(self, output: Any, case: Case) -> Any:
        return self.function(*(output, case.expected, case.kwargs)[: self._count])


class Verdict(BaseModel):
    reason: str
    correct: bool


@strategy(PredictStrategy())
async def judge(rubric: str, arguments: Any, expected: Any, answer: Any) -> Verdict:  # type: ignore[empty-body]
    """{prompt("judge")}"""
    ...


@dataclass
class LLMJudgeScorer(Scorer):
    """1 if `model` finds that the result meets the `rubric`. With no model, the default one judges."""

    rubric: str = ""
    model: Model | str | None = None

    def check(self, case: Case) -> None:
        if self.model is not None:
            as_model(self.model)
        if not self.rubric:
            super().check(case)

    async def score_all(self, pairs: Pairs, options: Mapping[str, Any]) -> Scores:
        rows = [(case.kwargs, case.expected, as_data(output)) for output, case in pairs]
        verdicts = await judge.map(  # type: ignore[attr-defined]
            rows,
            rubric=self.rubric or prompt("judge_rubric"),
            llm=self.model or default_model(),
            **options,
        )
        values = [float(verdict.correct) for verdict in verdicts]
        return Scores(values, [verdict.reason for verdict in verdicts], verdicts.batch.usage)


def as_scorers(given: Any) -> list[Scorer]:
    if given is None:
        return [ExactMatchScorer()]
    listed = list(given) if isinstance(given, list | tuple) else [given]
    scorers = [_scorer(one) for one in listed]
    if not sum(scorer.weight for scorer in scorers):
        raise ConfigError("Give at least one scorer with a weight above 0.")
    return scorers


def _scorer(given: Any) -> Scorer:
    if isinstance(given, type) and issubclass(given, Scorer):
        return given()
    if isinstance(given, Scorer):
        return given
    if not callable(given):
        raise ConfigError(
            f"{given!r} is no scorer. Pass a function, or one such as NumericScorer()."
        )
    return FunctionScorer(given)
