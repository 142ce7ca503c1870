"""Constraints that list what they allow: tuples, and the paths of an automaton. All take views."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache

import numpy as np

from aosolve.arrays import I64
from aosolve.errors import InputError
from aosolve.language import diagrams
from aosolve.language.builder import FALSE, SMALL_TABLE, Builder, Term
from aosolve.language.diagrams import Diagram

STAR = -(2**63)  # in a tuple, any value
ABSENT = -2  # in place of a state: the variable has no such value. A star becomes -1


class Table:
    """Tuples of values, allowed or forbidden. Posting them again on the same domains repeats none of the work."""

    def __init__(self, tuples: I64, allowed: bool) -> None:
        # Columns that are starred in the same tuples go side by side, which keeps the diagram narrow.
        starred = [(np.count_nonzero(column), np.packbits(column).tobytes()) for column in tuples.T == STAR]
        self.order = sorted(range(len(starred)), key=starred.__getitem__)
        self.tuples, self.allowed = tuples[:, self.order], allowed
        self._compiled: dict[tuple[bytes, ...], I64 | Diagram] = {}

    def post(self, builder: Builder, views: Sequence[Term]) -> None:
        variables, domains = _variables(builder, [views[k] for k in self.order])
        key = tuple(domain.tobytes() for domain in domains)
        if key not in self._compiled:
            self._compiled[key] = self._compile(domains)
        compiled = self._compiled[key]
        if isinstance(compiled, Diagram):
            diagrams.post(builder, compiled, variables)
        elif not self._lists_allowed(domains):
            builder.forbid(variables, compiled)
        elif len(compiled) and compiled.min() < 0:
            _any_row(builder, variables, compiled)
        else:
            builder.allow(variables, compiled)

    def _lists_allowed(self, domains: list[I64]) -> bool:
        """Whether the compiled tuples are the allowed ones: forbidden tuples are turned round if they are many."""
        many = len(self.tuples) > 1 and math.prod(map(len, domains)) <= 16 * len(self.tuples)
        return self.allowed or (many and len(domains) <= 32)

    def _compile(self, domains: list[I64]) -> I64 | Diagram:
        sizes = [len(domain) for domain in domains]
        rows = np.stack([_states(domain, column) for domain, column in zip(domains, self.tuples.T)], 1)
        rows = rows[rows.min(1) != ABSENT]
        if not self._lists_allowed(domains):
            return rows
        if not self.allowed:
            allowed = np.ones(sizes, bool)
            allowed[tuple(_expand(rows, sizes).T)] = False
            return np.argwhere(allowed)
        if len(rows) and rows.min() < 0:
            if np.where(rows < 0, sizes, 1.0).prod(1).sum() > 4 * len(rows) + SMALL_TABLE // 4:
                return _diagram_of(rows, sizes) or rows
            rows = _expand(rows, sizes)
        return _distinct(rows)


class Automaton:
    """The values spell a word that it accepts. It is made deterministic as it unrolls, so each word counts once."""

    def __init__(self, transitions: Iterable[tuple[str, int, str]], start: str, final: Collection[str]) -> None:
        self.start, self.final = start, final
        self._successors: defaultdict[tuple[str, int], set[str]] = defaultdict(set)
        for source, value, target in transitions:
            self._successors[source, value].add(target)
        self._unrolled: dict[tuple[bytes, ...], Diagram | None] = {}

    def post(self, builder: Builder, views: Sequence[Term]) -> None:
        variables, domains = _variables(builder, views)
        key = tuple(domain.tobytes() for domain in domains)
        if key not in self._unrolled:
            self._unrolled[key] = self._unroll([domain.tolist() for domain in domains])
        if (diagram := self._unrolled[key]) is None:
            raise InputError(f"the automaton unrolls to more than {diagrams.MAX_ARCS:,} transitions")
        diagrams.post(builder, diagram, variables)

    def _unroll(self, domains: list[list[int]]) -> Diagram | None:
        @cache
        def after(node: frozenset[str], value: int) -> frozenset[str]:
            return frozenset().union(*(self._successors.get((state, value), ()) for state in node))

        return diagrams.unroll(
            frozenset([self.start]),
            [len(domain) for domain in domains],
            lambda k, node: [after(node, value) for value in domains[k]],
            lambda node: not node.isdisjoint(self.final),
        )


def require_function(builder: Builder, term: Term, variable: Term) -> None:
    """That a variable equals a term: one tuple for each of the term's entries, however many states the variable has."""
    state = _states(variable.values, term.values.astype(np.int64))
    builder.allow((*term.scope, *variable.scope), np.column_stack([np.argwhere(state >= 0), state[state >= 0]]))


def _variables(builder: Builder, views: Sequence[Term]) -> tuple[list[int], list[I64]]:
    """A variable for each view, whose states have distinct values, and those values."""
    views = [builder.define(view) for view in views]
    variables = [view.scope[0] if view.scope else builder.fresh(1) for view in views]
    return variables, [view.values.ravel().astype(np.int64, copy=False) for view in views]


def _states(domain: I64, values: I64) -> I64:
    order = domain.argsort()
    state = order[np.minimum(domain.searchsorted(values, sorter=order), len(domain) - 1)]
    return np.where(domain[state] == values, state, np.where(values == STAR, -1, ABSENT))


def _distinct(rows: I64) -> I64:
    rows = rows[np.lexsort(rows.T[::-1])]
    return np.concatenate([rows[:1], rows[1:][(rows[1:] != rows[:-1]).any(1)]])


def _expand(rows: I64, sizes: list[int]) -> I64:
    """With each star replaced by every state."""
    for k, size in enumerate(sizes):
        if (starred := rows[:, k] < 0).any():
            copies = rows[starred].repeat(size, 0)
            copies[:, k] = np.arange(len(copies)) % size
            rows = _distinct(np.concatenate([rows[~starred], copies]))
    return rows


def _diagram_of(rows: I64, sizes: list[int]) -> Diagram | None:
    """A node is the set of rows that still match, as the bits of an integer."""
    matching = [
        [int.from_bytes(np.packbits((column == state) | (column < 0))) for state in range(size)]
        for column, size in zip(rows.T, sizes)
    ]
    return diagrams.unroll(-1, sizes, lambda k, node: [node & match for match in matching[k]], bool)


def _any_row(builder: Builder, variables: list[int], rows: I64) -> None:
    """For starred rows whose diagram is too large: each has a variable that says whether it matches."""
    gates = [Term((builder.fresh(2),), np.array([False, True])) for _ in rows]
    matches, differs = (np.array([builder.literal(gate, truth) for gate in gates]) for truth in (True, False))
    mismatches = [matches]
    for v, column in zip(variables, rows.T):
        states = np.arange(builder.sizes[v])
        takes, avoids = (builder.compare(Term((v,), states), test, states) for test in (np.equal, np.not_equal))
        builder.add_clauses(differs[column >= 0], takes[column[column >= 0]])
        mismatches.append(np.where(column < 0, FALSE, avoids[column]))
    builder.add_clauses(*mismatches)
    builder.add_clause(matches)
