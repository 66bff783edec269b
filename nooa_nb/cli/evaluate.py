"""`nooa-nb eval`: run the test suite of a YAML file."""

import argparse

from nooa_nb.agents.evaluation.evaluator import Evaluator
from nooa_nb.agents.methods import CONCURRENCY
from nooa_nb.core.blocking import run_blocking
from nooa_nb.core.errors import ConfigError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("config", metavar="FILE", help="the YAML file")
    add("--runs", type=int, default=1, help="times to run each case (default 1)")
    add("--model", action="append", help="in place of agent_models; may be repeated")
    add("--test", action="append", help="only this test; may be repeated")
    add(
        "--concurrency", type=int, default=CONCURRENCY, help="cases at a time (default %(default)s)"
    )
    add("--checkpoint", metavar="FILE", help="keep results here, and ask only for what it lacks")
    add("--min-pass", type=float, metavar="SHARE", help="exit with 1 if less passes, such as 0.9")
    parser.epilog = "It exits with 1 if a case ended in an error, or too few passed."


def main(arguments: argparse.Namespace) -> int:
    least = arguments.min_pass or 0
    if not 0 <= least <= 1:
        raise ConfigError(f"--min-pass is {least}. Give a share from 0 to 1, such as 0.9.")
    work = Evaluator.from_config(arguments.config).run(
        arguments.runs,
        models=arguments.model,
        tests=arguments.test,
        concurrency=arguments.concurrency,
        checkpoint=arguments.checkpoint,
    )
    report = run_blocking(work)
    print(f"{report}\nSaved in {report.folder}")
    return int(any(total["errors"] or total["passed"] < least for total in report.totals))
