"""Drafts of code for English tasks on tables: right, or withheld."""

import ast
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from sklearn.linear_model import LinearRegression

from nooa_nb.core.events import BLANK, Answer, Task
from nooa_nb.core.log import Turn
from nooa_nb.execution.drafts.drafting import draft_for, drafts_of

EXAMPLES = yaml.safe_load(Path(__file__).with_name("draft_examples.yaml").read_bytes())
AT_HAND = {"np": np, "pd": pd, "stats": stats}


def tables():
    random, size = np.random.default_rng(4), 240
    days = pd.Timestamp(2020, 1, 1) + pd.to_timedelta(random.permutation(900)[:size], "D")
    price = random.lognormal(3.3, 0.6, size).round(2)
    names = [a + b + c for a in "ABCDEFGH" for b in "bdlmnr" for c in ("ia", "o", "us", "en", "y")]
    items = "lamp desk chair sofa rug shelf stool mirror clock vase bench cot".split()
    orders = {
        "customer_name": names,
        "item": random.choice(items, size),
        "region": random.choice(["North", "South", "East", "West"], size),
        "channel": random.choice(["web", "shop"], size),
        "sex": random.choice(["F", "M"], size),
        "age": random.integers(18, 80, size),
        "ordered_on": days,
        "shipped_on": days + pd.to_timedelta(random.integers(1, 9, size), "D"),
        "price": price,
        "cost": np.where(price < 15, price, price * random.uniform(0.5, 1.1, size)).round(2),
        "units": random.integers(1, 6, size),
        "discount": random.choice([np.nan, 0.1, 0.2, 0.25, 0.5], size),
        "delivery_time": random.uniform(20, 200, size),
        "returned": random.choice(["yes", "no", "no"], size),
        "note": [f"{random.choice(['Late', 'came late', 'fine'])} {n}" for n in range(size)],
    }
    regions = {
        "region": ["North", "South", "East"],
        "manager": ["First", "Second", "Third"],
        "population_2010": [500, 100, 300],
        "population_2020": [450, 260, 310],
    }
    return {"orders": pd.DataFrame(orders), "regions": pd.DataFrame(regions)}


def reference_scope():
    o, r = tables().values()
    low, high = o.price.quantile([0.25, 0.75])
    fences = (2.5 * low - 1.5 * high, 2.5 * high - 1.5 * low)
    own = {"o": o, "r": r, "day": o.ordered_on.dt, "fences": fences}
    return AT_HAND | own | {"LinearRegression": LinearRegression}


def result_of(draft, names):
    assert draft
    *steps, last = draft.split("\n")
    exec("\n".join(steps), names := AT_HAND | names)
    result = eval(last, names)
    return result.tolist() if isinstance(result, pd.Series) else result


@pytest.mark.parametrize("task", EXAMPLES["questions"])
def test_a_draft_computes_what_was_asked(task):
    right = eval(str(EXAMPLES["questions"][task]), reference_scope())
    draft = draft_for(task, names := tables())
    result = result_of(draft, names)
    assert result == (pytest.approx(right) if isinstance(right, float) else right), draft
    assert names["orders"].equals(tables()["orders"])


@pytest.mark.parametrize("task", EXAMPLES["changes"])
def test_a_draft_changes_the_table_as_asked(task):
    exec(EXAMPLES["changes"][task], right := reference_scope())
    draft = draft_for(task, names := {"orders": tables()["orders"]})
    assert draft
    exec(draft, names := AT_HAND | names)
    pd.testing.assert_frame_equal(names["orders"], right["o"], obj=draft)


@pytest.mark.parametrize("task", EXAMPLES["withheld"])
def test_a_draft_that_would_leave_out_part_of_the_task_is_withheld(task):
    assert draft_for(task, {"orders": tables()["orders"]}) == ""


@pytest.mark.parametrize(
    ("task", "shapes", "label"),
    [
        ("Plot a histogram of price.", 10, ""),
        ("Plot the mean price by region.", 4, "region"),
        ("Plot price by region.", 4, "region"),
        ("Make a bar chart of the number of orders per channel.", 2, "channel"),
        ("Plot price against cost.", 1, "cost"),
        ("Drop the duplicate orders and plot price by month.", 12, "ordered_on"),
        ("Plot price over time.", 1, "ordered_on"),
    ],
)
def test_a_draft_draws(task, shapes, label):
    axes = result_of(draft_for(task, names := tables()), names)
    plt.close("all")
    assert (len([*axes.patches, *axes.collections, *axes.lines]), axes.get_xlabel()) == (
        shapes,
        label,
    )


