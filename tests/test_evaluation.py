import itertools
import json
import re
from pathlib import Path
from typing import Annotated, Literal

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from test_decisions import likely

from nooa_nb import (
    Agent,
    ChoiceDecision,
    ConfigError,
    DecideStrategy,
    Evaluator,
    ExactMatchScorer,
    FakeLLMClient,
    LLMJudgeScorer,
    ModelError,
    NumericScorer,
    PredictStrategy,
    Threshold,
    evaluate,
    review,
    strategy,
)
from nooa_nb.agents.batches import ledger
from nooa_nb.agents.evaluation.cases import as_cases
from nooa_nb.agents.evaluation.evaluate import plan_test
from nooa_nb.agents.evaluation.report import interval
from nooa_nb.cli.main import main
from nooa_nb.traces.records import spans_of

pytestmark = pytest.mark.filterwarnings("ignore:Deprecated in traitlets")  # raised by ipywidgets 7

CASES = [{"kwargs": {"number": n}, "expected": 2 * n} for n in range(4)]


class Note(BaseModel):
    topic: str
    tags: list[str]
    confidence: float


class Sums(Agent):
    @strategy(PredictStrategy())
    def double(self, number: int) -> int: ...

    @strategy(PredictStrategy())
    def note(self, text: str) -> Note: ...

    @strategy(DecideStrategy())
    def tone(self, text: str) -> ChoiceDecision[Literal["good", "bad"]]: ...

    async def quadruple(self, number: int) -> int:
        return self.double(self.double(number))


def times(factor):
    return lambda body: {"value": factor * int(re.search(r"number: (\d+)", str(body))[1])}


def model(reply, name="fake"):
    return FakeLLMClient(itertools.repeat(reply), model=name)


@pytest.fixture(autouse=True)
def _nothing_unfinished():
    ledger._unfinished.clear()


def test_models_are_compared_over_runs_and_each_case_has_its_trace():
    good, bad = model(times(2), "good"), model(times(3), "bad")
    report = evaluate(Sums().double, CASES, models=[good, bad], runs=2)
    summary = report.summary.set_index("model")
    assert summary.passed.to_dict() == {"good": 1, "bad": 0.25}
    assert (summary.low["good"], summary.high["bad"]) == pytest.approx((0.5101, 0.6994), abs=1e-4)
    assert len(good.requests) == len(bad.requests) == 8
    assert report.frame.trace.nunique() == 16
    assert "number: 3" in str(spans_of(report.frame.trace.iloc[-1]))
    assert "25.0%" in repr(report)


async def test_a_plain_method_is_evaluated_on_the_given_model():
    cases = pd.DataFrame({"number": [1, 2], "expected": [4, 9], "source": "hand"})
    report = await evaluate(Sums(llm=FakeLLMClient()).quadruple, cases, models=model(times(2)))
    assert report.frame.passed.tolist() == [True, False]


def test_scorers_are_weighted_and_half_passes():
    def even(output):
        return output % 2 == 0

    judge = model(lambda body: {"reason": "Seen.", "correct": "answer: 9" in str(body)})
    scorers = [NumericScorer(tolerance=1), even, LLMJudgeScorer("Is it big?", judge, weight=2)]
    frame = evaluate(Sums(llm=model(times(3))).double, CASES, scorers).frame
    assert frame.score.tolist() == [0.5, 0.25, 0.25, 0.5]
    assert frame.passed.tolist() == [True, False, False, True]
    assert frame["reason.llmjudge"][0] == "Seen."


def test_records_match_their_saved_form():
    note = {"topic": "Tax ", "tags": ["a"], "confidence": 1}
    cases = [{"text": "x", "expected": note | {"topic": "tax"}}]
    scorers = [ExactMatchScorer(name="strict"), ExactMatchScorer(ignore_case=True)]
    (row,) = evaluate(Sums(llm=model(note)).note, cases, scorers).rows
    assert (row["score.strict"], row["score.exactmatch"]) == (0, 1)


