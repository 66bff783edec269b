"""Slips that would give a wrong answer without an error go back to the model."""

import pandas as pd
import pytest
from support import last_message, py

from nooa_nb import Agent, FakeLLMClient, GenerationError
from nooa_nb.agents.cells import Cell, cell_run
from nooa_nb.agents.runs import execute
from nooa_nb.core.blocking import run_blocking
from nooa_nb.execution.variables import describe_variables
from nooa_nb.models.fences import split_action

pytestmark = pytest.mark.both_stacks


@pytest.fixture
def sales():
    return pd.DataFrame(
        {
            "city": ["Lima", "San José", "Lima", "North Quito"],
            "takings": ["900", "$1,200", "80", "n/a"],
            "code": ["0300", "0100", "0200", "0400"],
            "rate": ["1,5", "12,25", "3,0", "2,5"],
            "year": [2020, 2021, 2021, 2022],
        }
    )


def ask(task, namespace, *replies):
    model = FakeLLMClient(list(replies))
    answer = run_blocking(execute(cell_run(Agent(llm=model), Cell(task), namespace)))
    return answer, model.requests


def told_of(code, sales, task="Work it out."):
    return last_message(ask(task, {"sales": sales}, py(code), "Done.")[1])


@pytest.mark.parametrize(
    ("code", "right"),
    [
        ("float(sales['takings'].max())", 1200),
        ("sales.takings.sum()", 2180),
        ("sales.loc[sales['takings'].idxmax(), 'city']", "San José"),
        ("sales.sort_values('takings')['city'].iloc[0]", "Lima"),
        ("(sales['takings'] > '100').sum()", 2),
        ("sales.groupby('city')['takings'].sum()['Lima']", 980),
        ("(sales['city'] == 'lima').sum()", 2),
        ("(sales['year'] == '2021').sum()", 2),
    ],
)
def test_the_offered_correction_gives_the_right_value(sales, code, right):
    before = sales.copy()
    told = told_of(f"return_result({code})", sales)
    assert "Not run" in told
    assert ask("Work it out.", {"sales": sales}, py(split_action(told)[1]))[0] == right
    pd.testing.assert_frame_equal(sales, before)


def test_a_correction_leaves_the_next_question_its_one_table(sales):
    namespace = {"sales": sales}
    ask("Work it out.", namespace, py(split_action(told_of("sales.takings.sum()", sales))[1]), "Ok")
    assert "'Lima'" in describe_variables(namespace, "How many rows?")


def test_one_unclear_cell_among_many_stops_a_correction():
    sales = pd.DataFrame({"takings": ["1,200", "1,5", *["30"] * 9000]})
    told = told_of("sales.takings.sum()", sales)
    assert "Not run" in told
    assert "```" not in told


def test_a_doubt_tells_no_value_of_a_secret_column(sales):
    sales["password"] = ["Tr0ub4dor&3-horse", "b", "c", "d"]
    assert "horse" not in told_of("(sales['password'] == 'Tr0ub').sum()", sales)


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_part_of_a_value_picks_rows_beside_missing_ones(dtype):
    sales = pd.DataFrame({"city": pd.Series(["North Quito", None, "Lima"], dtype=dtype)})
    rows = describe_variables({"sales": sales}, "In quito?").partition("may mean: ")[2]
    assert len(sales[eval(rows)]) == 1


def test_what_could_be_read_two_ways_gets_no_correction(sales):
    for code, named in [
        ("sales['rate'].max()", "'rate'"),
        ("sales.city == 'Quito'", "North Quito"),
    ]:
        told = told_of(code, sales)
        assert "Not run" in told
        assert named in told
        assert "```" not in told


@pytest.mark.parametrize(
    "code",
    [
        "sales['code'].max()",
        "sales['city'].max()",
        "other = pd.DataFrame({'city': ['lima']})\n(other['city'] == 'lima').sum(), len(sales)",
        "(sales['city'] == 'Oslo').sum()",
        "sales['takings'].max()  # sure",
        "sales['takings'].str.len().max()",
        "pd.to_numeric(sales['takings'], errors='coerce').max()",
        "sales['takings'] = pd.to_numeric(sales['takings'], errors='coerce')\nsales['takings'].max()",
        "sales['city'] = sales['city'].str.lower()\n(sales['city'] == 'lima').sum()",
    ],
)
def test_sound_code_runs(sales, code):
    assert "Not run" not in told_of(code, sales)


