"""Constraint checking, forward checking and relational forward checking (paper, section 6.2), laid out in advance.

With a static order it is known which constraints an assignment moves down their tries, and which of those then have
one variable left, whose domain they filter. Each filter reads the domain that the one before it wrote and writes a copy
of its own, so backtracking has nothing to undo.
"""

from typing import Literal, NamedTuple

import numpy as np

from aosolve.arrays import I32, I64, group
from aosolve.jit import inline, kernel
from aosolve.jit.bits import shift_right, trailing_zeros
from aosolve.search.space import domain_starts
from aosolve.search.tries import DEAD, Tries, follow

LookAhead = Literal["c", "fc", "rfc", "mac", "sat"]


class Checks(NamedTuple):
    """Assigning v takes the steps start[2v]:start[2v + 2]. Those before start[2v + 1] filter a domain."""

    forward: bool  # whether a domain that becomes empty rejects the state
    relational: bool  # whether a constraint with no tuple left does
    start: I64
    level: I64  # of the tries, that each step leaves
    before: I64  # where a filter reads its domain
    after: I64  # and where it writes it; the next step's place tells the width
    slot: I64  # where each variable's domain is once all its filters have run
    domains: I64


def plan_checks(tries: Tries, domains: I64, sizes: I32, look_ahead: LookAhead) -> Checks:
    """Arc consistency does its own filtering, so it has no steps here."""
    to_come = tries.start[1:].repeat(tries.start[1:] - tries.start[:-1]) - np.arange(1, len(tries.var) + 1)
    levels = (to_come * (look_ahead != "mac")).nonzero()[0]
    start, order = group(2 * tries.var[levels] + (to_come[levels] > 1), 2 * len(sizes))
    level = levels[order]
    after = domain_starts(sizes[tries.var[level + 1]] * (to_come[level] == 1)) + len(domains)
    checks = Checks(
        look_ahead != "c",
        look_ahead == "rfc",
        start,
        level,
        np.empty_like(level),
        after,
        domain_starts(sizes),
        np.concatenate([domains, np.zeros(after[-1] - len(domains), np.int64)]),
    )
    _chain_filters(checks, tries.var)
    return checks


@kernel
def _chain_filters(checks: Checks, var: I32) -> None:
    for step in range(len(checks.level)):
        if checks.after[step + 1] > checks.after[step]:
            target = var[checks.level[step] + 1]
            checks.before[step] = checks.slot[target]
            checks.slot[target] = checks.after[step]


@inline
def next_state(domains: I64, slot: int, state: int, size: int) -> int:
    """The domain's first state from `state` on, or `size` if there is none."""
    while state < size:
        rest = shift_right(domains[slot + (state >> 6)], state & 63)
        if rest:
            return state + trailing_zeros(rest)
        state = (state | 63) + 1
    return size


@inline
def passes(checks: Checks, tries: Tries, v: int, state: int) -> bool:
    """Take the steps of an assignment, and tell whether the look-ahead accepts it."""
    domains, emptied = checks.domains, False
    for step in range(checks.start[2 * v], checks.start[2 * v + 1]):
        level, before, after = checks.level[step], checks.before[step], checks.after[step]
        node = follow(tries, level, tries.node[level], state)
        domains[after] = left = domains[before] & tries.words[node]
        w = 1
        while after + w < checks.after[step + 1]:
            domains[after + w] = word = domains[before + w] & tries.words[node + 2 * w]
            left |= word
            w += 1
        emptied |= left == 0
    if emptied and checks.forward:
        return False
    violated = False
    for step in range(checks.start[2 * v + 1], checks.start[2 * v + 2]):
        level = checks.level[step]
        tries.node[level + 1] = node = follow(tries, level, tries.node[level], state)
        violated |= node == DEAD
    return not (violated and checks.relational)
