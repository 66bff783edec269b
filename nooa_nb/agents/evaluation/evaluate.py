"""`evaluate`: run every case on every model, score the results and report."""

import inspect
import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from nooa_nb.agents.batches.job import Job
from nooa_nb.agents.batches.ledger import Ledger
from nooa_nb.agents.batches.mapping import Options, require_bound
from nooa_nb.agents.batches.outcomes import Outcome
from nooa_nb.agents.batches.pacing import Pacer
from nooa_nb.agents.batches.progress import Progress
from nooa_nb.agents.batches.recipes import Recipe
from nooa_nb.agents.batches.results import explain
from nooa_nb.agents.batches.rows import admits_none
from nooa_nb.agents.evaluation.cases import Case, as_cases
from nooa_nb.agents.evaluation.report import Report
from nooa_nb.agents.evaluation.scorers import Scorer, as_scorers
from nooa_nb.agents.evaluation.subjects import Subject, subject_of
from nooa_nb.agents.methods import CONCURRENCY
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError, ValidationError
from nooa_nb.core.events import Json
from nooa_nb.models.names import as_model
from nooa_nb.traces.records import spans_of

PASS_MARK = 0.5


def evaluate(
    method: Any,
    cases: Any,
    scorers: Any = None,
    models: Any = None,
    runs: int = 1,
    *,
    concurrency: int = CONCURRENCY,
    checkpoint: str | os.PathLike[str] | None = None,
    requests_per_minute: float | None = None,
    tokens_per_minute: float | None = None,
    progress: bool = True,
) -> Any:
    """How often `method` is right, as a Report. Await it for an `async def`.

    `cases` are a JSONL file, a frame or dicts, with the arguments and `expected`. `scorers` default
    to an exact match. `models` are names or clients, in a list or under labels in a dict.
    """
    options = Options(
        concurrency, checkpoint, "keep", requests_per_minute, tokens_per_minute, progress
    )
    work = run_tests([plan_test(method, cases, scorers, models)], runs, options)
    return work if inspect.iscoroutinefunction(method) else run_blocking(work)


@dataclass(frozen=True)
class Plan:
    name: str
    subjects: dict[str, Subject]
    cases: list[Case]
    scorers: list[Scorer]


def plan_test(method: Any, cases: Any, scorers: Any, models: Any, name: str = "") -> Plan:
    """Everything is checked here, so that a mistake costs no request."""
    require_bound(method)
    subjects = _subjects(method, models)
    first, signature = next(iter(subjects.values())), inspect.signature(method)
    chosen, expected_type, checked = as_scorers(scorers), first.reader.expected, []
    for case in as_cases(cases, signature.parameters):
        try:
            signature.bind(**case.kwargs)
        except TypeError as error:
            raise ConfigError(f"{case.where} does not fit {first.title}: {error}.") from None
        for key, parameter in signature.parameters.items():
            if case.kwargs.get(key, key) is None and not admits_none(parameter):
                raise ConfigError(
                    f"{case.where} lacks a value: `{key}`. Drop or fill it, or add `| None` to the parameter."
                )
        try:
            case = replace(case, expected=expected_type.validate(case.expected))
        except ValidationError:  # it may be a description, for a judge or a function
            if case.expected is None and not first.reader.may_abstain:  # an empty cell
                case = replace(case, has_expected=False)
        for scorer in chosen:
            scorer.check(case)
        checked.append(case)
    return Plan(name or first.title, subjects, checked, chosen)


def _subjects(method: Any, models: Any) -> dict[str, Subject]:
    if models is None:
        subject = subject_of(method, None)
        return {subject.model: subject}
    if not isinstance(models, Mapping):
        listed = list(models) if isinstance(models, list | tuple) else [models]
        names = [model if isinstance(model, str) else as_model(model).model for model in listed]
        models = dict(zip(_numbered(names), listed, strict=True))
    if not models:
        raise ConfigError("models is empty. Name one, or leave it out to use the method's own.")
    return {str(label): subject_of(method, as_model(model)) for label, model in models.items()}


