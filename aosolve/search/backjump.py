"""Graph-based backjumping (paper, section 6.3).

A conflict set is one word: bit k stands for the ancestor k + 1 levels up the AND/OR pseudo tree. The sign bit is always
set and stands for all the higher ones, so a jump may fall short but never goes too far.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, I64, owners
from aosolve.jit import inline
from aosolve.search.look_ahead import LookAhead
from aosolve.search.space import ROOT, Space
from aosolve.search.tries import Tries

EVERY_ANCESTOR, FAR_ANCESTORS = -1, -1 << 63


class Jumps(NamedTuple):
    enabled: bool
    above: I32  # the parent in the AND/OR pseudo tree, whichever space is searched
    neighbours: I64  # the ancestors that the look-ahead consults when it rejects a state of each variable
    conflict: I64  # on the path: those, and the ones that the dead ends below have blamed

    @staticmethod
    def of(space: Space, tries: Tries, look_ahead: LookAhead, enabled: bool) -> "Jumps":
        neighbours = np.full(len(space.tree.size), EVERY_ANCESTOR)
        if enabled and look_ahead in ("c", "fc", "rfc"):  # propagation may consult the whole context
            neighbours = _neighbours(tries, space.buckets.depth, look_ahead)
        return Jumps(enabled, space.buckets.parent, neighbours, neighbours.copy())


def _neighbours(tries: Tries, depth: I32, look_ahead: LookAhead) -> I64:
    """The other variables of the constraints that end at v, or at a later variable that v's look-ahead reaches."""
    last = tries.start[1:] - 1
    target = tries.var[last][owners(tries.start)]
    rise = depth[target] - depth[tries.var]
    own = np.full(len(depth), FAR_ANCESTORS)
    np.bitwise_or.at(own, target[rise > 0], 1 << np.minimum(rise[rise > 0] - 1, 63).astype(np.int64))
    consulted = {"c": last[:0], "fc": last - 1}.get(look_ahead, np.arange(len(rise)))
    neighbours = own.copy()
    np.bitwise_or.at(neighbours, tries.var[consulted], own[target[consulted]] >> np.minimum(rise[consulted], 63))
    return neighbours


@inline
def jump(jumps: Jumps, v: int, conflict: int) -> int:
    """The deepest variable to blame for v's dead end. It takes over the rest of the conflict set."""
    while True:
        v, blamed, conflict = jumps.above[v], conflict & 1, conflict >> 1
        if blamed or v == ROOT:
            jumps.conflict[v] |= conflict
            return v
