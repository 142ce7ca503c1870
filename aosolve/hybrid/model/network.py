"""A hybrid network: its nodes as written, and the conditionals that they mean."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from aosolve.errors import InputError
from aosolve.hybrid.algebra.expressions import ONE, Expr, summands, symbol
from aosolve.hybrid.algebra.polynomials import linear
from aosolve.hybrid.calculus.guards import Reals, narrowed
from aosolve.hybrid.calculus.integration import COUNT
from aosolve.hybrid.calculus.potentials import Term
from aosolve.hybrid.errors import BadInput
from aosolve.hybrid.model.bodies import Conditional, Table, as_terms, blame, conditional, mentioned, tree
from aosolve.hybrid.model.distributions import Choice
from aosolve.hybrid.model.graph import topological
from aosolve.hybrid.model.translation import CONSTANTS, Translator, names_in
from aosolve.hybrid.numerics.evaluation import MAX_NESTING
from aosolve.hybrid.proofs.signs import LINE, Interval, Ranges, Real, bounds, times
from aosolve.model.variables import suggestion

_RESERVED = frozenset(["and", "or", "not", "in", "if", "else", "True", "False", "rest", *CONSTANTS])


class Node(NamedTuple):
    name: str
    table: Table
    states: tuple[str, ...]  # none for a continuous node
    parents: tuple[str, ...]  # sorted
    defs: frozenset[str]  # those that it uses, directly or not
    conditional: Conditional
    helpers: tuple["Node", ...] = ()  # hidden nodes that stand for parts of its formulas, parents first


def is_function(node: Node) -> bool:
    """Whether its parents settle it."""
    return all(term.weight is ONE and (node.states or term.atoms) for term in node.conditional.terms)


class Header(NamedTuple):
    title: str = ""
    constraints: tuple[str, ...] = ()
    defs: Mapping[str, object] = {}
    omitted: float = 0.0  # a bound on the probability of the tails that the tables leave out
    norms: Mapping[str, float] = {}  # for a node T, a bound on the eighth root of the mean of T^8, with those tails


class HybridNetwork:
    """Its law never changes. The nodes of `earlier` whose tables are the very same are not compiled again.

    `nodes` holds the helpers too, whose names have a # in them. `written` lists only those of the file.
    """

    def __init__(self, tables: Mapping[str, Table], header: Header, earlier: "HybridNetwork | None" = None) -> None:
        self.header, self.tables = header, tables
        self.states = {name: _states(name, table) for name, table in tables.items()}  # in the order of the file
        self.wide = sum(not states for states in self.states.values()) > MAX_NESTING
        kept = {name: earlier.nodes[name] for name in tables if earlier and earlier.tables[name] is tables[name]}
        self._uses = uses = _definitions(header.defs, self.states)
        parents, defs = {}, {}
        for name, table in tables.items():
            names = {*kept[name].parents, *kept[name].defs} if name in kept else mentioned(table, f"node {name}")
            names = names.union(*(uses[other] for other in names if other in uses))
            parents[name] = tuple(sorted(other for other in names if other in tables and other != name))
            defs[name] = frozenset(other for other in names if other in uses)
        # Intervals that hold the continuous nodes. They are a property of the joint law, which reversal keeps.
        self.ranges: dict[str, Interval] = (
            {name: span for name, span in earlier.ranges.items() if name in tables} if earlier else {}
        )
        self.nodes: dict[str, Node] = {}  # parents first
        self.place: dict[str, int] = {}
        self._inputs: dict[str, set[str]] = {}  # the parents, and the helpers that the terms mention
        self.written = topological(parents, "node")
        self._helpers: dict[object, Node] = {}
        for name in self.written:
            if name not in kept:
                self._helpers = {}
                found = conditional(name, tables[name], self.translator(name), uses)
                helpers = tuple(self._helpers.values())
                kept[name] = Node(name, tables[name], self.states[name], parents[name], defs[name], found, helpers)
            for node in (*kept[name].helpers, kept[name]):
                self._add(node)
        self._helpers = {}

    def _add(self, node: Node) -> None:
        self.nodes[node.name], self.states[node.name] = node, node.states
        used = (name for term in node.conditional.terms if node.helpers for name in term.free())
        self._inputs[node.name] = {*node.parents, *used}
        self.place.setdefault(node.name, len(self.place))
        if not node.states and node.name not in self.ranges and (terms := node.conditional.terms):
            lows, highs = zip(*(_range(term, node.name, self.ranges) for term in terms))
            self.ranges[node.name] = min(lows), max(highs)

    def translator(self, owner: str = "event", whole: bool = False) -> Translator:
        """One that adds the helpers that it needs under the owner's name."""

        def helper(choices: list[Choice], count: bool) -> Expr:
            if (key := (*choices, count)) not in self._helpers:
                name = f"{owner}#{len(self._helpers) + 1}{COUNT * count}"
                found = Conditional(choices, as_terms(name, (), choices))
                parents = tuple(sorted({other for term in found.terms for other in term.free()} - {name}))
                self._helpers[key] = Node(name, {}, (), parents, frozenset(), found)
                self._add(self._helpers[key])
            return symbol(self._helpers[key].name)

        defs = {name: _text(value) for name, value in self.header.defs.items()}
        return Translator(self.states, defs, self.ranges, helper, self.wide, whole)

    def whole(self, name: str) -> Node:
        """The node in terms of its parents and its hidden counts alone."""
        if not (node := self.node(name)).helpers:
            return node
        return node._replace(
            conditional=conditional(name, node.table, self.translator(f"{name}#whole", whole=True), self._uses)
        )

    def node(self, name: str) -> Node:
        if name not in self.tables:
            raise BadInput("bad-query", f"there is no node {name!r}{suggestion(name, self.written)}")
        return self.nodes[name]

    def ancestors(self, names: Iterable[str]) -> list[str]:
        """With the nodes themselves, parents first."""
        found = set(names)
        pending = list(found)
        while pending:
            new = self._inputs[pending.pop()] - found
            found |= new
            pending += new
        return sorted(found, key=self.place.__getitem__)

    def used_by(self, defs: Iterable[str]) -> set[str]:
        """The names that some definitions use."""
        return set().union(*(self._uses[name] for name in defs))

    def parents(self) -> dict[str, tuple[str, ...]]:
        return {name: self.nodes[name].parents for name in self.written}


