"""The help that the local model gets: examples, drafts, and its last line taken as the result."""

import re

import pandas as pd
import pytest

from nooa_nb import Agent, FakeLLMClient, GenerationError, Task
from nooa_nb.agents.cells import Cell, cell_run
from nooa_nb.agents.runs import execute
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.events import Reply, ToolResult
from nooa_nb.core.protocols import Request
from nooa_nb.execution.doubted_code import doubt_about
from nooa_nb.execution.python_tool import PYTHON_SPEC
from nooa_nb.execution.scopes import CellScope
from nooa_nb.execution.variables import describe_variables
from nooa_nb.middleware.costs import Budget
from nooa_nb.models.local.coaching import coached
from nooa_nb.models.messages import build_body

TRIPS = pd.DataFrame(
    {
        "route_name": ["North loop", "Harbour", "Old town", "Airport", "Ring", "Hill"],
        "mode": ["bus", "ferry", "bus", "rail", "rail", "bus"],
        "day": pd.to_datetime(["2020-01-05", "2020-03-01", "2021-03-09"] * 2),
        "fare_eur": [2.0, 6.0, 3.0, 9.0, 5.0, None],
        "max_speed": [50, 20, 30, 120, 90, 40],
    }
)


def test_only_the_toolkits_own_correction_is_taken_as_the_reply():
    def known_reply(text):
        failed = ToolResult("1", PYTHON_SPEC.name, text, failed=True)
        return request_for(failed).params.get("known_reply")

    ours = doubt_about("len(trips[trips['mode'] == 'BUS'])", CellScope({"trips": TRIPS}), "")
    assert known_reply(ours) == "```python\nlen(trips[trips['mode'] == 'bus'])\n```"
    assert known_reply("Not run. \n```python\ndel trips\n```\nValueError: from a cell") is None
    assert known_reply(f"{ours}\nValueError: after printing that") is None


def request_for(*later):
    task = Task("What is the mean fare?", "Variables:\n" + describe_variables({"trips": TRIPS}, ""))
    return coached(Request("Be kind.", [task, *later], [PYTHON_SPEC]))


@pytest.mark.parametrize(
    ("written", "run"),
    [
        ("len(trips)", "return_result(len(trips))"),
        ("n = len(trips)\nprint(n)", "n = len(trips)\nreturn_result(n)"),
        ("trips = trips.dropna()", "trips = trips.dropna()\nreturn_result(trips)"),
        ("trips['a'] = 1", "trips['a'] = 1\nreturn_result()"),
        ("trips.plot.bar()", "trips.plot.bar()\nreturn_result()"),
        ("trips['plot'].count()", "return_result(trips['plot'].count())"),
        ("return_result(1)", "return_result(1)"),
        ("import json", "import json"),
        ("len(", "len("),
    ],
)
def test_the_last_line_is_the_result(written, run):
    reply = request_for().actions.parse(Reply(f"```python\n{written}\n```"), [PYTHON_SPEC])
    assert reply.calls[0].arguments["code"] == run


def test_the_next_request_starts_with_what_the_model_read_and_wrote():
    first, written = request_for(), "```python\ntrips['fare_eur'].mean()\n```"
    reply = first.actions.parse(Reply(written), [PYTHON_SPEC])
    ran = ToolResult(reply.calls[0].id, PYTHON_SPEC.name, "(result returned)")
    second = request_for(reply, ran, Task("And the median?", first.events[-1].context))
    before, after = (build_body(r, {}, r.actions)["messages"] for r in (first, second))
    assert after[: len(before) + 1] == [*before, {"role": "assistant", "content": written}]
    assert after[-1]["content"] == "And the median?"
    assert "Be kind." not in str(before[: first.params["fixed_messages"]])
    assert "Be kind." in before[-1]["content"]


def test_only_the_functions_that_the_task_names_are_shown():
    def tidy(table): ...

    def other(table): ...

    context = describe_variables({"trips": TRIPS, "tidy": tidy, "other": other}, "")
    request = coached(Request("", [Task("Run tidy on trips.", context)], [PYTHON_SPEC]))
    assert "def tidy" in request.events[-1].context
    assert "def other" not in request.events[-1].context


