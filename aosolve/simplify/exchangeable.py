"""Exchangeable variables, as a grounded relational model has them: all that matters is how many are in state 1.

Positive tables on pairs of two-state variables are put in the form exp(c + Σ field·x + Σ coupling·x·y), which does
not depend on how they were written. Variables with the same field and the same couplings become one count.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, I64, lengths, owners, starts
from aosolve.core.problem import Problem
from aosolve.core.query import Answer, Query
from aosolve.core.tables import Tables
from aosolve.numbers import shares
from aosolve.numbers.weight import Weight
from aosolve.simplify.reduction import Reduction, unchanged

GRAIN = 2.0**-40  # of a field or a coupling, in bits
TABLE_SPAN = 800  # bits; a wider table is written as a product of equal ones
MOST_ENTRIES = 20_000_000


class Energy(NamedTuple):
    """In log2. Each pair is listed once."""

    constant: float
    field: F64
    one: I64
    other: I64
    coupling: F64


def count_exchangeable(problem: Problem, query: Query, candidates: np.ndarray) -> Reduction:
    """For a sum, marginals or a maximum, over all the variables."""
    sizes, tables, clauses, relations = problem
    owner, n = owners(tables.scope_start), len(sizes)
    is_plain = (lengths(tables.scope_start) <= 2) & (np.minimum.reduceat(tables.entries, tables.entry_start[:-1]) > 0)
    is_plain[owner[sizes[tables.scope] != 2]] = False
    candidates = candidates & (sizes == 2)
    candidates[np.concatenate([tables.scope[~is_plain[owner]], clauses.var, relations.scope])] = False
    is_taken = np.bincount(owner, candidates[tables.scope], tables.number) > 0
    energy = _energy(tables.take(np.flatnonzero(is_taken)), n)
    first, place, members = np.unique(_first_twins(energy, candidates), return_inverse=True, return_counts=True)
    if len(first) == n or not (counted := _counted(energy, place, members, sums=not query.maximises)):
        return unchanged(problem, query)
    new, constant = counted
    rest, group = tables.take(np.flatnonzero(~is_taken)), place.astype(np.int32)
    smaller = Problem(
        (sizes[first] + members - 1).astype(np.int32),
        rest._replace(scope=group[rest.scope]).join(new),
        clauses._replace(var=group[clauses.var]),
        relations._replace(scope=group[relations.scope]),
    )
    lift = partial(
        Answer.translated,
        states=partial(_states, group, members),
        shares=partial(_shares, smaller, sizes, group, members),
    )
    over = None if query.over is None else np.unique(group[query.over])
    origin = np.where(members == 1, first, -1).astype(np.int32)
    return Reduction(smaller, query._replace(over=over), lift, origin).scaled(Weight.of_log2(constant))


def _energy(tables: Tables, n: int) -> Energy:
    log, at, first = np.log2(tables.entries), tables.entry_start[:-1], tables.scope_start[:-1]
    is_pair = lengths(tables.scope_start) == 2
    last, pair = tables.scope[first + is_pair], at[is_pair]
    one, other = tables.scope[first[is_pair]].astype(np.int64), last[is_pair]
    field = _sums(np.append(last, one), np.append(log[at + 1] - log[at], log[pair + 2] - log[pair]), n)
    keys, which = np.unique(np.minimum(one, other) * n + np.maximum(one, other), return_inverse=True)
    coupling = _sums(which, (log[pair + 3] + log[pair]) - (log[pair + 1] + log[pair + 2]), len(keys))
    return Energy(float(log[at].sum()), field, keys // n, keys % n, coupling)


def _sums(groups: np.ndarray, terms: F64, number: int) -> F64:
    """Whatever the order of the terms: their leading bits add up exactly, and the rest are too small to lose much."""
    leading = np.rint(terms * 2**20) / 2**20
    return np.add(np.bincount(groups, leading, number), np.bincount(groups, terms - leading, number), dtype=float)


def _first_twins(energy: Energy, candidates: np.ndarray) -> I64:
    """For each variable, the first that seems exchangeable with it, by a hash of their couplings."""
    _, field, one, other, coupling = energy
    n, random = len(field), np.random.default_rng(0)

    def hashes(values: F64) -> I64:
        distinct, which = np.unique(np.rint(values / GRAIN), return_inverse=True)
        return random.integers(1 << 63, size=len(distinct))[which]

    own, link = hashes(np.arange(n, dtype=float)) | 1, hashes(coupling)
    row = np.where(candidates, hashes(field), own)
    np.add.at(row, one, own[other] * link)
    np.add.at(row, other, own[one] * link)
    _, first, which = np.unique(row, return_index=True, return_inverse=True)
    first, are_twins = first[which], row[one] + own[one] * link == row[other] + own[other] * link
    np.minimum.at(first, other[are_twins], one[are_twins])
    return np.where(candidates & candidates[first], first, np.arange(n))


def _counted(energy: Energy, group: I64, members: I64, sums: bool) -> tuple[Tables, float] | None:
    """The tables on the counts, and the log2 of a constant. None if the groups prove not to be exchangeable."""
    constant, field, one, other, coupling = energy
    m, one, other = len(members), group[one], group[other]
    keys, which, edges = np.unique(
        np.minimum(one, other) * m + np.maximum(one, other), return_inverse=True, return_counts=True
    )
    one, other, is_inner = keys // m, keys % m, keys // m == keys % m
    mean_field, mean = _sums(group, field, m) / members, _sums(which, coupling, len(keys)) / edges
    is_complete = edges == np.where(is_inner, members[one] * (members[one] - 1) // 2, members[one] * members[other])
    is_alike = np.isclose(np.append(field, coupling), np.append(mean_field[group], mean[which]), 2.0**-50, 2 * GRAIN)
    if not (is_complete.all() and is_alike.all()):
        return None
    inner = np.bincount(one[is_inner], mean[is_inner], m)
    one, other, mean = one[~is_inner], other[~is_inner], mean[~is_inner]
    alone = np.flatnonzero((members > 1) | (mean_field != 0))
    start = starts(np.append(members[alone] + 1, (members[one] + 1) * (members[other] + 1)))
    table = owners(start)
    place, cut = np.arange(start[-1]) - start[table], start[len(alone)]
    g, count, pair = alone[table[:cut]], place[:cut], table[cut:] - len(alone)
    factorial = np.array([math.lgamma(k + 1) for k in range(members.max() + 1)]) / math.log(2)
    ways = sums * (factorial[members[g]] - factorial[count] - factorial[members[g] - count])
    singles = ways + mean_field[g] * count + inner[g] * (count * (count - 1) // 2)
    log = np.append(singles, mean[pair] * np.multiply(*np.divmod(place[cut:], members[other[pair]] + 1)))
    top = np.maximum.reduceat(log, start[:-1])
    copies = 1 + ((top - np.minimum.reduceat(log, start[:-1])) // TABLE_SPAN).astype(np.int64)
    if copies @ lengths(start) > MOST_ENTRIES:
        return None
    scope = np.append(alone, np.column_stack([one, other])).astype(np.int32)
    tables = Tables(
        starts([1] * len(alone) + [2] * len(one)), scope, start, np.exp2((log - top[table]) / copies[table])
    )
    return tables.take(np.arange(tables.number).repeat(copies)), constant + float(top.sum())


def _states(group: I32, members: I64, rows: I32) -> I32:
    """The first members of a group are the ones in state 1."""
    rank = group.argsort(kind="stable").argsort() - starts(members)[group]
    return np.where(members[group] > 1, rows[..., group] > rank, rows[..., group]).astype(np.int32)


def _shares(smaller: Problem, sizes: I32, group: I32, members: I64, known: F64) -> F64:
    start, variable = smaller.state_start(), owners(starts(sizes))
    state, own = np.arange(len(variable)) - starts(sizes)[variable], group[variable]
    size = members[owners(start)]
    ones = np.minimum(np.arange(start[-1]) - start[owners(start)], size)
    with np.errstate(divide="ignore"):
        log = np.where(known < 0, known, np.log2(abs(known)))
        means = np.array(
            [np.logaddexp2.reduceat(log + np.log2(each / size), start[:-1]) for each in (size - ones, ones)]
        )
    return np.where(members[own] > 1, shares.of_logarithms(means[state & 1, own]), known[start[own] + state])
