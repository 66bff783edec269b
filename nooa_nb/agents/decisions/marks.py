"""What a return type says of a decision: the marks in `Annotated`, and the types that hold evidence."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from nooa_nb.core.errors import ConfigError

E = TypeVar("E")


class Criteria:
    """What each option means: the levels of a score from the lowest up, or a text for each value."""

    def __init__(self, *levels: str, by_value: Mapping[Any, str] | None = None) -> None:
        self.levels, self.by_value = levels, dict(by_value or {})
        texts = [*levels, *self.by_value.values()]
        if bool(levels) == bool(by_value) or not all(
            isinstance(t, str) and t.strip() for t in texts
        ):
            raise ConfigError(
                'Give Criteria either levels, as in Criteria("calm", "angry"), or by_value={option: text}.'
            )

    def __repr__(self) -> str:
        return (
            f"Criteria{self.levels!r}" if self.levels else f"Criteria(by_value={self.by_value!r})"
        )


@dataclass(frozen=True)
class Instructions:
    """The question that one field answers."""

    text: str


@dataclass(frozen=True)
class Threshold:
    """The value is None when the likeliest option has less than this probability."""

    probability: float

    def __post_init__(self) -> None:
        if not isinstance(self.probability, int | float) or not 0 <= self.probability <= 1:
            raise ConfigError(f"Threshold({self.probability!r}) needs a probability from 0 to 1.")


@dataclass(frozen=True)
class ChoiceDecision(Generic[E]):
    """`selected` is the likeliest option. `value` is that too, or None under the threshold."""

    value: E | None
    selected: E
    probabilities: dict[E, float]
    confidence: float


@dataclass(frozen=True)
class BooleanDecision:
    value: bool | None
    probability_true: float


@dataclass(frozen=True)
class ScoreDecision:
    """`value` is the mean level, counted from 0. `legend` gives the text of each level."""

    value: float | None
    probabilities: dict[int, float]
    legend: dict[int, str]
    confidence: float


EVIDENCE = (ChoiceDecision, BooleanDecision, ScoreDecision)
