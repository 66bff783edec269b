import enum
import json
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Annotated, Any, Literal, TypedDict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field
from support import last_message, py

from nooa_nb import (
    Agent,
    ConfigError,
    FakeLLMClient,
    PredictStrategy,
    ValidationError,
    get_llm_client,
    strategy,
)
from nooa_nb.core.results import result_type


class Size(enum.IntEnum):
    SMALL = 1
    LARGE = 3


class Grade(enum.Enum):
    LOW = 1
    HIGH = 3


class Shelf(BaseModel):
    stock: dict[str, int]


class Order(BaseModel):
    title: str = ""
    shelf: Shelf | None = None
    size: Size | None = None
    due: date


class Tree(BaseModel):
    children: list["Tree"] = []


class Row(TypedDict):
    n: int


@dataclass
class Report:
    table: pd.DataFrame
    rows: int


def asking(annotation, model, chosen=None):
    def ask(x=None): ...

    ask.__annotations__["return"] = annotation
    return strategy(chosen, llm=model)(ask)


CASES = [
    (int, "3", 3),
    (bool, False, False),
    (float | None, None, None),
    (str | None, None, None),
    (Literal["a", "b"], "b", "b"),
    (Size | None, "3", Size.LARGE),
    (Grade | None, "3", Grade.HIGH),
    (tuple[str, Size], ["a", 1], ("a", Size.SMALL)),
    (set[int], [1, 2], {1, 2}),
    (list[Row], [{"n": "1"}], [{"n": 1}]),
    (dict[str, int], {"value": 1}, {"value": 1}),
    (Annotated[int, Field(gt=0)], 2, 2),
    (Tree, {"children": [{}]}, Tree(children=[Tree()])),
    (
        Order,
        {"shelf": {"stock": {"pens": 7}}, "size": "3", "due": "2031-05-09"},
        Order(shelf=Shelf(stock={"pens": 7}), size=Size.LARGE, due=date(2031, 5, 9)),
    ),
]


@pytest.mark.parametrize(("annotation", "given_value", "expected"), CASES)
def test_both_strategies_return_real_objects(annotation, given_value, expected):
    is_object = isinstance(given_value, dict)
    predicted = FakeLLMClient([given_value if is_object else {"value": given_value}])
    coded = FakeLLMClient([py(f"return_result({given_value!r})")])
    for got in (asking(annotation, predicted, PredictStrategy())(), asking(annotation, coded)()):
        assert got == expected
        assert type(got) is type(expected)


def test_a_bad_date_is_repaired_and_no_strict_schema_is_sent(endpoint, route):
    endpoint.script(
        "Sure!",
        {"due": "2031-13-09"},
        '```json\n{"due": "2031-05-09", "shelf": {"stock": {"pens": 7}}}\n```',
    )
    order = asking(
        Order, get_llm_client("m", api_base=endpoint.url, route=route), PredictStrategy()
    )()
    assert (order.due, order.shelf.stock) == (date(2031, 5, 9), {"pens": 7})
    assert "due:" in last_message(endpoint.requests)
    sent = endpoint.requests[0]["response_format"]["json_schema"]
    assert not sent.get("strict")
    assert '"additionalProperties": false' not in json.dumps(sent)
    assert '"title": {' in last_message(endpoint.requests[:1])


def test_a_live_frame_comes_back_itself_even_empty():
    empty = pd.DataFrame({"a": pd.array([], "Int8")})
    model = FakeLLMClient(
        [py("return_result([1])"), py("return_result(x)"), py("return_result(table=x, rows=0)")]
    )
    assert asking(pd.DataFrame, model)(empty) is empty
    assert "not a valid DataFrame" in last_message(model.requests)
    assert asking(Report, model)(empty).table is empty


