"""Undo on plain namespaces. The magic around it is in test_turns.py."""

import copy
import tracemalloc
import warnings
from collections import OrderedDict, deque
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nooa_nb.execution.undo import buffers
from nooa_nb.execution.undo.changes import Changes
from nooa_nb.execution.undo.checkpoint import Checkpoint

pytestmark = pytest.mark.both_stacks

ROOM = 10**8


@dataclass(slots=True)
class Box:
    items: list
    label: str = "a"


def run(code, namespace):
    with warnings.catch_warnings(action="ignore"):
        exec(code, namespace)


def turn(namespace, *steps, room=ROOM, may_fail=False):
    checkpoint = Checkpoint(namespace, room)
    for code in steps:
        checkpoint.protect(code)
        try:
            run(code, namespace)
        except Exception:
            if not may_fail:
                raise
    return Changes(checkpoint)


def frame():
    return pd.DataFrame(
        {
            "n": [3, 1, 1, 2],
            "x": [0.5, np.nan, 1.5, -0.0],
            "s": ["b", "a", "a", None],
            "c": pd.Categorical(["u", "v", "u", "v"]),
            "m": pd.array([1, None, 3, 4], dtype="Int64"),
            "t": pd.date_range("2020-01-01", periods=4, tz="UTC"),
            "p": pd.array(["w", "x", None, "z"], dtype="string[pyarrow]"),
            "cells": [[1], [2], [], [3]],
        }
    )


def state(value):
    """All that can be seen of a value, made without any of undo's own code."""
    if isinstance(value, pd.DataFrame | pd.Series):
        table = value.to_frame() if value.ndim == 1 else value
        columns = [(str(c.dtype), repr(c.tolist())) for _, c in table.items()]
        return columns, repr(table.index), repr(table.columns), copy.deepcopy(value.attrs)
    if isinstance(value, np.ndarray):
        return value.shape, str(value.dtype), repr(value.tolist())
    if isinstance(value, pl.DataFrame):
        return repr(value.schema), value.rows()
    if isinstance(value, dict):
        return [(key, state(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | deque):
        return type(value), [state(item) for item in value]
    if isinstance(value, Box):
        return state(value.items), value.label
    return sorted(value) if isinstance(value, set) else repr(value)


def whole(namespace):
    return {name: (id(value), state(value)) for name, value in namespace.items() if name[0] != "_"}


MAKERS = {
    "frame": frame,
    "series": lambda: pd.Series([2.0, np.nan, 1.0], name="v"),
    "array": lambda: np.arange(6.0).reshape(2, 3),
    "list": lambda: [3, 1.5, [2]],
    "dict": lambda: OrderedDict(a=1, b=[2]),
    "set": lambda: {1, 2},
    "nested": lambda: ({"f": frame()}, deque([np.zeros(2)])),
    "box": lambda: Box([1]),
    "index": lambda: pd.MultiIndex.from_tuples([(1, "a")], names=["n", "s"]),
    "days": lambda: pd.Series([1, 2], pd.to_datetime(["2031-05-09", "2031-05-10"])),
    "polars": lambda: pl.DataFrame({"n": [1, 2]}),
}
CHANGES = {
    "frame": [
        "@.loc[0, 'n'] += 7", "@['x'] *= 2", "@.fillna({'x': 9}, inplace=True)", "@['new'] = 1",
        "del @['s']", "@.drop_duplicates('n', inplace=True)", "@.sort_values('n', inplace=True)",
        "@.rename(columns=str.upper, inplace=True)", "@.index.name = 'row'", "@.attrs['k'] = [1]",
        "@['n'] = @['n'].astype(float)", "@.loc[0, 'c'] = 'v'", "@.loc[1, 'm'] = 5",
        "@.loc[0, 'p'] = 'q'", "@.iloc[0, 5] = pd.NaT", "@.loc[9] = @.iloc[0]", "@.loc[0, 's'] = 'z'",
        "@['cells'].iloc[0].append(5)", "@.set_index(['n', 's'], inplace=True)",
        "@['x'].array[0] = 4.0", "@.values", "@.columns.name = 'field'", "@ = @.head(2)",
        "@['x'].fillna(3, inplace=True)", "@.insert(0, 'first', 0)",
    ],
    "series": ["@.iloc[0] += 1", "@.name = 'w'", "@.dropna(inplace=True)", "@[7] = 1", "@ *= 3"],
    "array": ["@ += 1", "@[0] = -1", "@.T[0] *= 2", "@.resize(@.size)", "np.negative(@, out=@)"],
    "list": ["@.append(0)", "@[1] += 1", "@[2].append(1)", "@.reverse()", "@.clear()", "@ += [4]"],
    "dict": ["@['c'] = 1", "@.move_to_end('a')", "@['b'].append(3)", "@.popitem()"],
    "set": ["@.add(len(@) + 5)", "@.pop()", "@ |= {9}"],
    "nested": ["@[0]['f'].loc[0, 'x'] = 7", "@[1][0][:] += 1", "@[1].append(1)", "@[0].clear()"],
    "box": ["@.label += 'b'", "@.items.append(2)", "@.items = []"],
    "index": ["@.names = ['x', 'y']", "@.set_names('z', level=0, inplace=True)"],
    "days": ["@.index.freq = 'D'", "@.index.name = 'day'", "@.iloc[0] += 1"],
    "polars": ["@[0, 'n'] = 9", "@.extend(@.clone())", "@.columns = ['k']"],
}  # fmt: skip
FOR_ANY = ["del @", "@ = 1", "other = @", "other = [@]", "globals()['@'] = None"]
VIEWS = {"frame": lambda df: df["x"], "array": lambda array: array[0], "list": lambda x: x}


@st.composite
def sessions(draw):
    kinds = draw(st.lists(st.sampled_from([*MAKERS, "frame", "frame"]), min_size=1, max_size=3))
    lines = [
        change.replace("@", f"v{n}")
        for n, kind in enumerate(kinds)
        for change in CHANGES[kind] + FOR_ANY
    ]
    lines += [f"view{n}[0] = 11" for n, kind in enumerate(kinds) if kind in VIEWS] * 3
    steps = st.lists(st.sampled_from(lines), min_size=1, max_size=4)
    return kinds, draw(st.lists(steps, min_size=1, max_size=3))


@settings(max_examples=200)
@given(sessions())
@example((["frame"], [["v0.loc[0, 'n'] += 7", "v0['x'].array[0] = 4.0"]]))
def test_any_changes_undone_give_each_earlier_namespace_back(session):
    kinds, turns = session
    namespace = {"np": np, "pd": pd}
    for n, kind in enumerate(kinds):
        namespace[f"v{n}"] = namespace[f"alias{n}"] = MAKERS[kind]()
        if kind in VIEWS:
            namespace[f"view{n}"] = VIEWS[kind](namespace[f"v{n}"])
    done = [(whole(namespace), turn(namespace, *steps, may_fail=True)) for steps in turns]
    for before, changes in reversed(done):
        assert changes.conflicts() == []
        changes.undo()
        assert whole(namespace) == before


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("df.drop_duplicates('n', inplace=True); top = 1", "df 4 → 3 rows · new: top"),
        ("df['tax'] = 1; del df['s']", "df added tax, dropped s"),
        ("df['n'] = df.n.astype(float)", "df n int64 → float64"),
        ("df.loc[0, 'x'] = 9", "df values changed in x"),
        ("df.sort_values('n', inplace=True)", "df rows reordered"),
        ("df = df.head(1); del items", "rebound: df (4 → 1 rows) · deleted: items"),
        ("items.append(2)", "items 1 → 2 items"),
        ("items[0].append(2)", "items changed inside"),
        ("import math; df.describe(); df.values; len(items)", ""),
    ],
)
def test_the_report_says_what_changed(code, said):
    assert " · ".join(turn({"df": frame(), "items": [[1]]}, code).report) == said


