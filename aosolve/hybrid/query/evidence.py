"""What a query is conditioned on, resolved from the user's names and text."""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from aosolve.errors import InputError
from aosolve.hybrid.algebra.evaluation import approximate
from aosolve.hybrid.algebra.expressions import Expr
from aosolve.hybrid.algebra.guards import TRUE, Guard
from aosolve.hybrid.errors import BadInput
from aosolve.hybrid.model.network import HybridNetwork
from aosolve.hybrid.model.translation import find_state, in_states, parse
from aosolve.model.syntax import excerpt

Value: TypeAlias = str | int | float | Fraction | Decimal  # a float stands for the decimal that it prints as
Observations: TypeAlias = Mapping[str, Value | Iterable[str]]  # a value, a state, or states of which one holds


class Evidence(NamedTuple):
    observed: Mapping[str, Expr | int] = {}  # a value, or the number of a state
    given: Sequence[list[Guard]] = ()  # conditions that hold: each is an observed true/false child
    constrained: bool = True

    @staticmethod
    def of(network: HybridNetwork, observe: Observations, given: Iterable[str]) -> "Evidence":
        observed: dict[str, Expr | int] = {}
        conditions = [condition_of(network, text) for text in given]
        for name, value in observe.items():
            if not (states := network.node(name).states):
                observed[name] = constant_of(network, value)
                continue
            listed = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
            try:
                chosen = {find_state(name, states, str(state)) for state in listed}
            except InputError as error:
                raise BadInput("bad-query", str(error)) from None
            if len(chosen) == 1:
                observed[name] = chosen.pop()
            else:
                conditions.append(in_states(name, states, chosen))
        return Evidence(observed, conditions)


def constant_of(network: HybridNetwork, value: object) -> Expr:
    with suppress(InputError):
        (_, found), *others = network.translator().number(parse(str(value)), TRUE)
        if not others and not found.free and math.isfinite(approximate(found)):
            return found
    raise BadInput("bad-query", f"{excerpt(str(value))} is not a finite number")


def condition_of(network: HybridNetwork, text: str) -> list[Guard]:
    try:
        return network.translator().condition(parse(text))
    except InputError as error:
        raise BadInput("bad-query", f"in {excerpt(text)}: {error}") from None
