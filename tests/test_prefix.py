"""Requests only grow at their end, so that a provider's cache serves all that came before."""

import json
from itertools import pairwise

import pytest
from support import py

TURNS = {
    "How many orders are in sales?": "print(len(sales))",
    "What is the total revenue?": "print(sales.revenue.sum())",
    "Keep the northern orders as north.": "north = sales[sales.region == 'N']",
    "How many are in north?": "print(len(north))",
    "Add a tax column to sales.": "sales['tax'] = sales.revenue * 0.2",
    "What is the mean tax in sales?": "print(sales.tax.mean())",
    "Drop the smallest order.": "sales = sales[sales.revenue > 0]",
    "What is the mean profit?": "print(sales.profit.mean())",
    "Delete north.": "del north",
    "Which region sells most?": "print(sales.groupby('region').revenue.sum().idxmax())",
}


@pytest.mark.parametrize("mode", ["native", "text"])
def test_each_request_starts_with_the_whole_of_the_last(kernel, endpoint, mode):
    kernel.run(
        "import nooa_nb, pandas as pd\n"
        "sales = pd.DataFrame({'region': ['N', 'S'] * 50, 'revenue': range(100)})\n"
        "nooa_nb.set_default_model(nooa_nb.get_llm_client("
        f"'scripted', api_base={endpoint.url!r}, tool_call_mode={mode!r}))"
    )
    for task, code in TURNS.items():
        endpoint.script(py(code), "Done.")
        kernel.run(f"%%agent\n{task}")

    assert len(endpoint.requests) == 2 * len(TURNS)
    assert ("tools" in endpoint.requests[0]) == (mode == "native")
    for earlier, later in pairwise(map(json.dumps, endpoint.requests)):
        assert len(later) > len(earlier)
        assert later.startswith(earlier.removesuffix("]}"))
