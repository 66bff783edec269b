"""Our own time for a cell that reads one small frame, among big frames and many names.

Usage: python benchmarks/big_namespace.py [GIGABYTES=5] [NAMES=10000] [TURNS=500]

The cells run in a real kernel. The model is scripted in that kernel and answers at once, so all
of a cell's time is ours: descriptions, two requests, copies for undo, the report and the display.
"""

import json
import sys

import nbclient
import nbformat

SETUP = """
%load_ext nooa_nb
import itertools, json, statistics, time, tracemalloc
import numpy as np, pandas as pd, nooa_nb
for _n in range(10):
    globals()[f"big{{_n}}"] = pd.DataFrame(np.ones((int({gigabytes} * 1e8 / 80), 10)), copy=False)
globals().update({{f"name{{_n}}": [_n] if _n % 2 else str(_n) for _n in range({names})}})
small = pd.DataFrame({{"region": ["N", "S"] * 50, "revenue": range(100)}})
_replies = ["```python\\ntotal = small.revenue.sum()\\nprint(total)\\n```", "It is 4950."]
_model = nooa_nb.FakeLLMClient(itertools.cycle(_replies))
nooa_nb.set_default_model(_model)
_seconds = []

def _turn():
    started = time.perf_counter()
    get_ipython().run_cell_magic("agent", "", "What is the total revenue in small?")
    _seconds.append(time.perf_counter() - started)
    _model.requests.clear()
"""
FIGURES = """
tracemalloc.start()
_turn()
_peak = tracemalloc.get_traced_memory()[1]
tracemalloc.stop()
_seconds.pop()
assert total == 4950
print(json.dumps({
    "pandas": pd.__version__,
    "first cell, with imports, ms": round(1000 * _seconds[0], 1),
    "turns 2-21, median ms": round(1000 * statistics.median(_seconds[1:21]), 1),
    "last 20 turns, median ms": round(1000 * statistics.median(_seconds[-20:]), 1),
    "last 20 turns, slowest ms": round(1000 * max(_seconds[-20:]), 1),
    "most memory allocated in one more turn, MB": round(_peak / 1e6, 1),
}))
"""


def main(gigabytes: str = "5", names: str = "10000", turns: str = "500") -> None:
    cells = [SETUP.format(gigabytes=gigabytes, names=names), *["_turn()"] * int(turns), FIGURES]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook)
    print(f"{gigabytes} GB of frames, {names} names, {turns} turns")
    for name, figure in json.loads(notebook.cells[-1].outputs[-1].text).items():
        print(f"{name}: {figure}")


if __name__ == "__main__":
    main(*sys.argv[1:])
