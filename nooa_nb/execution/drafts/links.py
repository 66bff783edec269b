"""Words of a task that may name a column or a value, and the readings that these make."""

from dataclasses import dataclass

from nooa_nb.execution.drafts.pieces import Piece

_READINGS = 24


@dataclass(frozen=True)
class Link:
    """`doubt` is the cost of reading those words as `piece`, and `weight` that of ignoring them."""

    places: tuple[int, ...]
    piece: Piece
    doubt: float
    weight: float


def readings(links: list[Link], unlinked: list[float]) -> list[tuple[Link, ...]]:
    """The likeliest sets of links that share no word. `unlinked` is the cost of each word alone."""
    total = sum(unlinked)
    best: list[tuple[float, frozenset[int], tuple[Link, ...]]] = [(total, frozenset(), ())]
    for place in range(len(unlinked)):
        best += [
            (
                cost + link.doubt - sum(unlinked[own] for own in link.places),
                taken.union(link.places),
                (*chosen, link),
            )
            for link in links
            if min(link.places) == place
            for cost, taken, chosen in best
            if taken.isdisjoint(link.places)
        ]
        best = sorted(best, key=lambda reading: reading[0])[:_READINGS]
    return [chosen for _, _, chosen in best]
