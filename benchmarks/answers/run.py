"""How often `%%agent` is right on the default model, with tokens and seconds."""

import argparse
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from tasks import Task, outside_tasks, written_tasks

from nooa_nb import Agent, GenerationError
from nooa_nb.agents.cells import Cell, cell_run
from nooa_nb.agents.runs import execute
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.events import Reply, ToolResult

MAX_STEPS = 4


def attempt(task: Task, agent: Agent, variables: dict[str, Any], verbose: bool) -> tuple[str, int]:
    run = cell_run(agent, Cell(task.question, max_steps=MAX_STEPS), variables)
    try:
        answer = run_blocking(execute(run))
        verdict = "right" if task.is_right(answer, variables) else "wrong"
    except GenerationError:
        answer, verdict = None, "no answer"
    if verbose and verdict != "right":
        print(f"\n{verdict}: {task.question} Expected {task.expected!r}, got {str(answer)[:100]!r}")
        for event in run.events:
            if isinstance(event, Reply | ToolResult):
                code = [call.arguments["code"] for call in getattr(event, "calls", ())]
                print(
                    "  " + "\n".join([event.text[:300], *code]).strip().replace("\n", "\n  "),
                    flush=True,
                )
    return verdict, run.usage.input_tokens + run.usage.output_tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", help="tune, report, or the path of an outside set")
    parser.add_argument("--first", type=int, help="only so many tasks")
    parser.add_argument("--verbose", action="store_true", help="print each failure's steps")
    options = parser.parse_args()
    is_written = options.tasks in ("tune", "report")
    tasks = written_tasks(options.tasks) if is_written else outside_tasks(Path(options.tasks))
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for task in list(tasks)[: options.first]:
        if task.kind != "after":
            agent, variables = Agent(), dict(task.tables)
        started = time.perf_counter()
        verdict, tokens = attempt(task, agent, variables, options.verbose)
        totals[task.kind].update(
            {verdict: 1, "tokens": tokens, "seconds": time.perf_counter() - started}
        )
    columns = ("right", "wrong", "no answer", "tokens", "seconds")
    print("| | " + " | ".join(columns) + " |\n|" + "-|" * 6)
    for kind, total in totals.items():
        print(f"| {kind} | " + " | ".join(f"{total[column]:,.0f}" for column in columns) + " |")


if __name__ == "__main__":
    main()
