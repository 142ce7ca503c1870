"""From the TOML table of a node to its conditional."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple, TypeAlias

from aosolve.errors import InputError
from aosolve.hybrid.algebra.expressions import ONE, ZERO, Expr, add, complement, number, rational, symbol
from aosolve.hybrid.calculus.guards import AT_LEAST, BELOW, TRUE, Guard, Reals, both, within, without
from aosolve.hybrid.calculus.integration import is_count
from aosolve.hybrid.calculus.potentials import Term, merge
from aosolve.hybrid.errors import BadInput
from aosolve.hybrid.model.distributions import COUNTING, Choice, Law
from aosolve.hybrid.model.translation import MAX_LISTED, Demand, Translator, in_states, names_in, parse
from aosolve.model.variables import suggestion

Table: TypeAlias = dict[str, Any]  # as TOML gives it, with decimals for floats

BODIES = ("probs", "dist", "density", "equals", "mix")
_EXPRESSION_KEYS = ("when", "weight", "probs", "dist", "density", "support", "equals")
_SLACK = Fraction(1, 10**9)
_NOT_NEGATIVE = Reals.closed(-_SLACK, float("inf"))
_FINITE = ~Reals(())


class Conditional(NamedTuple):
    """A node's law, to draw from and to compute with, and what is left to check. Unreachable cases are left out."""

    choices: list[Choice]
    terms: list[Term]
    demands: Sequence[tuple[str, Demand]] = ()  # each with its field
    densities: Sequence[tuple[str, Choice]] = ()  # those that the user wrote, which must integrate to 1
    gaps: Sequence[Guard] = ()


def as_terms(name: str, states: Sequence[str], choices: list[Choice]) -> list[Term]:
    """A discrete node's outcome is the number of its state, and a count's is a value to round down."""
    x, terms = symbol(name), []
    for guard, weight, outcome in choices:
        if not isinstance(outcome, Expr):
            parts = outcome.density(x) if isinstance(outcome, Law) else outcome
            terms += [Term(joint, weight * f) for where, f in parts for joint in both([guard], [where])]
        elif states:
            terms += Term(guard, weight).under(in_states(name, states, [int(rational(outcome) or 0)]), {})
        elif is_count(name):
            terms += Term(guard, weight).under(both(within(outcome - x, AT_LEAST), within(outcome - x - 1, BELOW)), {})
        else:
            terms.append(Term(guard, weight, ((name, outcome),)))
    return merge(terms)


@contextmanager
def blame(place: str) -> Iterator[None]:
    """Say where in the model an error lies."""
    try:
        yield
    except BadInput:
        raise
    except InputError as error:
        raise BadInput("bad-model", f"{place}: {error}") from None
    except RecursionError:
        raise BadInput("bad-model", f"{place}: it is nested too deeply") from None


def require_keys(table: object, allowed: tuple[str, ...]) -> Table:
    if not isinstance(table, dict):
        raise InputError("expected a table of keys and values")
    for key in table:
        if key not in allowed:
            raise InputError(f"unknown key {key!r}{suggestion(key, allowed) or '; expected ' + ', '.join(allowed)}")
    return table


def tree(value: object) -> ast.expr:
    """An expression is text, or a plain number."""
    if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
        raise InputError("expected a number, or an expression in quotes")
    return parse(str(value).replace("Infinity", "inf") if isinstance(value, Decimal) else str(value))


def mentioned(table: object, place: str) -> set[str]:
    """The names in all the expressions of a table and of the tables within it."""
    names: set[str] = set()
    for key, value in table.items() if isinstance(table, dict) else ():
        for k, item in enumerate(value if isinstance(value, list) else [value], 1):
            if key in ("cases", "mix"):
                names |= mentioned(item, f"{place}, {key}[{k}]")
            elif key in _EXPRESSION_KEYS and isinstance(item, str):
                with blame(f"{place}, {key}"):
                    names |= names_in(parse(item))
    return names