@pytest.mark.parametrize(
    ("agent", "user", "conflicts"),
    [
        ("df['a'] = 1", "df.loc[0, 'n'] = 50", ["df"]),
        ("df['a'] = 1", "df.loc[0, 's'] = 'k'; df.loc[0, 'p'] = 'k'", ["df"]),
        ("new = df.copy()", "new['cells'][0].append(1)", ["new"]),
        ("new = [0.5]", "new[0] += 1; new[0] += 1", ["new"]),
        ("new = [-1]", "new[0] = -2", ["new"]),
        ("items = [1]", "items = [1]", ["items"]),
        ("del items", "items = 3", ["items"]),
        ("new = df.copy()", "del new; df['b'] = 1; items.append(1)", []),
        ("df['a'] = 1", "df.describe(); df.values; df.n.sum(); repr(df)", []),
        ("same = items", "items.append(1)", []),
    ],
)
def test_later_work_of_the_user_is_noticed(agent, user, conflicts):
    namespace = {"df": frame(), "items": []}
    changes = turn(namespace, agent)
    run(user, namespace)
    assert changes.conflicts() == conflicts


@pytest.mark.parametrize("code", ["days.name = 'date'", "days.freq = None"])
def test_an_index_held_on_its_own_is_restored(code):
    namespace = {"days": (days := pd.date_range("2031-05-09", periods=2, name="day"))}
    changes = turn(namespace, code)
    assert (changes.report, changes.conflicts()) == (["days relabelled"], [])
    days.name = "mine"
    assert changes.conflicts() == ["days"]
    changes.undo()
    assert (days.name, days.freqstr) == ("day", "D")