def test_errors_count_as_not_passed_and_a_broken_scorer_loses_nothing():
    agent = Sums(llm=FakeLLMClient([{"value": 0}, ModelError("refused", 400), {"value": 2}]))
    with pytest.raises(ConfigError, match="lambda failed on case 0: ZeroDivisionError"):
        evaluate(agent.double, CASES[:1], lambda output, expected: output / expected)
    (total,) = evaluate(agent.double, CASES[:2]).totals
    assert (total["passed"], total["errors"]) == (0.5, 1)
    assert evaluate(agent.double, CASES[:2]).totals[0]["passed"] == 1


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        ([], {}, "no cases"),
        ([*CASES, {"kwargs": {"n": 1}, "expected": 1}], {}, "case 4 does not fit"),
        ([{"number": 1}], {}, "no `expected`"),
        ([{"number": 1, "expected": "two"}], {"scorers": NumericScorer()}, "needs a number"),
        (pd.DataFrame({"number": [1, 2], "expected": [2, None]}), {}, "case 1 has no `expected`"),
        (pd.DataFrame({"number": [1, None], "expected": 2}), {}, "case 1 lacks a value: `number`"),
        (CASES, {"runs": 0}, "whole number"),
        ("absent.jsonl", {}, "Cannot read"),
    ],
)
def test_mistakes_cost_no_request(cases, options, message):
    agent = Sums(llm=model(times(2)))
    with pytest.raises(ConfigError, match=message):
        evaluate(agent.double, cases, **options)
    assert not agent.llm.requests


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n\n"])
def test_a_file_of_cases_reads_the_same_however_it_was_saved(encoding, ending):
    line = json.dumps({"kwargs": {"text": "é\u2028"}, "expected": 1}, ensure_ascii=False)
    Path("cases.jsonl").write_bytes(f"{line}{ending}{line}".encode(encoding))
    assert [case.kwargs for case in as_cases("cases.jsonl", [])] == [{"text": "é\u2028"}] * 2


def test_a_file_of_cases_in_another_encoding_is_refused_with_the_remedy():
    Path("cases.jsonl").write_text(json.dumps(CASES[0]), "utf-16")
    with pytest.raises(ConfigError, match="Save it as UTF-8"):
        as_cases("cases.jsonl", [])


def test_an_argument_may_be_named_version():
    Path("cases.jsonl").write_text('{"version": "2.1", "expected": 1}')
    assert as_cases("cases.jsonl", ["version"])[0].kwargs == {"version": "2.1"}


@given(st.integers(0, 500), st.integers(0, 500))
def test_the_interval_holds_the_share(passed, failed):
    share = passed / max(1, passed + failed)
    low, high = interval(share, max(1, passed + failed))
    assert 0 <= low <= share <= high <= 1
    assert low < high


@pytest.fixture
def suite(endpoint):
    Path("suite").mkdir()
    Path("suite/doubling_agent.py").write_text(
        "from nooa_nb import *\nclass Sums(Agent):\n    @strategy(PredictStrategy())\n"
        "    async def double(self, number: int) -> int: ...\n".replace(
            "*", "Agent, PredictStrategy, strategy"
        )
    )
    Path("suite/cases.jsonl").write_text("\n".join(map(json.dumps, CASES)))
    Path("suite/eval.yaml").write_text(f"""
name: sums
models:
  small: {{model_name: scripted, api_base: "{endpoint.url}"}}
  judge: {{model_name: judging, api_base: "{endpoint.url}"}}
agent_models: [small]
output_dir: out
test_suite:
  - name: doubling
    agent: {{module: doubling_agent, class: Sums}}
    method: double
    data_file: cases.jsonl
    scorers:
      - {{name: exact, class: ExactMatchScorer, weight: 3}}
      - {{name: judge, class: LLMJudgeScorer, model: judge}}
""")
    verdict = {"reason": "Fine.", "correct": True}
    endpoint.always = lambda body: verdict if body["model"] == "judging" else times(3)(body)
    return Path("suite/eval.yaml")


async def test_a_suite_runs_from_yaml_and_is_saved(suite):
    report = await Evaluator.from_config(suite).run(runs=3)
    assert (report.totals[0]["passed"], report.totals[0]["tokens"]) == (0.25, 1320)
    saved = [
        json.loads(line) for line in (report.folder / "results.jsonl").read_text().splitlines()
    ]
    assert [row["score"] for row in saved] == [1, 0.25, 0.25, 0.25] * 3
    traces = (report.folder / "traces.jsonl").read_text()
    assert all(row["trace"] in traces for row in saved)


