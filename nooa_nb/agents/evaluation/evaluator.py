"""An evaluation that a YAML file describes."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, field_validator

from nooa_nb.agents.agent import Agent
from nooa_nb.agents.batches import mapping
from nooa_nb.agents.batches.results import explain
from nooa_nb.agents.evaluation.evaluate import Plan, plan_test, run_tests
from nooa_nb.agents.evaluation.report import Report
from nooa_nb.agents.evaluation.scorers import (
    ExactMatchScorer,
    FunctionScorer,
    LLMJudgeScorer,
    NumericScorer,
    Scorer,
)
from nooa_nb.core.errors import ConfigError
from nooa_nb.core.files import read_yaml
from nooa_nb.core.options import Options, as_mapping, items_under, located
from nooa_nb.core.protocols import Model
from nooa_nb.models.aliases import checked_alias
from nooa_nb.models.names import as_model, get_llm_client
from nooa_nb.tools.imports import imported

VERSION = 1
_SCORERS = {kind.__name__: kind for kind in (ExactMatchScorer, NumericScorer, LLMJudgeScorer)}


class _AgentKeys(Options):
    module: str
    class_name: str = Field(alias="class")


class _ScorerKeys(Options):
    model_config = ConfigDict(extra="allow")
    class_name: str = Field(alias="class")
    name: str = ""
    weight: float = 1.0


class _TestKeys(Options):
    name: str
    description: str = ""
    agent: _AgentKeys
    method: str
    data_file: str
    scorers: list[_ScorerKeys] = Field(default_factory=list)

    @field_validator("agent", mode="before")
    @classmethod
    def _agent(cls, given: Any) -> _AgentKeys:
        with located("agent"):
            return _AgentKeys.of(given)

    @field_validator("scorers", mode="before")
    @classmethod
    def _scorers(cls, given: Any) -> list[_ScorerKeys]:
        return items_under("scorers", given, _ScorerKeys.of)


class _FileKeys(Options):
    version: int = VERSION
    name: str = "evaluation"
    description: str = ""
    models: dict[str, dict[str, Any] | str] | list[str] = Field(default_factory=list)
    agent_models: list[str] = Field(default_factory=list)
    output_dir: str = "eval_results"
    test_suite: list[_TestKeys] = Field(min_length=1)

    @field_validator("test_suite", mode="before")
    @classmethod
    def _tests(cls, given: Any) -> list[_TestKeys]:
        tests = items_under("test_suite", given, _TestKeys.of)
        if len({test.name for test in tests}) < len(tests):
            raise ConfigError("Two tests have one name. Give each its own.")
        return tests


class Evaluator:
    """Get one from `from_config`. Paths in the file are relative to it."""

    def __init__(self, path: Path, keys: _FileKeys) -> None:
        self.path, self.name, self._keys = path, keys.name, keys
        self.output_dir = path.parent / Path(keys.output_dir).expanduser()
        self._named: dict[str, Model] = {}

    @classmethod
    def from_config(cls, path: str | os.PathLike[str]) -> Self:
        file = Path(path).expanduser().absolute()
        document = read_yaml(file)
        with located(file):
            if (version := as_mapping(document).get("version") or VERSION) != VERSION:
                raise ConfigError(f"It has format version {version}. Upgrade nooa_nb.")
            return cls(file, _FileKeys.of(document))

    async def run(
        self,
        runs: int = 1,
        *,
        models: list[str] | None = None,
        tests: list[str] | None = None,
        **options: Any,
    ) -> Report:
        """Run the suite, or these `tests` on these `models`, and save the report in a new folder.

        Takes `concurrency`, `checkpoint`, `progress` and the limits a minute, as `map` does.
        """
        suite = {test.name: test for test in self._keys.test_suite}
        if unknown := [name for name in tests or () if name not in suite]:
            raise ConfigError(
                f"{self.path} has no test {unknown[0]!r}. It has: {', '.join(suite)}."
            )
        labels = models or self._keys.agent_models or list(self._keys.models)
        chosen = {label: self._model(label) for label in labels}
        plans = [self._plan(suite[name], chosen) for name in dict.fromkeys(tests or suite)]
        try:
            self.output_dir.mkdir(parents=True, exist_ok=True)
            folder = Path(
                tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=self.output_dir)
            )
        except OSError as error:
            raise ConfigError(f"Cannot write to {self.output_dir}: {error.strerror}.") from None
        try:
            report = await run_tests(plans, runs, mapping.Options(**options), keep_spans=True)
        except BaseException:
            folder.rmdir()
            raise
        report.save(folder)
        return report

    def _model(self, label: str) -> Model:
        models = self._keys.models
        entry = models.get(label, label) if isinstance(models, dict) else label
        if isinstance(entry, str):
            return as_model(entry)
        if label not in self._named:
            given = {
                "api_base" if key == "endpoint" else key: value for key, value in entry.items()
            }
            with located(f"{self.path}, model {label!r}"):
                settings = dict(checked_alias(given))
            self._named[label] = get_llm_client(settings.pop("model_name"), **settings)
        return self._named[label]

    def _plan(self, test: _TestKeys, models: dict[str, Model]) -> Plan:
        try:
            kind = imported(f"{test.agent.module}:{test.agent.class_name}", self.path.parent)
            if not (isinstance(kind, type) and issubclass(kind, Agent)):
                raise ConfigError(f"{test.agent.class_name} is no subclass of Agent.")
            method = getattr(kind(), test.method)
            scorers = [self._scorer(keys) for keys in test.scorers] or None
            cases = self.path.parent / Path(test.data_file).expanduser()
            return plan_test(method, cases, scorers, models or None, test.name)
        except Exception as error:  # the user's module and classes run here
            problem = error if isinstance(error, ConfigError) else explain(error)
            raise ConfigError(f"{self.path}, test {test.name!r}: {problem}") from error

    def _scorer(self, keys: _ScorerKeys) -> Scorer:
        name = keys.class_name
        if ":" not in name and name not in _SCORERS:
            raise ConfigError(
                f"There is no scorer {name}. Use {', '.join(_SCORERS)} or module:name."
            )
        kind = _SCORERS.get(name) or imported(name, self.path.parent)
        settings = {"name": keys.name, "weight": keys.weight, **(keys.model_extra or {})}
        if kind is LLMJudgeScorer and "model" in settings:
            settings["model"] = self._model(str(settings["model"]))
        scorer: Scorer = (
            kind(**settings) if isinstance(kind, type) else FunctionScorer(kind, **settings)
        )
        return scorer
