"""What the models have cost in this process, and budgets that stop further requests."""

import math
import re
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Self

from nooa_nb.core.errors import ConfigError, FatalError
from nooa_nb.core.events import Reply, Usage
from nooa_nb.core.protocols import Interceptor, Request
from nooa_nb.core.run import Run
from nooa_nb.core.text import count
from nooa_nb.middleware.window import request_tokens, tokens_in
from nooa_nb.models.names import is_local

_MONEY = re.compile(r"\$\s*(\d*\.?\d+)|(\d*\.?\d+)\s*(?:\$|usd|dollars?)")
_TOKENS = re.compile(r"(\d{1,3}(?:,\d{3})+|\d[\d_]*|\d+\.\d+(?=\s*[km]))\s*([km]?)\s*(tokens?)?")

_lock = threading.Lock()


class BudgetExceededError(FatalError):
    """The budget is spent, so no further request is sent."""


@dataclass(frozen=True)
class Spent:
    """`usage.cost` adds up the known prices only; `unpriced` counts the requests without one."""

    requests: int = 0
    usage: Usage = Usage()
    unpriced: int = 0
    replayed: int = 0
    drafted: int = 0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(
            self.requests + other.requests,
            self.usage + other.usage,
            self.unpriced + other.unpriced,
            self.replayed + other.replayed,
            self.drafted + other.drafted,
        )

    @property
    def cost(self) -> float | None:
        """Dollars, or None if a price is unknown."""
        return None if self.unpriced else self.usage.cost

    def __str__(self) -> str:
        usage, parts = self.usage, []
        if usage.input_tokens or usage.output_tokens:
            cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
            parts.append(
                f"{count(usage.input_tokens, 'token')} in{cached}, {usage.output_tokens:,} out"
            )
        elif self.requests:
            parts.append("tokens unknown")
        if self.replayed:
            parts.append(f"{self.replayed:,} replayed")
        if self.drafted:
            parts.append(f"{self.drafted:,} drafted by rules")
        money = _dollars(usage.cost or 0)
        if self.unpriced:
            money = f"{money} and more at an unknown price" if usage.cost else "price unknown"
        return " · ".join([*parts, money])


class Budget:
    """Adds up the requests made while it is open, and refuses more once a limit is reached."""

    def __init__(self, dollars: float | None = None, tokens: int | None = None) -> None:
        for name, limit in (("dollars", dollars), ("tokens", tokens)):
            if limit is not None and not (isinstance(limit, int | float) and 0 < limit < math.inf):
                raise ConfigError(f"A budget of {limit!r} {name} is not a number above 0.")
        self.dollars, self.tokens = dollars, tokens
        self.spent = Spent()
        self._tokens_used = 0
        self._unpriced_model = ""

    def __enter__(self) -> Self:
        _open.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _open.remove(self)

    def __str__(self) -> str:
        limits = []
        if self.dollars:
            limits.append(f"{_dollars(self.spent.usage.cost or 0)} of {_dollars(self.dollars)}")
        if self.tokens:
            limits.append(f"{self._tokens_used:,} of {count(self.tokens, 'token')}")
        return " and ".join(limits)

    def _check(self) -> None:
        if self.dollars and self._unpriced_model:
            raise BudgetExceededError(
                f"The price of {self._unpriced_model} is unknown, so a budget in money cannot be "
                "kept. Give the budget in tokens, or the model an input_price and an output_price."
            )
        money_gone = self.dollars and (self.spent.usage.cost or 0) >= self.dollars
        if money_gone or (self.tokens and self._tokens_used >= self.tokens):
            raise BudgetExceededError(
                f"The budget is spent: {self}. The work done so far is kept. "
                "To go on, set a new budget."
            )


_open: list[Budget] = []
_standing: Budget | None = None
_by_model: dict[str, Spent] = {}


def set_budget(dollars: float | None = None, tokens: int | None = None) -> None:
    """Limit all requests from now on. With no arguments there is no limit."""
    global _standing
    budget = Budget(dollars, tokens)
    if _standing:
        _open.remove(_standing)
    _standing = budget.__enter__() if dollars or tokens else None


def standing_budget() -> Budget | None:
    return _standing


def costs() -> dict[str, Spent]:
    """What each model has cost in this process."""
    return dict(_by_model)


def parse_budget(text: str) -> tuple[float | None, int | None]:
    """Dollars and tokens, from text such as `$0.50` or `200k tokens`."""
    typed = text.strip().lower()
    if money := _MONEY.fullmatch(typed):
        return float(money[1] or money[2]), None
    if (found := _TOKENS.fullmatch(typed)) and (found[2] or found[3]):
        number = float(re.sub("[,_]", "", found[1]))
        return None, round(number * {"": 1, "k": 1e3, "m": 1e6}[found[2]])
    raise ConfigError(f"{text!r} is no budget. Write money as $0.50, or tokens as 200k.")


def check_budgets() -> None:
    for budget in tuple(_open):
        budget._check()


def add_spending(model: str, spent: Spent, tokens: int = 0) -> None:
    with _lock:
        _by_model[model] = _by_model[model] + spent if model in _by_model else spent
        for budget in _open:
            budget.spent += spent
            budget._tokens_used += tokens
            if spent.unpriced:
                budget._unpriced_model = model


class Meter(Interceptor):
    async def around_request(
        self, run: Run, request: Request, proceed: Callable[[Request], Awaitable[Reply]]
    ) -> Reply:
        check_budgets()
        reply = await proceed(request)
        usage = reply.usage
        tokens = usage.input_tokens + usage.output_tokens
        if not tokens and is_local(run.model.model):
            add_spending(run.model.model, Spent(drafted=1), 0)
            return reply
        if not tokens and any(budget.tokens for budget in _open):
            # An endpoint that reports no usage would otherwise never reach a budget.
            tokens = request_tokens(request) + tokens_in(reply)
        if usage.cost is None:
            known = Usage(usage.input_tokens, usage.output_tokens, usage.cached_tokens)
            add_spending(run.model.model, Spent(1, known, unpriced=1), tokens)
        else:
            add_spending(run.model.model, Spent(1, usage), tokens)
        return reply


def _dollars(amount: float) -> str:
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:,.2f}" if amount >= 1 or amount == round(amount, 2) else f"${amount:.4f}"
