"""nooa_nb beside its peers, in one run: `python benchmarks/peers.py PEERS_PYTHON [CONTENDER ...]`."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import urlopen

from instant_endpoint import instant_endpoint

from nooa_nb.models.via_litellm import load_litellm

COLUMNS = {
    "first": ("first answer, s", ".2f"),
    "memory": ("memory, MB", ".0f"),
    "typed": ("typed call, ms", ".2f"),
    "batch": ("batch, calls/s", ",.0f"),
    "steps": ("5 code steps, ms", ".1f"),
    "frame": ("prompt tokens, 1M-row frame", ",.0f"),
}
# Name: module, whether it runs in the peers' environment, and settings.
CONTENDERS = {
    "bare aiohttp": ("with_aiohttp", False, {}),
    "nooa_nb": ("with_nooa_nb", False, {}),
    "pydantic-ai": ("with_pydantic_ai", True, {}),
    "smolagents": ("with_smolagents", True, {}),
    "nooa": ("with_nooa", True, {}),
    "bare litellm": ("with_litellm", False, {}),
    "nooa_nb through litellm": ("with_nooa_nb", False, {"ROUTE": "litellm"}),
}


def measure(name: str, peers_python: str, address: str) -> dict[str, float]:
    module, is_peer, settings = CONTENDERS[name]
    environment = {**os.environ, "LITELLM_LOCAL_MODEL_COST_MAP": "True", **settings}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    script = Path(__file__).parent / "contenders" / "measure.py"

    def job(kind: str) -> dict[str, float]:
        started = time.time()
        command = [
            peers_python if is_peer else sys.executable,
            script,
            module,
            kind,
            f"{address}/v1",
        ]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{name} failed at {kind}:\n{done.stderr[-2000:]}")
        figures = json.loads(done.stdout.splitlines()[-1])
        return {"first": figures["answered"] - started, **figures} if kind == "first" else figures

    starts = [job("first") for _ in range(4)][1:]  # the first may write bytecode
    figures = {
        key: statistics.median(start[key] for start in starts) for key in ("first", "memory")
    }
    figures |= job("typed") | job("steps")
    if job("frame"):
        with urlopen(f"{address}/last") as response:
            body = json.load(response)
        count = load_litellm().token_counter
        figures["frame"] = count("gpt-4", messages=body["messages"], tools=body.get("tools"))
    return figures


def main(peers_python: str, *names: str) -> None:
    print("| | " + " | ".join(title for title, _ in COLUMNS.values()) + " |\n|" + "-|" * 7)
    with instant_endpoint() as address:
        for name in names or CONTENDERS:
            figures = measure(name, peers_python, address)
            cells = [
                format(figures[key], form) if key in figures else ""
                for key, (_, form) in COLUMNS.items()
            ]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
