"""How often a toolkit is right on the default local model, with tokens and seconds."""

import argparse
import math
import random
import time
from collections import Counter, defaultdict
from pathlib import Path

import pandas as pd
from contestants import CONTESTANTS
from tasks import Task, outside_tasks, written_tasks

from nooa_nb.execution.drafts import drafting

COLUMNS = ("right", "wrong", "no answer", "tokens", "seconds")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("half", choices=["tune", "report"])
    parser.add_argument("--outside", type=Path, help="a file of questions, in place of our own")
    parser.add_argument("--toolkit", choices=CONTESTANTS, default="nooa_nb")
    parser.add_argument("--sample", type=int, help="only so many tasks, always the same ones")
    parser.add_argument("--verbose", action="store_true", help="print the steps of each failure")
    parser.add_argument("--no-drafts", action="store_true", help="the model writes all the code")
    options = parser.parse_args()
    half, contestant = options.half, CONTESTANTS[options.toolkit]
    written = Path(__file__).with_name(f"{half}.yaml")
    tasks = outside_tasks(options.outside, half) if options.outside else written_tasks(written)
    if options.sample:
        tasks = iter(sample(list(tasks), options.sample))
    if options.no_drafts:
        drafting.MOST_DOUBT = -math.inf

    # Loading the model and its first reading of the toolkit's instructions are not timed.
    contestant({"numbers": pd.DataFrame({"n": [1, 2]})}).ask("Is the sum of n odd?", steps=1)
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for task in tasks:
        started = time.perf_counter()
        if task.kind != "after":
            conversation = contestant(task.tables)
        attempt = conversation.ask(task.question)
        seconds = time.perf_counter() - started
        is_right = attempt.finished and task.is_right(attempt.answer, conversation.variables)
        verdict = "right" if is_right else "wrong" if attempt.finished else "no answer"
        for kind in (task.kind, "all", "model asked" if attempt.tokens else "model not asked"):
            totals[kind].update({verdict: 1, "tokens": attempt.tokens, "seconds": seconds})
        print(f"{verdict:9} {attempt.tokens:6} {seconds:5.1f} s  {task.question}", flush=True)
        if options.verbose and not is_right:
            print(f"    Expected {task.expected!r}, got {str(attempt.answer)[:100]!r}")
            for step in attempt.log:
                print("    " + step.strip()[:600].replace("\n", "\n    "), flush=True)

    print("\n| | " + " | ".join(COLUMNS) + " |\n|" + "-|" * 6)
    for kind, total in sorted(totals.items(), reverse=True):
        print(f"| {kind} | " + " | ".join(f"{total[column]:,.0f}" for column in COLUMNS) + " |")


def sample(tasks: list[Task], size: int) -> list[Task]:
    """A larger sample starts with the smaller one. Follow-ups cannot stand alone."""
    alone = [task for task in tasks if task.kind != "after"]
    random.Random(0).shuffle(alone)
    return alone[:size]


if __name__ == "__main__":
    main()
