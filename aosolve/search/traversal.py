"""The depth-first traversal of the AND/OR graph (paper, Algorithm 5): one loop for every query and look-ahead."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, I64, U8
from aosolve.jit import inline, kernel
from aosolve.jit.bits import float_from_bits, float_to_bits, popcount
from aosolve.search import arc_consistency, cache, values
from aosolve.search.arc_consistency import TRAILED, VISITS, Arcs
from aosolve.search.backjump import EVERY_ANCESTOR, Jumps, jump
from aosolve.search.cache import Cache
from aosolve.search.look_ahead import Checks, next_state, passes
from aosolve.search.space import ROOT, Tree
from aosolve.search.tries import Tries
from aosolve.search.values import ANY, Algebra, Values

# The items of `Path.status`. The search is at VARIABLE, about to solve its child CHILD or to CHOOSE its next state.
VARIABLE, CHILD, DEAD_ENDS, CACHE_HITS, BACKJUMPS, LISTED, STATUS = range(7)
CHOOSE, FINISHED = -1, -2
LIMBS_PER_MOVE = 2  # that take as long to write
LOOKUP_WORK = 6  # in moves of the search


class Path(NamedTuple):
    """By variable. All but `assignments` mean something only on the path from the root to the current variable."""

    state: I32
    assignments: I64  # the nodes of each variable so far
    total: Values  # of the OR node, over the states that are done
    product: Values  # of the AND node, over the children that are done
    key: I64
    status: I64

    @staticmethod
    def of(n: int) -> "Path":
        status = np.zeros(STATUS, np.int64)
        status[CHILD] = CHOOSE
        return Path(
            np.full(n, -1, np.int32), np.zeros(n, np.int64), Values.of(n), Values.of(n), np.zeros(n, np.int64), status
        )

    def tags(self, tree: Tree) -> list[I64]:
        """The arrays of tags, once those that are left over from earlier paths have been cleared."""
        v = self.status[VARIABLE]
        for tag in (self.total.tag, self.product.tag):
            tag[tree.end <= v] = tag[v + 1 :] = 0
        return [self.total.tag, self.product.tag]


class Search(NamedTuple):
    tree: Tree
    path: Path
    algebra: Algebra
    tries: Tries
    checks: Checks
    arcs: Arcs
    cache: Cache
    jumps: Jumps
    tallied: U8  # the leaves that are summed on the spot, with no move for each state
    pausing: bool  # return after every node but a leaf, so that the caller may reject it
    listed: I32  # where solutions are listed: room for them, one after another


@kernel
def advance(search: Search, budget: int) -> int:
    """Search on for about `budget` moves, and return the number made.

    Returns early at the end, and when the counts, the circuit or the list of solutions need room.
    """
    tree, path, algebra, checks, jumps = search.tree, search.path, search.algebra, search.checks, search.jumps
    status, propagating, listing = path.status, len(search.arcs.mark) > 0, len(search.listed) > 0
    v, child, work, dead_ends = status[VARIABLE], status[CHILD], 0, 0
    product = values.get(path.product, v)
    used, most = values.storage(algebra)
    used_before, most = used[0], min(most, used[0] + LIMBS_PER_MOVE * budget)
    while work < budget and used[0] <= most:
        work += 1
        if child == CHOOSE:
            if propagating:
                arc_consistency.undo(search.arcs, v)
            tried, size = path.state[v] + 1, tree.size[v]
            path.state[v] = state = next_state(checks.domains, checks.slot[v], tried, size)
            dead_ends += state - tried
            if state < size:
                if propagating:
                    accepted = arc_consistency.propagate(search.arcs, search.tries, v, state)
                    work += search.arcs.tally[VISITS]
                    search.arcs.tally[VISITS] = 0
                else:
                    accepted = passes(checks, search.tries, v, state)
                    work += (checks.start[2 * v + 2] - checks.start[2 * v]) >> 1
                if not accepted:
                    dead_ends += 1
                    continue
                path.assignments[v] += 1
                child, product = v + 1, (1.0, 0, 1)
                if search.pausing and child != tree.end[v]:
                    break
            elif v == ROOT:
                child = FINISHED
                break
            else:
                total = values.get(path.total, v)
                if search.cache.live[v] and not (listing and total[2]):
                    cache.store(search.cache, v, path.key[v], float_to_bits(total[0]), total[2], total[1])
                if total[2] == 0:
                    v = _retreat(tree, jumps, status, v, jumps.conflict[v])
                    continue
                v, child = tree.parent[v], tree.end[v]
                product = values.multiply(algebra, values.get(path.product, v), total)

        if child == tree.end[v]:
            solved = values.weigh(algebra, v, path.state, product)
            values.put(path.total, v, values.combine(algebra, v, values.get(path.total, v), solved))
            child = CHOOSE
            full = listing and v == len(tree.size) - 1 and not _list(path, search.listed)
            if algebra.operation[v] == ANY:
                path.state[v] = tree.size[v] - 1
            if full:
                break
            continue

        if search.tallied[child]:
            domain = checks.domains[checks.slot[child]]
            path.assignments[child] += popcount(domain)
            dead_ends += tree.size[child] - popcount(domain)
            known = values.tally(algebra, child, path.state, domain)
            work += algebra.weighing
        else:
            entry = 0
            if search.cache.live[child]:
                work += LOOKUP_WORK
                path.key[child] = key = cache.key_of(search.cache, child, path.state, path.assignments)
                entry = cache.find(search.cache, child, key)
            if entry == 0:
                values.put(path.product, v, product)
                v, child = child, CHOOSE
                path.state[v], path.total.tag[v] = -1, 0
                if jumps.enabled:
                    jumps.conflict[v] = jumps.neighbours[v]
                if propagating:
                    search.arcs.mark[v] = search.arcs.tally[TRAILED]
                continue
            status[CACHE_HITS] += 1
            mantissa, tag, exponent = cache.read(search.cache, entry)
            known = (float_from_bits(mantissa), exponent, tag)
        if known[2] == 0:
            v, child = _retreat(tree, jumps, status, child, EVERY_ANCESTOR), CHOOSE
        else:
            child, product = tree.end[child], values.multiply(algebra, product, known)
    values.put(path.product, v, product if child >= 0 else (0.0, 0, 0))
    status[VARIABLE], status[CHILD] = v, child
    status[DEAD_ENDS] += dead_ends
    return work + (used[0] - used_before) // LIMBS_PER_MOVE


@inline
def _retreat(tree: Tree, jumps: Jumps, status: I64, v: int, conflict: int) -> int:
    """Where the search goes on once v's subproblem has no solution."""
    if not jumps.enabled:
        return tree.parent[v]
    culprit = jump(jumps, v, conflict)
    status[BACKJUMPS] += culprit != tree.parent[v]
    return culprit


@inline
def _list(path: Path, listed: I32) -> bool:
    """Add the path to the list of solutions, and tell whether there is room for another."""
    n, first = len(path.state), path.status[LISTED]
    for v in range(n):
        listed[first + v] = path.state[v]
    path.status[LISTED] += n
    return first + 2 * n <= len(listed)
