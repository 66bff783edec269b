"""Decide beside Predict on a labelled set: `python benchmarks/decisions.py [--rows N] [--model M] [--decoy]`.

The set is the word list of the vaderSentiment package (MIT licence), each word rated by ten people:
Hutto and Gilbert (2014), "VADER: A Parsimonious Rule-based Model for Sentiment Analysis of Social
Media Text", ICWSM. Words with a mean rating of 1 or more from neutral are sampled, half of each sign.
`--decoy` offers "neutral" first, which is never right, to show a leaning to the first option.
"""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from importlib.metadata import distribution
from typing import Literal

from nooa_nb import ChoiceDecision, DecideStrategy, PredictStrategy, get_llm_client, strategy
from nooa_nb.agents.evaluation.report import interval

BINS = 5


def methods(tone: object) -> dict[str, Callable]:
    @strategy(DecideStrategy())
    def decide(word: str) -> ChoiceDecision[tone]:
        """What is the sentiment of this word?"""
        ...

    @strategy(PredictStrategy())
    def predict(word: str) -> tone:
        """What is the sentiment of this word?"""
        ...

    return {"Decide": decide, "Predict": predict}


def labelled(rows: int) -> dict[str, str]:
    path = distribution("vaderSentiment").locate_file("vaderSentiment/vader_lexicon.txt")
    lines = (line.split("\t") for line in path.read_text("utf-8").splitlines())
    ratings = {word: float(mean) for word, mean, *_ in lines if word.isalpha() and len(word) > 4}
    seeded, sample = random.Random(0), {}
    for tone, sign in (("positive", 1), ("negative", -1)):
        words = [word for word, mean in ratings.items() if mean * sign >= 1]
        sample |= dict.fromkeys(seeded.sample(words, rows // 2), tone)
    return sample


def calibration(sureness: list[float], right: list[bool]) -> str:
    """The Brier score, and the mean gap between sureness and accuracy over bins of equal size."""
    pairs = sorted(zip(sureness, right, strict=True))
    bins = [pairs[n * len(pairs) // BINS : (n + 1) * len(pairs) // BINS] for n in range(BINS)]
    gap = sum(abs(sum(sure - hit for sure, hit in one)) for one in bins) / len(pairs)
    brier = statistics.fmean((sure - hit) ** 2 for sure, hit in pairs)
    return f"{statistics.fmean(sureness):.2f} | {gap:.2f} | {brier:.3f}"


def main(rows: int, model: str, decoy: bool) -> None:
    options = ("neutral",) * decoy + ("positive", "negative")
    sample, client = labelled(rows), get_llm_client(model)
    print(f"{len(sample)} words on {model}\n")
    print("| | right | 95% interval | mean sureness | calibration error | Brier score | s a row |")
    print("|-" * 7 + "|")
    for name, method in methods(Literal[options]).items():
        method("table", llm=client)  # loads the model, and caches the start of the prompt
        started = time.perf_counter()
        results = method.map(list(sample), llm=client, concurrency=1, progress=False)
        seconds = (time.perf_counter() - started) / len(sample)
        right = [
            getattr(got, "value", got) == tone
            for got, tone in zip(results, sample.values(), strict=True)
        ]
        share = statistics.fmean(right)
        low, high = interval(share, len(right))
        sure = calibration(list(results.batch.sureness), right) if name == "Decide" else " | | "
        print(
            f"| {name} | {share:.0%} | {low:.0%} to {high:.0%} | {sure} | {seconds:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--model", default="local")
    parser.add_argument("--decoy", action="store_true")
    main(**vars(parser.parse_args()))
