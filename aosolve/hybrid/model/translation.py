"""From the text of an expression to cases: disjoint guards, each with a smooth formula."""

import ast
import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

from aosolve.errors import InputError
from aosolve.hybrid.algebra import expressions as ex
from aosolve.hybrid.algebra.cases import partition
from aosolve.hybrid.algebra.expressions import INF, MINUS_INF, ONE, PI, ZERO, Expr, symbol
from aosolve.hybrid.algebra.guards import (
    ABOVE,
    APART,
    AT,
    AT_LEAST,
    AT_MOST,
    BELOW,
    TRUE,
    Guard,
    Reals,
    States,
    both,
    coalesced,
    feasible,
    mentions,
    narrowed,
    within,
    without,
)
from aosolve.hybrid.algebra.integration import integrate
from aosolve.hybrid.algebra.signs import Ranges
from aosolve.hybrid.errors import require_few
from aosolve.hybrid.model.distributions import PARAMETERS, Law, law
from aosolve.model import syntax
from aosolve.model.variables import suggestion, true_state

Cases = list[tuple[Guard, Expr]]
MAX_CASES = 5000
MAX_ARGUMENTS = 100

CONSTANTS = {"pi": PI, "inf": INF}
_SMOOTH: dict[str, Callable[[Expr], Expr]] = {
    "exp": ex.exp, "log": ex.log, "sqrt": lambda u: u**ex.HALF, "abs": ex.absolute, "logistic": ex.logistic,
    "lgamma": ex.lgamma,
}  # fmt: skip
_SIGNATURES = dict.fromkeys(_SMOOTH, "x") | {
    "min": "x, ...", "max": "x, ...", "ite": "condition, a, b", "pdf": "dist, x", "cdf": "dist, x",
    "integral": "e, t, lo, hi", "root": "e, t, lo, hi",
}  # fmt: skip
_OPERATORS: dict[type, Callable[[Expr, Expr], Expr]] = {
    ast.Add: Expr.__add__, ast.Sub: Expr.__sub__, ast.Mult: Expr.__mul__, ast.Pow: ex.power,
    ast.Div: lambda a, b: ex.UNDEFINED if b is ZERO else a / b,
}  # fmt: skip
_COMPARISONS = {ast.Lt: BELOW, ast.LtE: AT_MOST, ast.Gt: ABOVE, ast.GtE: AT_LEAST, ast.Eq: AT, ast.NotEq: APART}


class Demand(NamedTuple):
    """Where the guard holds, the value must be defined and lie in the region."""

    guard: Guard
    value: Expr
    region: Reals
    fault: str


@lru_cache(4096)
def parse(text: str) -> ast.expr:
    return syntax.parse(text, caret_is_power=True)


def names_in(tree: ast.AST) -> set[str]:
    """Those that are neither functions nor bound by an integral or a root."""
    match tree:
        case ast.Name(name):
            return {name}
        case ast.Call(ast.Name("integral" | "root"), [body, ast.Name(variable), *ends]):
            return (names_in(body) - {variable}).union(*map(names_in, ends))
        case ast.Call(_, arguments):
            return set().union(*map(names_in, arguments))
    return set().union(*map(names_in, ast.iter_child_nodes(tree)))


