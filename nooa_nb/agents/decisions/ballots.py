"""One question for a chat model, put so that one token of the reply tells the option."""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from string import ascii_uppercase

from nooa_nb.core.events import Json, Reply
from nooa_nb.models.local.grammars import literal
from nooa_nb.prompts import prompt

_DECORATION = " \t\r\n*_`\"'([Ġ▁"  # the last two are how tokenizers write a space
# A small model that must name an option in its first token leans to the first that it was offered.
_OPENING = '{"value": "'


@dataclass(frozen=True)
class Ballot:
    """`labels` maps each word that the model may give to the label of its option.

    A grammar holds the reply to a `framed` ballot to a JSON object around that word.
    """

    kind: str
    labels: dict[str, str]
    text: str
    demand: str
    framed: bool

    @property
    def regex(self) -> str:
        opening, *words = map(literal, (_OPENING, *self.labels))
        return f'{opening}({"|".join(words)})"' if self.framed else "|".join(words)

    def count(self, reply: Reply) -> Json | None:
        """The answer in a decision model's form, or None if the reply names no option."""
        said = None if reply.cut_short else self._said(reply.text.removeprefix(_OPENING))
        if said is None:
            return None
        odds = self._probabilities(said, reply.logprobs)
        if odds is None:
            label = self.labels[said]
            plain = {"noul": label == "true", "score": label.isdecimal() and int(label)}
            return {self.kind: plain.get(self.kind, label)}
        if self.kind == "noul":
            return {"noul": odds["true"]}
        if self.kind == "score":
            mean = sum(int(level) * probability for level, probability in odds.items())
            return {"score": min(mean, len(odds) - 1), "probabilities": odds}
        return {"choice": max(odds, key=odds.__getitem__), "probabilities": odds}

    def _said(self, text: str) -> str | None:
        """An option alone or before punctuation. "A refund is due" and "No idea" are neither."""
        text = text.strip(_DECORATION)
        longest_first = sorted(self.labels, key=len, reverse=True)
        for fold in (str, str.casefold):
            for word in longest_first:
                if fold(text).startswith(fold(word.strip(_DECORATION))):
                    rest = text[len(word.strip(_DECORATION)) :]
                    if re.match(r"$|\n|[*_`\"')\]]*(?:$|[.,:;!)](?!\d)|\s+[-–—(])", rest):
                        return word
        return None

    def _probabilities(self, said: str, tokens: Sequence[Json]) -> dict[str, float] | None:
        by_initial = {word[:1].casefold(): word for word in self.labels}
        if len(by_initial) < len(self.labels):
            return None

        def word_of(token: Json) -> str | None:
            start = (token.get("token") or "").strip(_DECORATION + ".,:)").casefold()
            word = by_initial.get(start[:1])
            return word if word and word.casefold().startswith(start) else None

        texts = [token.get("token") or "" for token in tokens]
        thought = max((n + 1 for n, text in enumerate(texts) if "</think>" in text), default=0)
        opened = next((n + 1 for n, text in enumerate(texts) if self.framed and ":" in text), 0)
        first = next((t for t in tokens[max(thought, opened) :] if word_of(t) == said), None)
        if first is None or not first.get("top_logprobs"):
            return None
        rivals = first["top_logprobs"]
        if not any(word_of(rival) == said for rival in rivals):
            rivals = [first, *rivals]
        listed = [
            (word_of(r), math.exp(r["logprob"])) for r in rivals if r.get("logprob") is not None
        ]
        chances = [chance for _, chance in listed]
        # An option that is not listed gets the most that it could have, so sureness is never overstated.
        # Just under that, or it could tie with the option that was said, and win by its place.
        unlisted = max(0.0, min([*chances, 1 - sum(chances)])) * (1 - 1e-9)
        weights = {
            label: sum(chance for found, chance in listed if found == word) or unlisted
            for word, label in self.labels.items()
        }
        total = sum(weights.values()) if listed else 0
        return {label: weight / total for label, weight in weights.items()} if total else None


def ballot_for(question: Json, framed: bool = False) -> Ballot:
    criteria = question.get("criteria") or {}
    if question["type"] == "score":
        criteria = {str(level): text for level, text in enumerate(criteria)}
    return _ballot(question["type"], question["instructions"], tuple(criteria.items()), framed)


@lru_cache(maxsize=256)
def _ballot(
    kind: str, instructions: str, criteria: tuple[tuple[str, str], ...], framed: bool
) -> Ballot:
    texts = dict(criteria)
    initials = {label[:1].casefold() for label in texts if label[:1].isalnum()}
    if kind == "noul":
        labels = {"Yes": "true", "No": "false"}
    elif len(initials) == len(texts) or len(texts) > len(ascii_uppercase):
        labels = {label: label for label in texts}
    else:  # names that start alike may share their first token, so letters stand for them
        labels = dict(zip(ascii_uppercase, texts, strict=False))
        texts = {label: label if text == label else f"{label} ({text})" for label, text in criteria}
    meanings = [
        f"{word}: {texts[label]}"
        for word, label in labels.items()
        if texts.get(label, word) != word
    ]
    if framed:
        value = {"enum": list(labels), "type": "string"}
        schema = {"type": "object", "properties": {"value": value}, "required": ["value"]}
        demand = prompt("predict_json", schema=json.dumps(schema, ensure_ascii=False))
    else:
        demand = prompt("decide_reply", options=", ".join(labels))
    return Ballot(kind, labels, "\n".join([instructions, *meanings, demand]), demand, framed)
