"""What is made of the branches of a stretch, whose root is a table on its border: a message, or the rest of a row."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, I64
from aosolve.core import costs
from aosolve.core.steps import Progress, Steps
from aosolve.eliminate.layout import Layout
from aosolve.eliminate.machine import Machine
from aosolve.eliminate.trace import Trace
from aosolve.jit import kernel
from aosolve.numbers import wide


class Message(NamedTuple):
    """Entry i is mantissas[i] × 2**exponents[i], as in `numbers.wide`."""

    scope: I32
    mantissas: F64
    exponents: I64


class Border:
    """The root has the border's open variables, so a branch gives one slice of a table that has the others first."""

    def __init__(self, layout: Layout, border: I32) -> None:
        self.rank, self.sizes = layout.tree.rank, layout.tree.sizes[layout.tree.rank]
        is_fixed = np.isin(border, layout.outer) | (self.sizes[border] == 1)
        self.fixed, self.open = border[is_fixed], border[~is_fixed][self.rank[border[~is_fixed]].argsort()]

    def evaluate(self, machine: Machine) -> Steps[bool]:
        """The root stays in the machine until it is gathered, since a batch has one branch."""
        return machine.run_forward()

    def merge(self, value: bool, other: bool) -> bool:
        raise AssertionError("a stretch has one algebra")

    def gather(self, machine: Machine, value: bool) -> Steps[None]:
        raise NotImplementedError

    def place(self, variables: I32, states: I32) -> I64:
        """In a table on these variables, of each row of their states."""
        sizes = self.sizes[variables].astype(np.int64)
        return states @ (sizes[::-1].cumprod()[::-1] // sizes)


class Sending(Border):
    def __init__(self, layout: Layout, border: I32, maximises: bool) -> None:
        super().__init__(layout, border)
        entries, self.maximises = int(self.sizes[border].prod(dtype=np.int64)), maximises
        self.scope = np.append(self.fixed, self.open)
        self.mantissas, self.exponents = np.zeros(entries), np.zeros(entries, np.int64)

    def gather(self, machine: Machine, value: bool) -> Steps[None]:
        if value:
            root, exponents, shift = machine.root(), *machine.root_exponents()
            first = len(root) * int(self.place(self.fixed, machine.ports.fixed[self.rank[self.fixed]]))
            mantissas = self.mantissas[first : first + len(root)]
            if len(machine.means.moduli):
                mantissas[:] = (mantissas + root) % machine.means.moduli[0]
            else:
                _take_in(mantissas, self.exponents[first:], root, exponents, shift, self.maximises)
            yield Progress(costs.Prediction.MESSAGE_ENTRY * len(root))


@kernel
def _take_in(mantissas: F64, exponents: I64, root: F64, root_exponents: I64, shift: int, maximises: bool) -> None:
    for k in range(len(root)):
        own = root_exponents[k] if len(root_exponents) else 0
        term, exponent = wide.widen(root[k], shift + own)
        if not maximises:
            mantissas[k], exponents[k] = wide.add(mantissas[k], exponents[k], term, exponent)
        elif wide.less(mantissas[k], exponents[k], term, exponent):
            mantissas[k], exponents[k] = term, exponent


class Extending(Border):
    """Rows that have the border's states get the others: the best ones, or else random ones."""

    def __init__(self, layout: Layout, border: I32, rows: I32, random: "np.random.Generator | None") -> None:
        super().__init__(layout, border)
        self.rows, self.random = rows, random
        self.places, self.slices = (self.place(part, rows[:, part]) for part in (self.open, self.fixed))
        self.mantissas, self.exponents = np.zeros(len(rows)), np.zeros(len(rows), np.int64)  # of the branches so far

    def gather(self, machine: Machine, value: bool) -> Steps[None]:
        """A sample moves to the new branch with that branch's share of its total as its chance."""
        fixed = machine.ports.fixed[self.rank]
        here = np.flatnonzero((self.slices == self.place(self.fixed, fixed[self.fixed])) & value)
        exponents, shift = machine.root_exponents()
        terms = machine.root()[self.places[here]]
        exponents = shift + (exponents[self.places[here]] if len(exponents) else np.zeros(len(here), np.int64))
        chances = np.empty(0) if self.random is None else self.random.random(len(here))
        moved = here[: _move(self.mantissas, self.exponents, here, terms, exponents, chances)]
        yield Progress(costs.Elimination.SAMPLED_STATE * (len(self.rows) + len(moved) * len(fixed)))
        if len(moved):
            seed = None if self.random is None else int(self.random.integers(1 << 62))
            machine.use_trace(Trace.room(len(fixed), len(moved), seed))
            states = machine.ports.trace.states.reshape(len(fixed), len(moved))
            states[self.rank[self.open]] = self.rows[moved][:, self.open].T
            yield from machine.backward()
            self.rows[moved] = states[self.rank].T + fixed


@kernel
def _move(mantissas: F64, exponents: I64, rows: I64, terms: F64, term_exponents: I64, chances: F64) -> int:
    """Leave at the front of `rows` those that move to the branch, and return their number."""
    moved = 0
    for k in range(len(rows)):
        row = rows[k]
        term, exponent = wide.widen(terms[k], term_exponents[k])
        if len(chances):
            mantissas[row], exponents[row] = wide.add(mantissas[row], exponents[row], term, exponent)
            moves = wide.less(chances[k] * mantissas[row], exponents[row], term, exponent)
        else:
            moves = wide.less(mantissas[row], exponents[row], term, exponent)
            if moves:
                mantissas[row], exponents[row] = term, exponent
        rows[moved] = row
        moved += moves
    return moved