def test_the_command_prints_the_summary_and_names_mistakes(suite, capsys):
    assert main(["eval", str(suite)]) == 0
    assert re.search(r"doubling +small +4 +1 +25.0%", capsys.readouterr().out)
    assert main(["eval", str(suite), "--min-pass", "0.5"]) == 1
    clean = suite.read_text()
    for old, new, message in [
        (
            "data_file",
            "datafile",
            "test_suite[0]: There is no key 'datafile'. Did you mean 'data_file'",
        ),
        ("class: Sums", "klass: Sums", "agent: There is no key 'klass'. Did you mean 'class'"),
        ("method: double", "method: triple", "triple"),
        ("ExactMatchScorer", "Exact", "no scorer Exact"),
    ]:
        suite.write_text(clean.replace(old, new))
        assert main(["eval", str(suite)]) == 2
        assert message in capsys.readouterr().err


def reviewed():
    replies = likely(good=0.9, bad=0.1), likely(good=0.6, bad=0.4), ModelError("refused", 400)
    texts = pd.Series(["fine", "<img src=x onerror=alert(1)>", "odd"], index=list("abc"))
    return Sums(llm=FakeLLMClient(replies)).tone.map(texts, errors="keep")


def test_review_saves_cases_that_evaluate_reads():
    Path("cases.jsonl").write_text('{"kwargs": {"text": "old"}, "expected": "good", "by": "hand"}')
    widget = review(reviewed(), "cases.jsonl")
    assert [row["label"] for row in widget.page["rows"]] == ["c", "b", "a"]
    assert "<img" not in widget._repr_mimebundle_()[0]["text/html"]
    for position, text in [(1, '"good"'), (1, '"bad"'), (0, '"good"'), (2, '"neither"')]:
        widget._handle_custom_msg({"accept": position, "fields": {"": text}}, [])
    assert [row["state"] for row in widget.page["rows"]] == ["", "corrected", "accepted"]
    assert "Not saved" in widget.page["rows"][0]["problem"]
    widget._handle_custom_msg({"withdraw": 0}, [])
    assert '"by": "hand"' in Path("cases.jsonl").read_text()
    report = evaluate(Sums(llm=model(likely(good=0.9, bad=0.1))).tone, "cases.jsonl")
    assert report.frame.passed.tolist() == [True, False]


def test_review_corrects_the_fields_of_a_record():
    notes = [{"topic": "tax", "tags": [], "confidence": sure} for sure in (0.9, 0.2)]
    widget = review(Sums(llm=FakeLLMClient(notes)).note.map(["a", "b"]))
    first = widget.page["rows"][0]
    fields = {field["name"]: field["text"] for field in first["fields"]} | {"tags": '["x"]'}
    widget._handle_custom_msg({"accept": first["position"], "fields": fields}, [])
    expected = {"topic": "tax", "tags": ["x"], "confidence": 0.2}
    assert json.loads(widget.path.read_text()) == {
        "version": 1,
        "kwargs": {"text": "b"},
        "expected": expected,
    }
    with pytest.raises(ConfigError, match="what `map` returned"):
        review(["a"])


@pytest.mark.parametrize(
    ("tolerance", "got", "expected", "passed"),
    [
        (0, 12_345_679, 12_345_678, False),
        (0.01, 1_000_000.9, 1e6, False),
        (0, 0.1 + 0.2, 0.3, True),
    ],
)
def test_a_large_number_gets_no_slack_of_its_own(tolerance, got, expected, passed):
    (case,) = as_cases([{"expected": expected}], ())
    assert NumericScorer(tolerance).score(got, case) is passed


def test_none_may_be_expected_under_a_threshold():
    @strategy(DecideStrategy())
    def spam(text: str) -> Annotated[bool, Threshold(0.8)]: ...

    assert (
        plan_test(spam, [{"text": "Hm", "expected": None}], None, FakeLLMClient())
        .cases[0]
        .has_expected
    )