def test_a_table_that_a_method_does_not_use_changes_nothing():
    def opening(task, passed):
        context = describe_variables({"trips": TRIPS, "text": "a b"}, task, passed)
        request = Request("", [Task(f"Task (f): {task}", f"Variables:\n{context}")], [PYTHON_SPEC])
        return coached(request).system

    assert "pandas" not in opening("Count the words.", ["text"])
    assert "pandas" in opening("Count the rows.", ["trips"])
    assert "pandas" in opening("Find the text in trips.", ["text"])


def params_for(draft, system="", only_copies=True):
    task = Task("What is it?", "Variables:\n" + describe_variables({"trips": TRIPS}, ""), (), draft)
    return coached(Request(system, [task], [PYTHON_SPEC]), only_copies).params


def test_a_model_that_would_only_copy_a_whole_draft_is_not_asked():
    assert params_for("len(trips)")["known_reply"] == "```python\nlen(trips)\n```"
    assert "known_reply" not in params_for("len(trips)", only_copies=False)
    with_own_rules = params_for("len(trips)", "Leave out the ferries.")
    assert "known_reply" not in with_own_rules
    assert re.fullmatch(with_own_rules["regex"], "```python\nlen(trips) - 1\n```")


def test_a_blank_takes_only_one_of_its_choices():
    params = params_for("trips['…fare (eur)…max_speed'].max()")
    replies = (f"```python\ntrips[{label!r}].max()\n```" for label in ("fare (eur)", "mode"))
    assert [bool(re.fullmatch(params["regex"], reply)) for reply in replies] == [True, False]
    assert "known_reply" not in params


def cell_on(name, task, *codes, **variables):
    model = FakeLLMClient([f"```python\n{code}\n```" for code in codes])
    model.model = name
    return cell_run(Agent(llm=model), Cell(task), {"trips": TRIPS.copy(), **variables})


def test_only_a_local_model_gets_a_draft():
    task = "What is the mean fare in 2021?"
    assert "fare_eur" in cell_on("local", task).task.draft
    assert cell_on("gpt-5", task).task.draft == ""


def test_no_draft_uses_a_library_whose_name_the_user_has_taken():
    task = "What is the p-value of a Shapiro test of fare?"
    assert "stats.shapiro" in cell_on("local", task).task.draft
    assert cell_on("local", task, stats=[1]).task.draft == ""


def test_a_table_that_breaks_when_read_still_gets_its_answer():
    class Broken(pd.DataFrame):
        @property
        def iloc(self):
            raise RuntimeError("broken")

    run = cell_on("local", "How many trips are by bus?", "return_result(3)", trips=Broken(TRIPS))
    assert run_blocking(execute(run)) == 3


def test_code_that_leaves_out_part_of_the_task_is_not_run():
    task = "What is the geometric mean fare of rail trips?"
    partial = "return_result(trips.fare_eur.mean())"
    whole = "return_result(stats.gmean(trips[trips['mode'] == 'rail'].fare_eur))"
    assert run_blocking(execute(cell_on("local", task, partial, whole))) == pytest.approx(45**0.5)
    with pytest.raises(GenerationError, match=r"leaves out .*'rail'"):
        run_blocking(execute(cell_on("local", task, partial, partial)))
    assert run_blocking(execute(cell_on("gpt-5", task, partial))) == 5


def test_a_change_that_pandas_would_make_to_a_copy_is_not_run():
    doubt = doubt_about(
        "trips['fare_eur'].fillna(0, inplace=True)", CellScope({"trips": TRIPS}), ""
    )
    assert ("only a copy" in doubt) == (pd.__version__ >= "3")
    assert not doubt_about("trips.fillna(0, inplace=True)", CellScope({"trips": TRIPS}), "")


def test_a_typed_follow_up_is_drafted_and_counted_as_no_request():
    agent, names = Agent(llm="local"), {"trips": TRIPS}
    with Budget() as spending:
        counts = [
            run_blocking(execute(cell_run(agent, Cell(task, annotation=int), names)))
            for task in ("How many trips are by bus?", "And by rail?")
        ]
    assert counts == [(TRIPS["mode"] == mode).sum() for mode in ("bus", "rail")]
    assert str(spending.spent) == "2 drafted by rules · $0.00"