def _text(value: object) -> str:
    return str(value).replace("Infinity", "inf") if not isinstance(value, str) else value


def _require_name(name: str) -> None:
    if not re.fullmatch(r"(?!\d)\w+(\[[0-9]+\])*", name) or name in _RESERVED:
        raise InputError("a name is a word of letters, digits and underscores that is not part of the language")


def _states(name: str, table: object) -> tuple[str, ...]:
    with blame(f"node {name}"):
        _require_name(name)
        if not isinstance(table, dict):
            raise InputError(f"expected a table, as in [nodes.{name}]")
    if "states" not in table:
        return ()
    with blame(f"node {name}, states"):
        listed = table["states"]
        if not isinstance(listed, list) or not listed or any(type(state) not in (str, int) for state in listed):
            raise InputError('expected a list of names, as in ["no", "yes"]')
        states = tuple(map(str, listed))
        if len(set(states)) < len(states) or not all(state and state.isprintable() for state in states):
            raise InputError("the states must be distinct, printable and not empty")
    return states


def _definitions(defs: Mapping[str, object], nodes: Mapping[str, object]) -> dict[str, set[str]]:
    """For each definition, all the names that it uses, through the other definitions too."""
    uses = {}
    for name, value in defs.items():
        with blame(f"defs, {name}"):
            _require_name(name)
            if name in nodes:
                raise InputError("a node has the same name")
            uses[name] = names_in(tree(value))
    for name in topological({name: [other for other in used if other in defs] for name, used in uses.items()}, "defs,"):
        uses[name] = uses[name].union(*(uses[other] for other in uses[name] if other in defs))
    return uses


def _range(term: Term, x: str, ranges: Ranges) -> Interval:
    ranges = narrowed(term.guard, ranges)
    if (position := term.position(x)) is not None:
        return bounds(position, ranges)
    low, high = LINE
    for key, region in term.guard:
        slope = next((q for part, q in summands(key) if part.name == x), 0)
        if slope and isinstance(region, Reals) and (line := linear(key, x)) and not line[0].free:
            (first, last), (least, most) = region.hull(), bounds(line[1], ranges)
            ends = times((_minus(first, most), _minus(last, least)), bounds(line[0] ** -1, {}))
            low, high = max(low, ends[0]), min(high, ends[1])
    return low, high


def _minus(a: Real, b: Real) -> Real:
    return a if isinstance(a, float) else -b if isinstance(b, float) else a - b