@pytest.mark.parametrize(
    ("earlier", "answer", "task", "right"),
    [
        ("What is the mean price in the North?", "1", "And in the South?", "o[o.region == 'South'].price.mean()"),
        ("What is the mean price in the North?", "1", "What about the median?", "o[o.region == 'North'].price.median()"),
        ("Which item has the highest mean price?", "rug", "And the lowest?", "o.groupby('item').price.mean().idxmin()"),
        ("How many orders are web?", "1", "How many of those were returned?", "((o.channel == 'web') & (o.returned == 'yes')).sum()"),
        ("Which year had the most orders?", "2021", "What was the mean price in that year?", "o[day.year == 2021].price.mean()"),
        ("Which item is the most common?", "rug", "What is its mean price?", "o[o['item'] == 'rug'].price.mean()"),
        ("Which item is the most common?", "rug", "What is the mean price?", "o.price.mean()"),
    ],
)  # fmt: skip
def test_a_follow_up_leans_on_the_last_turn(earlier, answer, task, right):
    draft = draft_for(task, names := tables(), [Turn((Task(earlier), Answer(answer)))])
    assert result_of(draft, names) == eval(right, reference_scope())


def test_a_follow_up_that_cannot_be_told_gets_no_draft():
    history = [Turn((Task("Keep the web orders."), Answer("")))]
    for task in ("What is the mean price in that region?", "What did those cost on average?"):
        assert draft_for(task, tables(), history) == ""


def test_a_column_that_the_words_leave_open_is_left_to_the_model():
    table = pd.DataFrame({"day": list("abc"), "AAPL": [1.5, 2, 3], "MSFT": [4.5, 5, 6]})
    draft = draft_for("What is the mean for apples?", {"stocks": table})
    assert draft == f"stocks['{BLANK}AAPL{BLANK}MSFT'].mean()"


@pytest.mark.parametrize(
    ("column", "task", "left"),
    [
        (pd.array([9, None, -2], "Int64"), "Drop rows where score is negative.", [9, None]),
        (pd.array([9, None, -2], "Int64"), "Set negative score to 0.", [9, None, 0]),
        (pd.array(["a", None, "b"], "string"), "Drop rows where score is 'a'.", [None, "b"]),
        (["A-", "A", "A+"], "Drop rows where score is A-.", ["A", "A+"]),
        (["yes", None, "no"], "Convert score to boolean.", [True, None, False]),
        (["01/02/2024", "13/02/2024"], "Convert score to datetime.", ["2024-02-01", "2024-02-13"]),
        (["01/02/2024", "02/13/2024"], "Convert score to datetime.", ["2024-01-02", "2024-02-13"]),
        (["2024-01-05 10:00", "2024-01-06 09:00"], "Drop rows after 2024-01-05.", ["2024-01-05"]),
    ],
)
def test_a_change_loses_nothing_on_columns_as_they_come(column, task, left):
    draft = draft_for(task, names := {"t": pd.DataFrame({"score": column})})
    exec(draft, names := AT_HAND | names)
    shown = [None if pd.isna(value) else str(value)[:10] for value in names["t"]["score"]]
    assert shown == [value if value is None else str(value) for value in left], draft


@pytest.mark.parametrize(
    ("column", "task"),
    [
        (["x1", 2, "y"], "Make score upper case."),
        (["25", "100", "7"], "Multiply score by 2."),
        (["25", "100", "7"], "Sort by score."),
        (["01/02/2024", "03/04/2024"], "Convert score to datetime."),
        (["01/02/2024", "13/01/2023"], "Sort by score."),
    ],
)
def test_a_change_that_would_spoil_a_column_is_withheld(column, task):
    assert draft_for(task, {"t": pd.DataFrame({"score": column})}) == ""


def test_a_change_is_neither_repeated_nor_made_to_a_table_by_guess():
    orders = tables()["orders"]
    history = [Turn((Task("Multiply price by 2."), Answer("")))]
    assert draft_for("Now show it.", {"orders": orders}, history) == ""
    both = {"raw": orders, "clean": orders.head(200)}
    assert draft_for("Drop the age column.", both) == ""
    assert draft_for("Drop the age column of raw.", both) == "raw = raw.drop(columns=['age'])"
    assert draft_for("What is the mean age?", both) == "clean['age'].mean()"


def test_rows_that_share_an_index_are_told_apart():
    names = {"t": pd.DataFrame({"name": list("abcd"), "score": [1, 4, 3, 2]}, index=[0, 1, 0, 1])}
    assert result_of(draft_for("Top 2 names by score", names), names) == ["b", "c"]
    assert result_of(draft_for("Which name has the lowest score?", names), names) == "a"


def test_a_label_is_found_by_its_parts():
    table = pd.DataFrame({"country": ["A", "B", "C"], "gdpPercap": [1, 3, 2], "gdp": [3, 1, 2]})
    draft = draft_for("Which two countries have the highest GDP per capita?", {"t": table})
    assert result_of(draft, {"t": table}) == ["B", "C"]


def test_a_closing_total_is_left_out():
    names = {"sales": pd.DataFrame({"region": ["East", "West", "Total"], "units": [1, 2, 3]})}
    assert result_of(draft_for("Which region has the most units?", names), names) == "West"


def test_labels_and_values_stay_text():
    value, label = "o'] + ROWS {IF} \"", "kind'] or TABLE['"
    names = {"t": pd.DataFrame({label: [value, "b", value], "units": [1, 2, 4]})}
    assert result_of(draft_for(f"What is the total units of `{value}`?", names), names) == 5


