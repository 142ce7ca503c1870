"""Clauses that one assignment makes redundant.

If all of a clause but one literal lies within another clause, then once that literal is false the first subsumes the
second. Dropping the second, as if it were satisfied, lets more components split and more of them match in the cache.
"""

import numpy as np

from aosolve.arrays import I32, I64, U8, group, owners
from aosolve.jit import kernel

MOST_PER_CLAUSE, VISITS_PER_CLAUSE = 16, 1500  # on average
MOST_VISITS = 10_000_000


def triggers(start: I64, literals: I32, variables: int) -> tuple[I32, I32]:
    """Pairs of a literal, and a clause that is redundant while that literal is true."""
    clauses = len(start) - 1
    member_start, places = group(literals, 2 * variables)
    found = np.empty(2 * MOST_PER_CLAUSE * min(clauses, 100_000), np.int32)
    visits = min(VISITS_PER_CLAUSE * clauses, MOST_VISITS)
    used = _find(start, literals, member_start, owners(start)[places], np.zeros(2 * variables, np.uint8), found, visits)
    return found[:used:2], found[1:used:2]


@kernel
def _find(start: I64, literals: I32, member_start: I64, member: I32, mark: U8, found: I32, visits: int) -> int:
    """A clause may drop only longer ones, or later ones as long, so no two can drop each other."""
    used = 0
    for c in range(len(start) - 1):
        own = literals[start[c] : start[c + 1]]
        rarest, second, whole = own[0], own[1], 0
        for literal in own:
            mark[literal] = 1
            whole ^= literal
            occurrences = member_start[literal + 1] - member_start[literal]
            if literal != rarest and occurrences < member_start[rarest + 1] - member_start[rarest]:
                rarest, second = literal, rarest
            elif literal != rarest and occurrences < member_start[second + 1] - member_start[second]:
                second = literal
        for through in (rarest, second):  # the other clause holds at least one of any two
            for d in member[member_start[through] : member_start[through + 1]]:
                other = literals[start[d] : start[d + 1]]
                visits -= 1
                if len(other) + (d > c) > len(own):
                    shared, missing = 0, whole
                    for literal in other:
                        shared += mark[literal]
                        missing ^= literal * mark[literal]
                    visits -= len(other)
                    if shared == len(own) - 1 and (through == rarest or missing == rarest):
                        found[used], found[used + 1] = missing ^ 1, d
                        used += 2
                if visits < 0 or used == len(found):
                    return used
        for literal in own:
            mark[literal] = 0
    return used
