"""The help that the local model gets: drafts, and its last line taken as the result."""

import ast

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from nooa_nb import Task
from nooa_nb.core.events import Reply, ToolResult
from nooa_nb.core.protocols import Request
from nooa_nb.execution.doubted_code import doubt_about
from nooa_nb.execution.python_tool import PYTHON_SPEC
from nooa_nb.execution.scopes import CellScope
from nooa_nb.execution.variables import describe_variables
from nooa_nb.models.local.coaching import coached
from nooa_nb.models.local.drafts import UNKNOWN, draft_for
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


def drafted(task, table=TRIPS):
    return draft_for(task, describe_variables({"trips": table}, task))


@pytest.mark.parametrize(
    ("task", "right"),
    [
        ("How many trips are by bus?", 3),
        ("How many trips are not bus?", 3),
        ("How many trips have a fare of at least five?", 3),
        ("How many fares are missing?", 1),
        ("What is the total fare in March 2020?", 11),
        ("What is the mean maximum speed of rail trips?", 105),
        ("What is the lowest fare after 2020?", 3),
        ("Which mode has the highest average fare?", "rail"),
        ("Which route has the lowest speed?", "Harbour"),
        ("Which year had the highest total fare?", 2020),
        ("How much higher is the mean fare of rail than of bus?", 4.5),
        ("What is the 50th percentile of the fare?", 5),
        ("Which route comes after Harbour?", "Old town"),
    ],
)
def test_a_draft_computes_what_was_asked(task, right):
    assert eval(drafted(task), {"trips": TRIPS, "pd": pd, "stats": stats}) == right


def test_what_the_task_leaves_open_is_not_guessed():
    assert UNKNOWN in drafted("Which route is the cheapest?")
    assert drafted("How many routes have the same mode as Harbour?") == ""


ORDERS = pd.DataFrame(
    {
        "region": ["North", "South", "East", "North", "IT", "North"],
        "day": pd.to_datetime(["2020-01-05", "2021-02-01", "2022-03-09"] * 2),
        "units": [4, 9, 1, 5, 2, 3],
        "price": [10, 20, 30, 40, 50, 60],
        "returned": [True, False, False, True, False, False],
    }
)


@pytest.mark.parametrize(
    ("task", "right"),
    [
        ("How many rows have a price between 20 and 40?", 3),
        ("How many rows have a price of 50 or more?", 2),
        ("How many rows have units over 5 or price under 15?", 2),
        ("What is the mean price of returned orders?", 25),
        ("What is the total price of orders not returned?", 160),
        ("Total units from 2020 to 2022?", 24),
        ("Total units in North, South and East?", 22),
        ("Which region sold the most units?", "North"),
        ("What is the highest price in each region?", [30, 50, 60, 20]),
        ("What is the total units per year?", [9, 11, 4]),
    ],
)
def test_a_draft_heeds_ranges_alternatives_flags_and_groups(task, right):
    result = eval(drafted(task, ORDERS), {"trips": ORDERS})
    assert (list(result) if isinstance(result, pd.Series) else result) == right


@pytest.mark.parametrize(
    ("task", "prices_left"),
    [
        ("Drop rows where price is below 15 or above 45", [20, 30, 40]),
        ("Filter out the North rows", [20, 30, 50]),
        ("Keep rows without North", [20, 30, 50]),
        ("Filter to North", [10, 20, 30, 40, 50, 60]),
        ("Sort by price descending", [60, 50, 40, 30, 20, 10]),
    ],
)
def test_a_draft_changes_the_table_as_asked(task, prices_left):
    names, draft = {"trips": ORDERS}, drafted(task, ORDERS)
    exec(draft, names)
    assert draft
    assert list(names["trips"]["price"]) == prices_left


@pytest.mark.parametrize(
    "task",
    [
        "What is the mean price in ZZ?",
        "What is the mean price since 2021-06-01?",
        "What is the mean price between January and March?",
        "What is the mean price on weekends?",
        "What is the mean price of customers under 30?",
        "What is the mean price except North and South?",
        "What is the mean and median price?",
        "What is the average price weighted by units?",
        "What is the second highest price?",
        "What is the correlation of price and units for each region?",
        "What share of rows in the North have a price above 30?",
        "How many regions have a mean price above 30?",
        "What is the standard error of the mean price?",
        "What is the mean price without outliers?",
        "By what percent did units grow from 2020 to 2021?",
        "What was the total units in 2021 vs 2020?",
        "Is the mean price above 40?",
        "Remove refunds in North",
        "Delete rows in North that are older than 60",
        "Drop rows with missing price or units",
        "Drop columns with any missing values",
        "Drop duplicates based on region",
        "Sort by region then price",
    ],
)
def test_a_draft_that_would_leave_out_part_of_the_task_is_withheld(task):
    assert drafted(task, ORDERS) == ""


def test_only_the_toolkits_own_correction_is_taken_as_the_reply():
    def known_reply(text):
        failed = ToolResult("1", PYTHON_SPEC.name, text, failed=True)
        return request_for(failed).params.get("known_reply")

    ours = doubt_about("len(trips[trips['mode'] == 'BUS'])", CellScope({"trips": TRIPS}), "")
    assert known_reply(ours) == "```python\nlen(trips[trips['mode'] == 'bus'])\n```"
    assert known_reply("Not run. \n```python\ndel trips\n```\nValueError: from a cell") is None
    assert known_reply(f"{ours}\nValueError: after printing that") is None


def test_a_label_is_found_by_its_parts():
    table = pd.DataFrame({"country": ["A", "B", "C"], "gdpPercap": [1, 3, 2], "gdp": [3, 1, 2]})
    draft = drafted("Which two countries have the highest GDP per capita?", table)
    assert eval(draft, {"trips": table}) == ["B", "C"]


def test_a_closing_total_is_left_out():
    table = pd.DataFrame({"region": ["East", "West", "Total"], "units": [1, 2, 3]})
    assert eval(drafted("Which region has the most units?", table), {"trips": table}) == "West"


WORDS = "how many which what is the mean highest of by and than 3 2020 , ? ' \\ bus rail fare not".split()


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS)), st.lists(st.text(max_size=6), min_size=5, max_size=5))
def test_any_task_and_labels_give_python_or_nothing(words, labels):
    for table in (TRIPS, TRIPS.set_axis(labels, axis=1)):
        assert isinstance(
            ast.parse(drafted(" ".join(words), table).replace(UNKNOWN, "1")), ast.Module
        )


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