@pytest.mark.parametrize(
    ("task", "code"),
    [
        ("Count the cities.", "sales = pd.DataFrame({'city': ['A', 'B']})"),
        ("Count the cities.", "sales = pd.read_csv('sales.csv')"),
        ("How many are from 2021?", "sales = sales[sales.year == 2021]"),
        ("How many years are there?", "sales.drop_duplicates('year', inplace=True)"),
        ("What is the last year?", "sales['year'] = sales['year'].max()"),
    ],
)
def test_the_table_is_neither_replaced_nor_changed_unasked(sales, task, code):
    namespace, before = {"sales": sales}, sales.copy()
    assert "Not run" in last_message(ask(task, namespace, py(code), "Done.")[1])
    pd.testing.assert_frame_equal(namespace["sales"], before)


def test_the_table_is_replaced_when_that_is_the_task(sales):
    namespace = {"sales": sales}
    ask("Make a new sales table.", namespace, py("sales = pd.DataFrame({'a': [1]})"), "Done.")
    assert list(namespace["sales"]) == ["a"]


@pytest.mark.parametrize(
    "slip",
    ["sales[sales.year > 3000].year.mean()", "sales[sales.year > 3000]", "sales.year > 2020"],
)
def test_an_unlikely_result_is_no_answer_until_the_model_is_sure(sales, slip):
    task, code = "How many sales came after 2020?", f"return_result({slip})"
    assert ask(task, {"sales": sales}, py(code), py("return_result(3)"))[0] == 3
    assert len(ask(task, {"sales": sales}, py(f"{code}  # sure"))[1]) == 1
    with pytest.raises(GenerationError):
        ask(task, {"sales": sales}, *[py(code)] * 5)


def test_a_figure_must_be_computed_or_seen(sales):
    task = "What is the mean year?"
    answer, requests = ask(
        task, {"sales": sales}, "It is 2021.5.", py("return_result(sales.year.mean())")
    )
    assert answer == 2021
    assert "ran no code" in last_message(requests)
    assert ask("How many rows has it?", {"sales": sales}, "It has 4.")[0] == "It has 4."


@pytest.mark.parametrize(
    ("task", "rows"),
    [
        ("How many sales in LIMA?", "sales['city'] == 'Lima'"),
        ("takings of san josé", "sales['city'] == 'San José'"),
        ("And in quito?", "sales['city'].str.contains('Quito')"),
        ("What are the total takings above 80?", ""),
        ("Is the climate mild?", ""),
    ],
)
def test_values_in_the_task_are_spelled_as_the_table_has_them(sales, task, rows):
    if sales["city"].dtype == object:  # before pandas 3
        rows = rows.replace("')", "', na=False)")
    assert describe_variables({"sales": sales}, task).partition("may mean: ")[2] == rows


def test_values_of_a_table_that_is_not_shown_stay_unsaid(sales):
    assert "Quito" not in describe_variables({"sales": sales, "other": sales.copy()}, "In quito?")


def test_a_short_code_counts_only_as_typed():
    stores = {"stores": pd.DataFrame({"state": ["CA", "IN", "OR"]})}
    assert describe_variables(stores, "How many are in CA?").endswith(
        "mean: stores['state'] == 'CA'"
    )


@pytest.mark.parametrize(
    ("task", "is_sent_back"),
    [
        ("How many are between 2 and 5?", True),
        ("What is the largest n?", True),
        ("What is the mean n by group?", False),
    ],
)
def test_a_whole_column_is_not_one_number(task, is_sent_back):
    namespace = {"t": pd.DataFrame({"n": range(20)})}
    requests = ask(task, namespace, py("return_result(t.n > 2)"), py("return_result(1)"))[1]
    assert len(requests) == 1 + is_sent_back


def test_the_step_that_ends_a_run_is_not_called_interrupted(sales):
    model = FakeLLMClient([py("1 / 0")] * 5)
    run = cell_run(Agent(llm=model), Cell("Go."), {"sales": sales})
    with pytest.raises(GenerationError):
        run_blocking(execute(run))
    assert "the same code" in run.events[-1].text