def test_a_secret_is_never_drafted():
    table = pd.DataFrame({"password": ["hunter-two", "x"], "logins": [1, 2]})
    assert "hunter" not in draft_for("What is the total logins of Hunter Two?", {"users": table})


WORDS = """how many which what is the mean highest of by and or than 3 2020 , ? ' \\ ( ) North web
    price cost region not missing drop rename to percent per above test""".split()


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS)), st.lists(st.text(max_size=6), min_size=15, max_size=15))
def test_any_task_and_labels_give_python_or_nothing(words, labels):
    orders = tables()["orders"].head(30)
    for table in (orders, orders.set_axis(labels, axis=1)):
        for draft in drafts_of(" ".join(words), {"orders": table}):
            assert ast.parse(draft.code).body


def test_a_number_is_compared_with_a_column_that_comes_near_it():
    table = pd.DataFrame({"lvl": [1, 2, 3], "amt": [900.5, 1500.5, 2100.5]})
    assert draft_for("How many are above 1000?", {"t": table}) == "len(t[t['amt'] > 1000])"


@pytest.mark.parametrize("form", ["{}", "X{}", "year_{}"])
def test_a_year_names_its_column(form):
    years = {form.format(year): [year, 1.5] for year in (1990, 2000, 2010)}
    names = {"t": pd.DataFrame({"country": ["Peru", "Chad"], **years})}
    assert result_of(draft_for("What was the value for Peru in 2000?", names), names) == 2000


def test_whole_numbers_that_spell_dates_are_read_as_dates():
    names = {"t": pd.DataFrame({"date": [20200131, 20210203, 20210301], "rate": [1.5, 2.5, 4.5]})}
    assert result_of(draft_for("What was the mean rate in 2021?", names), names) == 3.5


def test_naming_the_table_never_drops_a_column_of_that_name():
    table = pd.DataFrame({"Pet": ["a", "b"], "age": [1, 2]})
    assert draft_for("Drop age from pets.", {"pets": table}) == "pets = pets.drop(columns=['age'])"


def test_a_follow_up_that_narrows_a_question_changes_nothing():
    history = [Turn((Task("What is the mean price?"), Answer("1")))]
    draft = draft_for("Restrict that to the North.", names := tables(), history)
    assert result_of(draft, names) == eval("o[o.region == 'North'].price.mean()", reference_scope())


def trip_table():
    columns = {
        "status": ["paid", "open", "paid", "open"],
        "price": [5.5, 70.5, np.nan, 20.5],
        "age": [30, 70, 50, 40],
        "mass_g": [3000, 5000, 4500, 100],
        "insured": [1, 0, 1, 1],
        "stop": ["Lima", None, "Lima", "Quito"],
        "2019": [1.5, 2.5, 3.5, 4.5],
        "2020": [2.5, 1.5, np.nan, 2500.0],
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("task", "right"),
    [
        ("Drop insured from trips.", "t.drop(columns='insured')"),
        ("Drop age and insured", "t.drop(columns=['age', 'insured'])"),
        ("insured is useless, so drop it", "t.drop(columns='insured')"),
        ("Drop age, since it is useless, then drop stop", "t.drop(columns=['age', 'stop'])"),
        ("Drop the insured trips.", "t[t.insured == 0]"),
        ("Keep only paid trips", "t[t.status == 'paid']"),
        ("Keep rows where 2020 is above 2019", "t.iloc[[0, 3]]"),
        ("Fill missing 2020 with 2019", "t.fillna({'2020': 3.5})"),
        ("Fill missing price with the median per stop", "t.fillna({'price': 5.5})"),
    ],
)
def test_a_change_tells_rows_from_columns(task, right):
    exec(draft_for(task, names := {"trips": trip_table()}), names)
    pd.testing.assert_frame_equal(names["trips"], eval(right, {"t": trip_table()}))


@pytest.mark.parametrize(
    "task",
    [
        "Some prices are typos. Remove values above 60.",
        "The Lima rows are in cents. Divide price by 100.",
        "The price column has gaps. Drop the rows with missing values.",
        "Drop duplicates, since stop is the key",
        "Drop the price ratio",
        "How many trips have a mass over 4 kg?",
        "What is the mean mass in pounds?",
        "What is the mean price of overnight trips?",
        "What is the mean price by carrier?",
    ],
)
def test_a_scope_a_unit_or_a_second_order_is_never_passed_over(task):
    assert draft_for(task, {"trips": trip_table()}) == ""


def test_a_number_with_a_unit_is_compared_only_with_a_column_in_that_unit():
    names = {"t": pd.DataFrame({"body_mass_g": [3000, 6000], "depth_mm": [4.5, 6.5]})}
    assert draft_for("How many weigh more than 5 kg?", names) == ""
    assert draft_for("How many are over 5 kg?", names) == ""
    assert result_of(draft_for("How many weigh more than 5000 g?", names), names) == 1