def test_predict_cannot_make_a_live_object():
    with pytest.raises(ConfigError, match="CodeActStrategy"):
        asking(pd.DataFrame, FakeLLMClient(), PredictStrategy())()


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (int, np.int64(3), 3),
        (bool, np.bool_(True), True),
        (list[str], pd.Index(["a"]), ["a"]),
        (list[float], pd.Series([1.5], index=["a"]), [1.5]),
        (dict[int, int], pd.Series([5], index=[2020]), {2020: 5}),
        (date, pd.Timestamp("2031-05-09"), date(2031, 5, 9)),
        (int | None, pd.NA, None),
    ],
)
def test_numpy_and_pandas_values_become_plain(annotation, value, expected):
    got = result_type(annotation).validate(value)
    assert repr(got) == repr(expected)


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (list[str], pd.DataFrame({"name": ["a"]})),
        (dict[str, int], pd.Series([1, 2], index=["a", "a"])),
        (int, 2.5),
        (str, 3),
        (pd.Series, pd.DataFrame()),
    ],
)
def test_no_conversion_loses_data(annotation, value):
    with pytest.raises(ValidationError):
        result_type(annotation).validate(value)


@given(st.lists(st.text()), st.booleans(), st.booleans())
def test_json_replies_round_trip(words, wrapped, fenced):
    text = json.dumps({"value": words} if wrapped else words)
    assert (
        result_type(list[str]).from_json(f"Here:\n```json\n{text}\n```" if fenced else text)
        == words
    )


class Holder(BaseModel):
    anything: Any
    total: int


@dataclass
class Count:
    n: int
    parts: "list[Count] | None" = None


def test_values_under_any_stay_as_they_are():
    frame, series = pd.DataFrame({"a": [1]}), pd.Series([1, 2])
    both = result_type(dict[str, Any]).validate({"t": frame, "s": series})
    assert both["t"] is frame
    assert both["s"] is series
    for annotation in (list[Any], list, tuple, tuple[Any, ...], list[object] | None):
        assert result_type(annotation).validate([frame])[0] is frame
    holder = result_type(Holder).validate({"anything": frame, "total": np.int64(2)})
    assert holder.anything is frame
    assert type(holder.total) is int


def test_nanoseconds_keep_their_length():
    five = np.timedelta64(5_000_000_000, "ns")
    assert result_type(timedelta).validate(five) == timedelta(seconds=5)
    assert result_type(list[timedelta]).validate(np.array([five])) == [timedelta(seconds=5)]
    days = np.array(["2031-05-09"], "M8[ns]")
    assert result_type(list[date]).validate(days) == [date(2031, 5, 9)]


def test_unions_take_live_objects():
    frame, series = pd.DataFrame({"a": [1]}), pd.Series({"x": 1.5})
    assert result_type(pd.DataFrame | str).validate(frame) is frame
    assert result_type(pd.DataFrame | pd.Series).validate(series) is series
    mixed = result_type(dict[str, pd.DataFrame | float]).validate({"t": frame, "n": np.float32(2)})
    assert mixed["t"] is frame
    assert type(mixed["n"]) is float
    assert result_type(dict[str, float] | None).validate(series) == {"x": 1.5}
    for annotation in (list[str], list[str] | None, list[Any]):
        with pytest.raises(ValidationError, match="a DataFrame"):
            result_type(annotation).validate(frame)


def test_dataclass_instances_are_checked():
    for annotation, value in [
        (Count, Count("many")),
        (list[Count], [Count("many")]),
        (Count | None, Count(1, [Count("many")])),
    ]:
        with pytest.raises(ValidationError, match="field n of Count"):
            result_type(annotation).validate(value)
    right, loose = Count(1, [Count(2)]), Count(np.int64(3))
    right.parts.append(right)
    assert result_type(Count).validate(right) is right
    assert type(result_type(Count).validate(loose).n) is int
    assert type(loose.n) is np.int64


def test_a_one_line_body_with_no_source_is_generated_if_it_promises_a_value():
    names = {"Agent": Agent, "client": FakeLLMClient(["Hello"])}
    source = """
class Greeter(Agent, llm=client):
    def ask(self) -> str: ...
    def hook(self) -> None: pass
    def same(self, text) -> str: return text
"""
    exec(source, names)
    greeter = names["Greeter"]()
    assert (greeter.hook(), greeter.same("a"), greeter.ask()) == (None, "a", "Hello")


def test_keys_beside_the_value_are_dropped_unless_they_may_be_the_result():
    reply = '{"value": "good", "word": "sunny"}'
    assert result_type(Literal["good", "bad"]).from_json(reply) == "good"
    assert result_type(dict[str, str] | None).from_json(reply) == json.loads(reply)
