import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nooa_nb import doc
from nooa_nb.execution.describe import describe
from nooa_nb.execution.variables import BUDGET, describe_variables

pytestmark = pytest.mark.both_stacks


@pytest.mark.parametrize("library", [pd, pl])
def test_a_wide_frame_fits_and_says_what_it_left_out(library):
    frame = library.DataFrame(
        {"text": ["x" * 50_000] * 3} | {f"c{n}": [1, 2, 3] for n in range(2999)}
    )
    text = describe_variables({"wide": frame}, "Sum c2500.")
    assert len(text) < BUDGET
    assert "3 rows × 3,000 columns" in text
    assert "'c2500'" in text
    assert f"… {3000 - (text.count(chr(10)) - 1):,} more" in text


def test_labels_appear_as_code_must_write_them():
    frame = pd.DataFrame([[1, 2, 3, 4]], columns=pd.Index(["qty", "qty", 7, None], dtype=object))
    before = frame.copy()
    assert [line.split(":")[0].strip() for line in describe(frame).splitlines()[1:]] == [
        "'qty'",
        "'qty'",
        "7",
        "None",
    ]
    assert frame.equals(before)
    both = pd.MultiIndex.from_tuples([("a", 1), ("a", 2)], names=["k", "n"])
    text = describe(pd.DataFrame(np.eye(2), index=both, columns=both))
    assert "MultiIndex ['k', 'n']" in text
    assert "('a', 2): float64" in text


def test_odd_values_and_what_a_model_should_know():
    frame = pd.DataFrame(
        {
            "f": [np.nan, np.inf, 1.0],
            "i": pd.array([pd.NA, 1, 2]),
            "t": pd.to_datetime([None, "2031-05-09", None]).tz_localize("Asia/Tokyo"),
            "price": ["1,200", "$3", "4.5"],
            "lists": [[1], {}, None],
            "password": ["hunter2", "b", "c"],
        }
    )
    text = describe(frame)
    for expected in (
        "has missing, e.g. inf",
        "2031-05-09 00:00:00+09:00",
        "numbers as text",
        "[1]",
    ):
        assert expected in text
    assert "hunter2" not in text


def test_describing_computes_and_consumes_nothing():
    touched = []

    class Lazy:
        @property
        def total(self):
            touched.append("property")

        def __repr__(self):
            touched.append("repr")

        def __len__(self):
            touched.append("len")

        def __getattr__(self, name):
            touched.append(name)

    class Rows(list):
        def __iter__(self):
            touched.append("iter")

    lazy_frame = pl.LazyFrame({"a": [1]}).map_batches(lambda frame: touched.append("collect"))
    names = {
        "g": (n for n in range(3)),
        "lazy": Lazy(),
        "held": [Lazy()],
        "rows": Rows([1]),
        "query": lazy_frame,
    }
    text = describe_variables(names, " ".join(names))
    assert "total" in doc(names["lazy"])
    assert "rows: Rows of 1 item (int) = [1]" in text
    assert (touched, list(names["g"])) == ([], [0, 1, 2])


@pytest.mark.parametrize(
    "make",
    [
        lambda n: pd.DataFrame({"a": np.broadcast_to(1.5, n)}, copy=False),
        lambda n: pd.Series(np.broadcast_to(1, n), copy=False),
        lambda n: np.broadcast_to(1, (n, 2)).T,
    ],
)
def test_a_hundred_million_rows_are_not_read(make):
    huge = make(100_000_000)
    describe(make(10))
    tracemalloc.start()
    text = describe(huge)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "100000000" in text.replace(",", "")
    assert peak < 500_000


def test_values_are_shown_only_of_what_the_task_names_or_the_only_table():
    names = {
        "people": pd.DataFrame({"name": ["Ada"]}),
        "note": "diagnosis",
        "_own": 1,
        "In": ["typed"],
        "api_key": "k",
    }
    assert describe_variables(
        names, "Count."
    ) == "people: pandas DataFrame, 1 row × 1 column\n  'name': {}, e.g. 'Ada'\nnote: str".format(
        names["people"].name.dtype
    )
    names["towns"] = pd.DataFrame({"town": ["Oslo"]})
    text = describe_variables(names, "Match note to towns, _own, In and api_key.")
    assert [
        word in text for word in ("Oslo", "diagnosis", "'name'", "Ada", "_own", "typed", "api_key")
    ] == [True] * 3 + [False] * 4


def test_ten_thousand_names_fit():
    names = {f"name{n}": list(range(100)) for n in range(10_000)}
    assert len(describe_variables(names, " ".join(names))) < BUDGET + 100


def test_doc_of_classes_and_functions():
    @dataclass
    class Box:
        """Holds things."""

        size: int

        async def fill(self, *items: str, tight: bool = False) -> list[str]:
            """Put them in."""

    assert doc(Box(2)).splitlines() == [
        "class Box:", '    """Holds things."""', "    size: int = 2",
        "    async def fill(*items: str, tight: bool = False) -> list[str]  # Put them in.",
    ]  # fmt: skip
    assert "def dumps(" in doc(__import__("json"))


@given(
    st.recursive(
        st.none() | st.floats() | st.integers() | st.text() | st.binary() | st.dates(),
        lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.text(), inner),
    )
)
def test_any_nesting_is_described_within_budget(value):
    loop = [value]
    loop.append(loop)
    text = describe(loop, 300)
    assert text.startswith("list of 2 items")
    assert len(text) <= 400