class Translator:
    """Each method takes the guard under which its text is read, and returns cases that lie within that guard."""

    def __init__(self, states: Mapping[str, Sequence[str]], defs: Mapping[str, str], ranges: Ranges) -> None:
        self.states, self.defs, self.ranges = states, defs, ranges  # a continuous node has no states
        self.demands: list[Demand] = []
        self._bound: dict[str, Expr] = {}
        self._defined: dict[str, tuple[Cases, list[Demand]]] = {}

    def restrict(self, guard: Guard, condition: list[Guard]) -> list[Guard]:
        return [joint for joint in both([guard], condition) if joint is guard or feasible(joint, self.ranges)]

    def demand(self, guard: Guard, value: Expr, region: Reals, fault: str) -> None:
        if not any(name.startswith("#") for name in value.free | mentions(guard)):
            self.demands.append(Demand(guard, value, region, fault))

    def numbers(self, nodes: Sequence[ast.expr], guard: Guard) -> list[tuple[Guard, list[Expr]]]:
        found: list[tuple[Guard, list[Expr]]] = [(guard, [])]
        for node in nodes:
            found = [(inner, [*values, value]) for outer, values in found for inner, value in self.number(node, outer)]
            require_few(len(found), "cases in one expression", MAX_CASES)
        return found

    def number(self, node: ast.expr, guard: Guard) -> Cases:
        match node:
            case ast.Constant(str(text)):
                raise InputError(f"the state {text!r} can only be compared with a discrete node")
            case ast.Constant():
                return [(guard, ex.number(syntax.exact(node)))]
            case ast.Name(name):
                return self._name(name, guard)
            case ast.UnaryOp(ast.USub(), operand):
                return [(where, -value) for where, value in self.number(operand, guard)]
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return [
                    (where, _OPERATORS[type(operator)](a, b)) for where, (a, b) in self.numbers([left, right], guard)
                ]
            case ast.IfExp(test, body, orelse):
                return self._call("ite", [test, body, orelse], guard)
            case ast.Call(ast.Name(function), arguments):
                return self._call(function, arguments, guard)
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp():
                return self._call("ite", [node, ast.Constant(1), ast.Constant(0)], guard)
        raise InputError("// and % are not supported" if isinstance(node, ast.BinOp) else "a list may only follow `in`")

    def _name(self, name: str, guard: Guard) -> Cases:
        if name in self._bound:
            return [(guard, self._bound[name])]
        if name in self.defs:
            return self._definition(name, guard)
        if name in CONSTANTS:
            return [(guard, CONSTANTS[name])]
        if name not in self.states:
            raise InputError(f"there is no node {name!r}{suggestion(name, [*self.states, *self.defs])}")
        if not (states := self.states[name]):
            return [(guard, symbol(name))]
        return [
            (where, ex.number(value))
            for k, value in enumerate(_numerals(name, states))
            for where in self.restrict(guard, in_states(name, states, [k]))
        ]

    def _definition(self, name: str, guard: Guard) -> Cases:
        if name not in self._defined:
            outer = self._bound, self.demands
            self._bound, self.demands = {}, []
            self._defined[name] = self.number(parse(self.defs[name]), TRUE), self.demands
            self._bound, self.demands = outer
        cases, demands = self._defined[name]
        for where, value, region, fault in dict.fromkeys(demands):
            for joint in self.restrict(guard, [where]):
                self.demand(joint, value, region, fault)
        return [(joint, value) for where, value in cases for joint in self.restrict(guard, [where])]

    def _call(self, function: str, arguments: list[ast.expr], guard: Guard) -> Cases:
        match function, arguments:
            case _, [argument] if function in _SMOOTH:
                return [(where, _SMOOTH[function](value)) for where, value in self.number(argument, guard)]
            case "min" | "max", [_, *_]:
                return [
                    c
                    for where, values in self.numbers(arguments, guard)
                    for c in self._extreme(function, values, where)
                ]
            case "ite", [test, *branches] if len(branches) == 2:
                holds = self.condition(test, guard)
                sides = zip((holds, self.otherwise(guard, holds)), branches)
                return [case for side, branch in sides for where in side for case in self.number(branch, where)]
            case "pdf" | "cdf", [dist, x]:
                return [
                    case
                    for outer, name, parameters in self.distribution(dist, guard)
                    for where, point in self.number(x, outer)
                    for case in self._at(function, self.law(name, parameters, where), point, where)
                ]
            case "integral" | "root", [body, ast.Name(variable), low, high]:
                return self._binder(function, body, variable, self.numbers([low, high], guard))
        if function in PARAMETERS:
            raise InputError(f"{function}(...) is a distribution; use it as `dist`, or inside pdf or cdf")
        if function in _SIGNATURES:
            raise InputError(f"write {function}({_SIGNATURES[function]})")
        raise InputError(f"there is no function {function!r}{suggestion(function, list(_SIGNATURES))}")

    def _extreme(self, function: str, values: list[Expr], guard: Guard) -> Cases:
        """One case for each winner. The first of equals wins."""
        beats, matches = (ABOVE, AT_LEAST) if function == "max" else (BELOW, AT_MOST)
        require_few(len(values), f"arguments of {function}", MAX_ARGUMENTS)
        cases = []
        for k, value in enumerate(values):
            wins = (within(value - other, beats if j < k else matches) for j, other in enumerate(values) if j != k)
            cases += [(where, value) for where in self.restrict(guard, both(*wins))]
        return cases

    def distribution(self, node: ast.expr, guard: Guard) -> list[tuple[Guard, str, list[Expr]]]:
        match node:
            case ast.Name(name) if name in self.defs:
                return self.distribution(parse(self.defs[name]), guard)
            case ast.Call(ast.Name(name), arguments) if name in PARAMETERS:
                if len(arguments) != len(PARAMETERS[name]):
                    raise InputError(f"write {name}({', '.join(PARAMETERS[name])})")
                return [(where, name, values) for where, values in self.numbers(arguments, guard)]
            case ast.Call(ast.Name(name)) | ast.Name(name) if near := suggestion(name, list(PARAMETERS)):
                raise InputError(f"there is no distribution {name!r}{near}")
        raise InputError(f"a distribution is one of {', '.join(PARAMETERS)}, with its parameters")

    def law(self, name: str, parameters: list[Expr], guard: Guard) -> Law:
        for label, value in zip(PARAMETERS[name], parameters):
            self.demand(guard, value, ~Reals(()), f"the {label} of {name} must be a finite number")
        found = law(name, *parameters)
        for label, value in found.positive.items():
            self.demand(guard, value, ABOVE, f"the {label} of {name} must be above 0")
        return found

    def _at(self, function: str, found: Law, x: Expr, guard: Guard) -> Cases:
        if function == "pdf":
            inside = self.restrict(guard, support(found, x))
            return [(g, found.density(x)) for g in inside] + [(g, ZERO) for g in self.otherwise(guard, inside)]
        parts: list[tuple[list[Guard], Callable[[], Expr]]] = [
            (within(x - found.low, AT_MOST), lambda: ZERO),
            (both(within(x - found.low, ABOVE), within(found.high - x, ABOVE)), lambda: found.cdf(x)),
            (within(found.high - x, AT_MOST), lambda: ONE),
        ]
        return [(where, value()) for condition, value in parts for where in self.restrict(guard, condition)]

    def _binder(self, function: str, body: ast.expr, variable: str, ends: list[tuple[Guard, list[Expr]]]) -> Cases:
        t, bound = ex.fresh(), self._bound
        self._bound = {**bound, variable: t}
        bodies = [(where, value, limits) for outer, limits in ends for where, value in self.number(body, outer)]
        self._bound = bound
        if function == "root":
            if any(t.name in mentions(where) for where, _, _ in bodies):
                raise InputError(f"root needs a smooth function of {variable}, with no ite, min or max")
            return [(where, ex.bind("root", value, t, *limits)) for where, value, limits in bodies]
        pieces = [
            piece
            for where, value, (low, high) in bodies
            for start, stop, sign in ((low, high, 1), (high, low, -1))
            if start is not INF and stop is not MINUS_INF
            for span in self.restrict(where, both(within(t - start, ABOVE), within(stop - t, ABOVE)))
            for piece in integrate(span, value * sign, t.name, narrowed(span, self.ranges))
        ]
        return [
            (cell, ex.add(*(pieces[k][1] for k in active)))
            for outer, _ in ends
            for cell, active in partition([where for where, _ in pieces], self.ranges, outer)
        ]

    def otherwise(self, guard: Guard, taken: list[Guard]) -> list[Guard]:
        return [rest for rest in without([guard], taken) if feasible(rest, self.ranges)]

    def condition(self, node: ast.expr, guard: Guard = TRUE) -> list[Guard]:
        match node:
            case ast.Constant(bool(value)):
                return [guard] * value
            case ast.UnaryOp(ast.Not(), operand):
                return self.otherwise(guard, self.condition(operand, guard))
            case ast.BoolOp(ast.And(), values):
                found = [guard]
                for operand in values:
                    found = [inner for outer in found for inner in self.condition(operand, outer)]
                    require_few(len(found), "cases in one condition", MAX_CASES)
                return found
            case ast.BoolOp(_, values):
                found, rest = [], [guard]
                for operand in values:
                    found += (new := [inner for outer in rest for inner in self.condition(operand, outer)])
                    rest = without(rest, new)
                return coalesced(found)
            case ast.Compare(left, [operator], [right]):
                return self._compare(left, operator, right, guard)
            case ast.Compare(first, operators, others):
                pairs = zip(operators, itertools.pairwise([first, *others]))
                return self.condition(ast.BoolOp(ast.And(), [ast.Compare(a, [op], [b]) for op, (a, b) in pairs]), guard)
            case ast.Name(name) if name in self.defs:
                return coalesced(
                    [g for where, value in self._name(name, guard) for g in both([where], within(value, APART))]
                )
            case ast.Name(name) if (states := self.states.get(name)) and (true := true_state(states)) is not None:
                return self.restrict(guard, in_states(name, states, [true]))
        self.number(node, guard)
        raise InputError("a condition is a comparison, such as X > 0 or A == 'yes'")

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr, guard: Guard) -> list[Guard]:
        if isinstance(operator, ast.In | ast.NotIn):
            if not isinstance(right, ast.Tuple | ast.List | ast.Set):
                raise InputError("`in` takes a set, such as {'a', 'b'}")
            member = ast.BoolOp(ast.Or(), [ast.Compare(left, [ast.Eq()], [item]) for item in right.elts])
            return self.condition(member if isinstance(operator, ast.In) else ast.UnaryOp(ast.Not(), member), guard)
        if isinstance(operator, ast.Eq | ast.NotEq):
            for subject, other in ((left, right), (right, left)):
                if (equal := self._same_state(subject, other)) is not None:
                    return self.restrict(guard, equal if isinstance(operator, ast.Eq) else without([TRUE], equal))
        region = _COMPARISONS[type(operator)]
        sides = self.numbers([left, right], guard)
        for where, (a, b) in sides:
            if ex.UNDEFINED in (a, b) and where == TRUE:
                raise InputError("a side of the comparison is undefined")
        return [inner for where, (a, b) in sides for inner in self.restrict(where, within(a - b, region))]

    def _same_state(self, subject: ast.expr, other: ast.expr) -> list[Guard] | None:
        """Where a discrete node has a state, or that of another node; None if that is not what is compared."""
        if not isinstance(subject, ast.Name) or subject.id in self._bound or not self.states.get(subject.id):
            return None

        def has(name: str, state: str) -> list[Guard]:
            return in_states(name, self.states[name], [find_state(name, self.states[name], state)])

        match other:
            case ast.Name(name) if shared := [s for s in self.states.get(name, ()) if s in self.states[subject.id]]:
                return [guard for state in shared for guard in both(has(subject.id, state), has(name, state))]
            case ast.Name(name) if name not in self.states and name not in self.defs:
                return has(subject.id, name)
            case ast.Constant(str(state)):
                return has(subject.id, state)
            case ast.Constant(kind=str(state)) if state in self.states[subject.id]:
                return has(subject.id, state)
        return None


def support(found: Law, x: Expr) -> list[Guard]:
    """It includes its ends, but for a lognormal law's, where the formula has no value."""
    lognormal = found.closed_cdf is not None and found.low is ZERO and found.closed_cdf(ZERO) is ex.UNDEFINED
    return both(within(x - found.low, ABOVE if lognormal else AT_LEAST), within(found.high - x, AT_LEAST))


def in_states(name: str, states: Sequence[str], chosen: Iterable[int]) -> list[Guard]:
    region = States(sum(1 << k for k in chosen), len(states))
    return [] if not region else [TRUE] if not ~region else [((symbol(name), region),)]


def find_state(name: str, states: Sequence[str], state: str) -> int:
    if state not in states:
        raise InputError(f"{name} has no state {state!r}; its states are {', '.join(states[:12])}")
    return states.index(state)


def _numerals(name: str, states: Sequence[str]) -> list[Fraction]:
    """The states of a node as numbers, where they are written as numbers."""
    try:
        return [Fraction(state) for state in states if "e" not in state.lower() or int(state)]
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{name} is discrete; compare it with a state, as in {name} == {states[0]!r}") from None
