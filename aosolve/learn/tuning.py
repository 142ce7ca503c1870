"""The counter's constants. No choice of them changes an answer, and the tests draw them at random."""

from typing import NamedTuple


class Tuning(NamedTuple):
    tiny: int = 12  # components of up to this many variables, at most 16, get a truth table
    handover_steps: int = 8_000_000  # spent on a component before it is offered to elimination
    slice_steps: int = 1_000_000
    nogoods: int = 500  # how many are learnt before the first reduction
    heat: float = 0.2  # no components are sought while more than this share of recent branches end in conflict
    tall: int = 16  # the decomposition is halved while it is more than this many times 2**width high
    guidance: float = 100.0  # the weight of the decomposition in a variable's score; an occurrence weighs 1
    activity: float = 10.0  # the weight of one part in a conflict
    decision_decay: float = 1.001  # activities shrink by these factors at each decision and each conflict
    conflict_decay: float = 1.01
    cache_bytes: int = 1 << 35  # beside the memory limit: the most that 32-bit places can address
    gates: int = (1 << 31) - 1  # likewise, in the circuit
