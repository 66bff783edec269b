"""A return type as questions for a decision model, and its answers as a value of that type."""

import enum
import json
import types
import typing
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal

import pydantic

from nooa_nb.agents.decisions.marks import (
    EVIDENCE,
    BooleanDecision,
    ChoiceDecision,
    Criteria,
    Instructions,
    ScoreDecision,
    Threshold,
)
from nooa_nb.core.errors import ConfigError, ValidationError
from nooa_nb.core.events import Json
from nooa_nb.core.results import ResultType
from nooa_nb.core.typenames import type_name

MOST_LEVELS = 10


class NoProbabilitiesError(ConfigError):
    """Evidence or a threshold was asked of a model that gives no probabilities."""


@dataclass(frozen=True)
class Question:
    """`options` maps each label that the model knows to its value. `noul` is yes or no."""

    name: str
    kind: Literal["choice", "noul", "score"]
    options: dict[str, Any]
    criteria: Any
    instructions: str
    threshold: float | None
    wants_evidence: bool

    def probabilities(self, answer: Json) -> dict[str, float] | None:
        given = answer.get("probabilities")
        if self.kind == "noul":
            yes = answer["noul"]
            given = None if isinstance(yes, bool) else {"true": yes, "false": 1 - yes}
        if not given:
            return None
        if isinstance(given, list):
            given = dict(zip(self.options, given, strict=True))
        if given.keys() - self.options.keys() or not all(0 <= p <= 1 for p in given.values()):
            raise ValueError(given)
        return {label: float(given.get(label, 0)) for label in self.options}

    def read(self, answer: Json) -> Any:
        odds = self.probabilities(answer)
        selected = self._selected(answer[self.kind])
        if not self.wants_evidence and self.threshold is None:
            return selected
        if odds is None:
            raise NoProbabilitiesError(
                "The model gave no probabilities (logprobs), which evidence and Threshold need. "
                "Choose another decision_model, or return a plain value."
            )
        top = max(odds.values())
        value = None if top < (self.threshold or 0) else selected
        if not self.wants_evidence:
            return value
        if self.kind == "noul":
            return BooleanDecision(value, odds["true"])
        by_value = {self.options[label]: probability for label, probability in odds.items()}
        above_chance = (top * len(odds) - 1) / (len(odds) - 1)
        confidence = above_chance if answer.get("confidence") is None else answer["confidence"]
        if self.kind == "score":
            return ScoreDecision(value, by_value, dict(enumerate(self.criteria)), float(confidence))
        return ChoiceDecision(value, selected, by_value, float(confidence))

    def _selected(self, given: Any) -> Any:
        if self.kind == "choice":
            return self.options[given]
        if self.kind == "noul":
            return given >= 0.5
        if not 0 <= given <= len(self.options) - 1:
            raise ValueError(given)
        return float(given)


class Questions:
    """All that one return type asks. Called with a model's answers as JSON, it gives the result."""

    def __init__(self, annotation: Any) -> None:
        kind, marks = _unwrap(annotation)
        is_model = isinstance(kind, type) and issubclass(kind, pydantic.BaseModel)
        self._model = kind if is_model else None
        if not is_model:
            self._all = [_question("answer", kind, marks)]
            return
        self._all = []
        for name, field in kind.model_fields.items():
            inner, own = _unwrap(field.annotation)
            described = Instructions(field.description or f"{name.replace('_', ' ')}?")
            shared = [mark for mark in marks if isinstance(mark, Threshold)]
            self._all.append(_question(name, inner, [described, *shared, *own, *field.metadata]))
        if not self._all:
            raise ConfigError(f"{kind.__name__} has no fields, so there is nothing to decide.")

    def asked(self, task: str) -> Json:
        """The questions in the form that decision models take."""
        return {
            question.name: {
                "type": question.kind,
                "instructions": f"{task}\n{question.instructions}".strip(),
                **({"criteria": question.criteria} if question.criteria else {}),
            }
            for question in self._all
        }

    def __call__(self, text: str) -> Any:
        answers, values = json.loads(text), {}
        for question in self._all:
            try:
                values[question.name] = question.read(answers[question.name])
            except (LookupError, TypeError, ValueError, AttributeError):
                raise ValidationError(
                    f"{text[:200]} holds no valid answer to {question.name!r}."
                ) from None
        return values["answer"] if self._model is None else self._filled(self._model, values)

    @property
    def has_threshold(self) -> bool:
        return any(question.threshold is not None for question in self._all)

    @property
    def plain_annotation(self) -> Any:
        """The type of a right answer: the return type without its evidence and marks."""
        kinds: dict[str, Any] = {
            question.name: {"noul": bool, "score": float}.get(question.kind)
            or Literal[tuple(question.options.values())]
            for question in self._all
        }
        if self._model is None:
            return kinds["answer"]
        return pydantic.create_model(self._model.__name__, **kinds)

    def sureness(self, text: str) -> float | None:
        """The probability of the likeliest option, for the question where that is lowest."""
        answers = json.loads(text)
        odds = [question.probabilities(answers[question.name]) for question in self._all]
        return min((max(one.values()) for one in odds if one), default=None)

    @staticmethod
    def _filled(model: type[pydantic.BaseModel], values: dict[str, Any]) -> Any:
        try:
            return model.model_validate(values, by_alias=False, by_name=True)
        except pydantic.ValidationError as error:
            if all(problem["input"] is None for problem in error.errors()):
                return model.model_construct(**values)  # a Threshold on a field that lacks `| None`
            raise ValidationError(str(error)) from None


