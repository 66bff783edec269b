"""`review`: page through the results of a batch, and save the right answers as cases."""

import os
from typing import Any


def review(results: Any, path: str | os.PathLike[str] | None = None) -> Any:
    """A widget over what `map` returned: failed rows first, then the least sure.

    Each row that you accept or correct is saved to `path` at once, as a case for `evaluate`.
    """
    from nooa_nb.agents.evaluation.corrections import Corrections
    from nooa_nb.notebook.review_widget import Review

    return Review(Corrections(results, path))
