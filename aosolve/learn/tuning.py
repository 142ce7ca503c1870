"""The counter's constants. No choice of them changes an answer, and the tests draw them at random."""

from typing import NamedTuple


class Tuning(NamedTuple):
    widest: int = 13  # variables in a bucket of a small component; at 0 none is eliminated
    entries: int = 1000  # in all its buckets, for each of its variables
    growth: int = 31  # in clauses, when one of its hidden variables is resolved away
    looked_ahead: int = 128  # the variables of the largest component whose branches are tried before one is taken
    handover_steps: int = 8_000_000  # spent on a component before it is offered to elimination
    slice_steps: int = 500_000
    before_sharing: float = 0.05  # the seconds that the search runs on one thread
    least_part: int = 40  # the variables of a disjoint part that is shared by itself
    shortest_round: float = 0.003  # once it is shared
    longest_round: float = 0.04
    shortest_job: float = 0.1  # on a cluster
    longest_job: float = 5.0
    nogoods: int = 500  # how many are learnt before the first reduction
    heat: float = 0.2  # no components are sought while more than this share of recent branches end in conflict
    tall: int = 16  # the decomposition is halved while it is more than this many times 2**width high
    rare: float = 0.03  # conflicts a decision, below which the search looks ahead, and soon ignores them
    guidance: float = 100.0  # the weight of the decomposition in a variable's score; an occurrence weighs 1
    activity: float = 10.0  # the weight of one part in a conflict
    decision_decay: float = 1.001  # activities shrink by these factors at each decision and each conflict
    conflict_decay: float = 1.01
    cache_bytes: int = 1 << 35  # beside the memory limit: the most that 32-bit places can address
    gates: int = (1 << 31) - 1  # likewise, in the circuit