@lru_cache(maxsize=256)
def questions_of(result: ResultType) -> Questions:
    return Questions(result.annotation)


def _unwrap(annotation: Any) -> tuple[Any, list[Any]]:
    """The type inside any `Annotated` and `| None`, and its marks, the outermost last."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        kind, marks = _unwrap(arguments[0])
        return kind, [*marks, *arguments[1:]]
    others = [argument for argument in arguments if argument is not type(None)]
    if origin in (typing.Union, types.UnionType) and len(others) == 1:
        return _unwrap(others[0])
    return annotation, []


def _question(name: str, kind: Any, marks: list[Any]) -> Question:
    wants_evidence = (typing.get_origin(kind) or kind) in EVIDENCE
    if typing.get_origin(kind) is ChoiceDecision:
        kind, inner = _unwrap(typing.get_args(kind)[0])
        marks = [*inner, *marks]
    last = {type(mark): mark for mark in marks}
    criteria: Criteria | None = last.get(Criteria)
    where = "the return type" if name == "answer" else f"the field {name}"
    rest = (
        last[Instructions].text if Instructions in last else "",
        last[Threshold].probability if Threshold in last else None,
        wants_evidence,
    )
    if kind in (float, ScoreDecision):
        if criteria is None or not 2 <= len(criteria.levels) <= MOST_LEVELS:
            raise ConfigError(
                f"A score needs 2 to {MOST_LEVELS} levels. Write {where} as "
                'Annotated[float, Criteria("low", "high")].'
            )
        levels = {str(level): level for level in range(len(criteria.levels))}
        return Question(name, "score", levels, list(criteria.levels), *rest)
    if kind in (bool, BooleanDecision):
        truths = {"true": True, "false": False}
        if criteria and criteria.levels:
            raise ConfigError(f"In {where}, write Criteria(by_value={{True: ..., False: ...}}).")
        return Question(name, "noul", truths, criteria and _texts(truths, criteria, where), *rest)
    options = _options(kind, where)
    if criteria is None and isinstance(kind, enum.EnumMeta):
        raise ConfigError(
            f"Say what the members of {kind.__name__} mean. Write {where} as "
            f"Annotated[{kind.__name__}, Criteria(by_value={{member: text}})]."
        )
    texts = _texts(options, criteria, where) if criteria else {label: label for label in options}
    return Question(name, "choice", options, texts, *rest)


def _options(kind: Any, where: str) -> dict[str, Any]:
    if isinstance(kind, enum.EnumMeta):
        values: list[Any] = list(kind)
    elif typing.get_origin(kind) is Literal:
        values = list(typing.get_args(kind))
    else:
        raise ConfigError(
            f"DecideStrategy cannot decide a {type_name(kind)} ({where}). It takes bool, Enum, Literal, "
            "float, their evidence types, or a Pydantic model of these. Use PredictStrategy() for others."
        )
    options = {_label(value): value for value in values}
    if len(options) < max(2, len(values)):
        raise ConfigError(f"Give {where} two or more options, each with a name of its own.")
    return options


def _label(value: Any) -> str:
    if isinstance(value, enum.Enum):
        return value.value if isinstance(value.value, str) else value.name
    return str(value)


def _texts(options: dict[str, Any], criteria: Criteria, where: str) -> dict[str, str]:
    if len(criteria.levels) == len(options):
        return dict(zip(options, criteria.levels, strict=True))
    if criteria.by_value.keys() != set(options.values()):
        raise ConfigError(
            f"The Criteria of {where} need one text for each of: {', '.join(map(str, options.values()))}."
        )
    return {label: criteria.by_value[value] for label, value in options.items()}
