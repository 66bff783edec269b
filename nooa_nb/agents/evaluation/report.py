"""What an evaluation found: a row for each case, model and run, and a summary for each model."""

import json
import math
import statistics
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nooa_nb.agents.evaluation.cases import as_data
from nooa_nb.core.events import Json, Usage
from nooa_nb.core.secrets import learn_secrets, mask, mask_data
from nooa_nb.execution.describe import describe
from nooa_nb.traces.files import write_trace

VERSION = 1
_Z = statistics.NormalDist().inv_cdf(0.975)


def interval(share: float, cases: int) -> tuple[float, float]:
    """Wilson's 95% interval. More runs of the same cases are no new cases, so they do not narrow it."""
    spread = _Z**2 / cases
    middle = (share + spread / 2) / (1 + spread)
    half = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return max(0.0, min(share, middle - half)), min(1.0, max(share, middle + half))


@dataclass(repr=False)
class Report:
    """`frame` and `summary` are `rows` and `totals` as pandas frames."""

    rows: list[Json] = field(default_factory=list)
    judging: Usage = Usage()
    spans: list[Json] = field(default_factory=list)
    folder: Path | None = None

    @property
    def frame(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.rows)

    @property
    def summary(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self.totals)

    @property
    def totals(self) -> list[Json]:
        groups: dict[tuple[str, str], list[Json]] = defaultdict(list)
        for row in self.rows:
            groups[row["test"], row["model"]].append(row)
        return [
            {"test": test, "model": model, **_total(rows)} for (test, model), rows in groups.items()
        ]

    def __repr__(self) -> str:
        table = [
            ["test", "model", "cases", "runs", "passed", "95% interval", "errors", "cost", "s/case"]
        ]
        table += [
            [
                *(total["test"], total["model"], f"{total['cases']:,}", str(total["runs"])),
                *(f"{total['passed']:.1%}", f"{total['low']:.1%} to {total['high']:.1%}"),
                *(f"{total['errors']:,}", _money(total["cost"]), f"{total['seconds']:.2f}"),
            ]
            for total in self.totals
        ]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in table]
        if self.judging != Usage():
            lines.append(f"Cost of judging: {_money(self.judging.cost)}")
        if error := next((row["error"] for row in self.rows if row["error"]), None):
            lines.append(f"A case with an error counts as not passed. The first: {error}")
        return mask("\n".join(lines))

    def save(self, folder: Path) -> None:
        """Write results.jsonl, summary.json and traces.jsonl."""
        with (folder / "results.jsonl").open("w", encoding="utf-8") as file:
            for row in self.rows:
                learn_secrets(row["kwargs"])
                data = mask_data({"version": VERSION, **as_data(row)})
                file.write(json.dumps(data, default=describe) + "\n")
        summary = {"version": VERSION, "totals": self.totals, "judging_cost": self.judging.cost}
        (folder / "summary.json").write_text(
            json.dumps(mask_data(summary), indent=1) + "\n", "utf-8"
        )
        write_trace(folder / "traces.jsonl", self.spans)
        self.folder = folder


def _total(rows: list[Json]) -> Json:
    cases, costs = len({row["case"] for row in rows}), [row["cost"] for row in rows]
    passed = statistics.fmean(row["passed"] for row in rows)
    low, high = interval(passed, cases)
    return {
        "cases": cases,
        "runs": len(rows) // cases,
        "passed": passed,
        "low": low,
        "high": high,
        "score": statistics.fmean(row["score"] for row in rows),
        "errors": sum(row["error"] is not None for row in rows),
        "tokens": sum(row["tokens"] for row in rows),
        "cost": None if None in costs else sum(costs),
        "seconds": statistics.fmean(row["seconds"] for row in rows),
    }


def _money(dollars: float | None) -> str:
    return "unknown" if dollars is None else f"${dollars:,.4f}"