def test_a_frequency_set_on_a_frames_index_is_taken_back():
    df = pd.DataFrame({"n": [1, 2]}, pd.to_datetime(["2031-05-09", "2031-05-10"]))
    changes = turn({"df": df}, "df.index.freq = 'D'")
    changes.undo()
    assert (changes.report, df.index.freq) == (["df relabelled"], None)


def test_another_librarys_index_is_named_as_unprotected():
    vectors = type("Index", (), {"__module__": "faiss"})()
    assert turn({"vectors": vectors}, "vectors.size = 1").unprotected == {"vectors": "Index"}


def test_what_functions_and_methods_reach_is_protected():
    namespace = {"__name__": "__main__"}
    exec(
        "log = []\ndef note(x): log.append(x)\n"
        "class Keeper:\n  seen = {}\n  def keep(self): note(1); self.seen[1] = 2; self.n = 1\n"
        "keeper = Keeper()\nadd = log.append",
        namespace,
    )
    for code in ("keeper.keep()", "add(3)", "eval('l' + 'og').append(1)"):
        changes = turn(namespace, code)
        assert namespace["log"]
        changes.undo()
        assert (namespace["log"], namespace["Keeper"].seen, vars(namespace["keeper"])) == (
            [],
            {},
            {},
        )


def test_what_a_function_keeps_between_calls_is_restored():
    namespace = {"__name__": "__main__"}
    exec(
        "def counter():\n  n = 0\n  def count(seen=[]):\n"
        "    nonlocal n\n    n += 1; count.calls += 1; seen.append(n)\n"
        "    return n, count.calls, len(seen)\n"
        "  count.calls = 0\n  return count\nnext_id = counter()",
        namespace,
    )
    changes = turn(namespace, "next_id(); next_id()")
    assert (changes.report, changes.conflicts()) == (["next_id changed inside"], [])
    changes.undo()
    assert namespace["next_id"]() == (1, 1, 1)


def test_only_what_the_code_reaches_is_copied():
    big = pd.DataFrame(np.zeros((500_000, 4)))
    namespace = {"big": big, "array": np.zeros(2_000_000), "small": frame()}
    tracemalloc.start()
    changes = turn(namespace, "total = small['n'].sum()  # big\n'array'")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert changes.report == ["new: total"]
    assert peak < 1_000_000


@pytest.mark.parametrize(
    ("code", "endangered"),
    [
        ("big[0] = 1", ["big"]),
        ("big *= 2", ["big"]),
        ("same = big\nsame.sort()", ["big"]),
        ("np.random.shuffle(big)", ["big"]),
        ("for part in parts.values(): part[0] = 1", ["parts"]),
        ("total = big.sum()", []),
        ("big = big + 1", []),
    ],
)
def test_a_plain_change_to_something_too_big_is_seen_beforehand(code, endangered):
    checkpoint = Checkpoint({"big": np.zeros(1000), "parts": {"a": np.zeros(1000)}, "np": np}, 2000)
    assert checkpoint.protect(code) == endangered
    assert set(checkpoint.unprotected.values()) == {"too big"}


def test_a_frame_over_the_budget_is_still_protected_by_copy_on_write():
    namespace = {"big": pd.DataFrame({"a": np.zeros(1000)})}
    changes = turn(namespace, "big.loc[0, 'a'] = 1", room=2000)
    changes.undo()
    expected = ({}, 0) if buffers.copies_on_write() else ({"big": "too big"}, 1)
    assert (changes.unprotected, namespace["big"].a[0]) == expected


def test_objects_of_libraries_are_named_as_unprotected():
    namespace = {"rng": np.random.default_rng(0), "rows": iter([1]), "np": np, "mean": np.mean}
    changes = turn(namespace, "mean(np.array([rng.random(), next(rows)]))")
    assert changes.unprotected == {"rng": "Generator", "rows": "list_iterator"}


def test_own_containers_and_cached_functions_are_looked_into():
    namespace = {"__name__": "__main__"}
    exec(
        "import functools\ncalls = []\n"
        "class Bag(list):\n"
        "    def put(self, x): self.append(x); self.n += 1; self.log.append(x)\n"
        "bag = Bag(); bag.n = 0; bag.log = []\n"
        "@functools.cache\ndef load(): calls.append(1)",
        namespace,
    )
    checkpoint, code, bag = Checkpoint(namespace, ROOM), "bag.put(1); load()", namespace["bag"]
    checkpoint.protect(code)
    exec(code, namespace)
    changes = Changes(checkpoint)
    assert changes.conflicts() == []
    bag.n = 7
    assert changes.conflicts() == ["bag"]
    changes.undo()
    assert (bag, bag.n, bag.log, namespace["calls"]) == ([], 0, [], [])