def conditional(
    name: str, table: Mapping[str, Any], translator: Translator, uses: Mapping[str, set[str]]
) -> Conditional:
    """`uses` gives all the names that each definition brings in."""
    reader = _Reader(name, translator, uses)
    with blame(f"node {name}"):
        require_keys(table, ("states", "cases", "support", *BODIES))
        choices = reader.body({key: value for key, value in table.items() if key != "states"}, TRUE, "")
    return Conditional(choices, as_terms(name, reader.states, choices), reader.demands, reader.densities, reader.gaps)


class _Reader:
    """Each method reads a body under a guard. `field` says where the body is, for messages."""

    def __init__(self, name: str, translator: Translator, uses: Mapping[str, set[str]]) -> None:
        self.uses = uses
        self.name, self.x, self.translator, self.states = name, symbol(name), translator, translator.states[name]
        self.demands: list[tuple[str, Demand]] = []
        self.densities: list[tuple[str, Choice]] = []
        translator.own = name
        self.gaps: list[Guard] = []

    @contextmanager
    def reading(self, field: str) -> Iterator[None]:
        outer, self.translator.demands = self.translator.demands, []
        with blame(f"node {self.name}, {field}"):
            yield
        self.demands += [(field, demand) for demand in self.translator.demands]
        self.translator.demands = outer

    def body(self, table: Table, guard: Guard, place: str) -> list[Choice]:
        keys = [key for key in table if key in (*BODIES, "cases")]
        if len(keys) != 1:
            raise InputError(f"give exactly one of {', '.join(BODIES)}{'' if place else ', cases'}")
        key = keys[0]
        if key != "cases" and (key == "probs") != bool(self.states):
            raise InputError("a node with `states` takes `probs`" if self.states else "`probs` needs `states`")
        if "support" in table and key != "density":
            raise InputError("`support` goes with `density`")
        with self.reading(field := place + key):
            if key == "density":
                return self.density(table, guard, field)
            read = {"probs": self.probs, "dist": self.dist, "equals": self.equals, "mix": self.mix, "cases": self.cases}
            return read[key](table[key], guard, field)

    def parents_only(self, value: object) -> ast.expr:
        found = tree(value)
        if any(self.name in self.uses.get(name, [name]) for name in names_in(found)):
            raise InputError(f"{self.name} depends on itself")
        return found

    def cases(self, cases: object, guard: Guard, field: str) -> list[Choice]:
        choices, remaining = [], [guard]
        for k, case in enumerate(_listed(cases), 1):
            with self.reading(place := f"{field}[{k}]"):
                require_keys(case, ("when", "unreachable", "support", *BODIES))
                if not isinstance(case.get("unreachable", False), bool):
                    raise InputError("`unreachable` is true or false")
                with self.reading(f"{place}.when"):
                    holds = self.translator.condition(self.parents_only(case["when"])) if "when" in case else [TRUE]
                active = [where for rest in remaining for where in self.translator.restrict(rest, holds)]
                remaining = without(remaining, holds)
                if case.get("unreachable"):
                    self._check_form(case, place)
                    for where in active:
                        self.translator.demand(where, ONE, Reals(()), "it is marked unreachable, but can be reached")
                elif not active:
                    self._check_form(case, place)
                else:
                    choices += [choice for where in active for choice in self.body(case, where, f"{place}.")]
        self.gaps += remaining
        return choices

    def _check_form(self, case: Table, place: str) -> None:
        """A case that is never used must still be well formed."""
        _Reader(self.name, self.translator, self.uses).body(case, TRUE, f"{place}.")

    def weights(self, values: list[Any], guard: Guard) -> list[tuple[Guard, list[Expr]]]:
        rests = [k for k, value in enumerate(values) if isinstance(value, str) and value.strip() == "rest"]
        if len(rests) > 1:
            raise InputError('"rest" may appear only once')
        found = self.translator.numbers([self.parents_only(v) for k, v in enumerate(values) if k not in rests], guard)
        for where, weights in found:
            for weight in weights:
                self.translator.demand(
                    where, weight, _NOT_NEGATIVE if weight.free else AT_LEAST, "a weight is negative"
                )
            total = add(*weights)
            allowed = Reals.closed(-_SLACK if rests else 1 - _SLACK, 1 + _SLACK)
            self.translator.demand(where, total, allowed, f"the weights {'pass' if rests else 'must sum to'} 1")
            for k in rests:
                weights.insert(k, ZERO if (rational(total) or 0) > 1 else complement(total))
        return found

    def probs(self, values: object, guard: Guard, field: str) -> list[Choice]:
        if len(listed := _listed(values)) != len(self.states):
            raise InputError(f"there are {len(self.states)} states, but {len(listed)} probabilities")
        rows = self.weights(listed, guard)
        return [Choice(where, weight, number(k)) for where, weights in rows for k, weight in enumerate(weights)]

    def mix(self, parts: object, guard: Guard, field: str) -> list[Choice]:
        tables = [require_keys(part, ("weight", "dist", "density", "support", "equals")) for part in _listed(parts)]
        if any("weight" not in table for table in tables):
            raise InputError("each part of a mixture needs a `weight`")
        choices = []
        for where, weights in self.weights([table["weight"] for table in tables], guard):
            for k, (table, weight) in enumerate(zip(tables, weights), 1):
                with self.reading(place := f"{field}[{k}]"):
                    choices += [c._replace(weight=c.weight * weight) for c in self.body(table, where, f"{place}.")]
        return choices

    def equals(self, value: object, guard: Guard, field: str) -> list[Choice]:
        return [self.atom(where, at) for where, at in self.translator.number(self.parents_only(value), guard)]

    def atom(self, guard: Guard, position: Expr) -> Choice:
        self.translator.demand(guard, position, _FINITE, "the value must be a finite number")
        return Choice(guard, ONE, position)

    def dist(self, value: object, guard: Guard, field: str) -> list[Choice]:
        translator, choices = self.translator, []
        for where, law in translator.distribution(self.parents_only(value), guard):
            certain = [self.atom(joint, at) for when, at in law.certain() for joint in translator.restrict(where, when)]
            random = [Choice(rest, ONE, law) for rest in translator.otherwise(where, [c.guard for c in certain])]
            if random or law.name in COUNTING:
                translator.require_valid(law, where)
            choices += certain + (
                random if law.name not in COUNTING else [c for one in random for c in self.count(one)]
            )
        return choices

    def count(self, choice: Choice) -> list[Choice]:
        """Atoms at whole numbers: listed if they are few, and otherwise at a hidden count."""
        guard, _, law = choice
        assert isinstance(law, Law)
        ((_, high, mass, _),) = law.stretches()
        if (most := rational(high)) is not None and most < MAX_LISTED:
            return [Choice(guard, mass(number(k)), number(k)) for k in range(int(most) + 1)]
        return [Choice(guard, ONE, self.translator.hidden([choice], guard, count=True))]

    def density(self, table: Table, guard: Guard, field: str) -> list[Choice]:
        ends = table.get("support", ["-inf", "inf"])
        if not isinstance(ends, list) or len(ends) != 2:
            raise InputError("`support` is a list of two ends")
        cases = [
            (where, value)
            for outer, (low, high) in self.translator.numbers(list(map(self.parents_only, ends)), guard)
            for inside in both([outer], within(self.x - low, AT_LEAST), within(high - self.x, AT_LEAST))
            for where, value in self.translator.number(tree(table["density"]), inside)
            if value is not ZERO
        ]
        self.densities.append((field, choice := Choice(guard, ONE, tuple(cases))))
        return [choice]


def _listed(value: object) -> list[Any]:
    if not isinstance(value, list) or not value:
        raise InputError("expected a list in [brackets] that is not empty")
    return value
