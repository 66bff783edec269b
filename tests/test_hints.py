"""Slips that models make, and what they are told."""

import pandas as pd
from support import last_message, py

from nooa_nb import Agent, FakeLLMClient, Reply, Task, ToolCall, ToolResult, get_llm_client
from nooa_nb.core.protocols import Request, ToolSpec


class Analyst(Agent):
    def look(self, cars): ...


def told(code):
    model = FakeLLMClient([py(code), "Done."])
    assert Analyst(llm=model).look(pd.DataFrame({"a": [1, 2]})) == "Done."
    return last_message(model.requests)


def test_a_result_inside_an_expression_is_not_taken():
    assert "Compute the value first" in told("return_result(cars.a == 1).sum()")


def test_an_invented_table_gets_the_real_ones_name():
    assert told("len(orders)").endswith("Did you mean cars?")


def test_the_local_model_is_asked_for_words_after_a_tools_result():
    call, stock = ToolCall("1", "stock", {}), ToolSpec("stock", "", {"type": "object"})
    events = [Task("How many?"), Reply(calls=(call,)), ToolResult("1", "stock", "417")]
    told = last_message([get_llm_client("local").body(Request("", events, [stock]))])
    assert "417" in told
    assert told.endswith("with no tags.")