def _numbered(names: Sequence[str]) -> list[str]:
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return numbered


async def run_tests(
    plans: Sequence[Plan], runs: int, options: Options, keep_spans: bool = False
) -> Report:
    if type(runs) is not int or runs < 1:
        raise ConfigError(f"runs is {runs!r}. Give a whole number, 1 or more.")
    report, ledgers, pacer = Report(), [], options.pacer()
    spans = report.spans if keep_spans else None
    for plan in plans:
        trials = []
        for (label, subject), run in product(plan.subjects.items(), range(1, runs + 1)):
            title = f"{plan.name} on {label}" + (f", run {run}" if runs > 1 else "")
            ledger = _ledger(subject, f"evaluation {plan.name} {label} {run}", options)
            ledgers.append(ledger)
            bar = options.bar(title, len(plan.cases))
            outcomes = await _run_cases(plan.cases, subject, ledger, pacer, bar, spans)
            place = {"test": plan.name, "model": label, "run": run}
            trials += [(place | {"case": n}, plan.cases[n], outcomes[n]) for n in sorted(outcomes)]
        await _score(report, plan.scorers, trials, options)
    if not any(row["error"] for row in report.rows):
        for ledger in ledgers:
            ledger.release()
    return report


def _ledger(subject: Subject, salt: str, options: Options) -> Ledger:
    if subject.recipe:
        return Ledger(subject.recipe(salt), subject.reader, options.checkpoint)
    if options.checkpoint is not None:
        raise ConfigError(
            f"{subject.title} is plain Python; a checkpoint needs a generated method."
        )
    return Ledger(Recipe(subject.title, "", os.urandom(16).hex(), ""), subject.reader, None)


async def _run_cases(
    cases: list[Case],
    subject: Subject,
    ledger: Ledger,
    pacer: Pacer,
    progress: Progress,
    spans: list[Json] | None,
) -> dict[int, Outcome]:
    outcomes: dict[int, Outcome] = {}

    def deliver(position: int, outcome: Outcome) -> None:
        outcomes[position] = outcome
        if spans is not None:  # at once, as memory keeps only the newest
            since = 0 if outcome.reused else time.time() - outcome.seconds - 5
            spans.extend(spans_of(outcome.trace, since))

    await Job(
        rows=[case.kwargs for case in cases],
        call=subject.call,
        key=subject.key,
        deliver=deliver,
        ledger=ledger,
        pacer=pacer,
        progress=progress,
        repeatable=subject.repeatable,
        share_equal=False,
    ).run()
    return outcomes


async def _score(
    report: Report,
    scorers: list[Scorer],
    trials: list[tuple[Json, Case, Outcome]],
    options: Options,
) -> None:
    rows = [_row(*trial) for trial in trials]
    answered = [row for row in rows if row["error"] is None]
    pairs = [(outcome.value, case) for _, case, outcome in trials if outcome.error is None]
    passed_on = {name: value for name, value in vars(options).items() if name != "errors"}
    weights = sum(scorer.weight for scorer in scorers)
    for scorer, name in zip(scorers, _numbered([scorer.name for scorer in scorers]), strict=True):
        scores = await scorer.score_all(pairs, passed_on)
        report.judging += scores.usage
        for number, row in enumerate(answered):
            row[f"score.{name}"] = scores.values[number]
            row["score"] += scores.values[number] * scorer.weight / weights
            if scores.reasons:
                row[f"reason.{name}"] = scores.reasons[number]
    for row in answered:
        row["score"] = round(row["score"], 12)
        row["passed"] = row["score"] >= PASS_MARK
    report.rows += rows


def _row(place: Json, case: Case, outcome: Outcome) -> Json:
    return place | {
        "kwargs": case.kwargs,
        "expected": case.expected,
        "output": outcome.value,
        "passed": False,
        "score": 0.0,
        "error": None if outcome.error is None else explain(outcome.error),
        "tokens": outcome.usage.input_tokens + outcome.usage.output_tokens,
        "cost": outcome.usage.cost,
        "seconds": outcome.seconds,
        "trace": outcome.trace,
    }
