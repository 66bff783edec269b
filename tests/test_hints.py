"""Slips that models make, and what they are told."""

import pandas as pd
from support import last_message, py

from nooa_nb import Agent, FakeLLMClient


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
