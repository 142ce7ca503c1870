"""A netlist as one diagram's program: the relation that its constraints leave on the variables that are told apart.

A gate is replaced by its function, unless its own state matters. Then it is kept as a variable, equal to that function.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, flatten, lengths, owners, select, starts
from aosolve.bdd.program import NEVER, Program
from aosolve.gates.netlist import CONSTRAINT, DEFINING, Netlist


class Relation(NamedTuple):
    netlist: Netlist
    is_replaced: np.ndarray  # by variable
    is_needed: np.ndarray  # a constraint or a kept gate depends on it
    kept: I32
    program: Program
    wires: I32  # between the needed variables: see `ordering.positions`

    @staticmethod
    def of(netlist: Netlist) -> "Relation":
        formula, own, is_gate = netlist.formula, netlist.own, netlist.is_gate()
        n, is_shown = formula.variables, formula.shown != 0
        is_weighted = np.any([side[::2] != side[1::2] for side in formula.weights], axis=0)
        is_kept = is_gate & is_shown & (is_weighted | (netlist.forwards(~is_shown & ~is_gate) > 0))
        kept, units = np.flatnonzero(is_kept).astype(np.int32), formula.units

        # The conditions are the units, each variable's constraints, and the kept gates, in this order.
        by_owner = (own >> 1).argsort(kind="stable")
        constraints = by_owner[netlist.role[by_owner] == CONSTRAINT]
        start, places = select(formula.start, constraints)
        constrained, owner = formula.literals[places], own[constraints] >> 1
        _, of_constraint, sizes = np.unique(owner, return_inverse=True, return_counts=True)
        conditions, last = len(units) + len(sizes) + len(kept), np.full(n, NEVER)
        last[units >> 1] = np.arange(len(units))
        np.maximum.at(last, constrained >> 1, len(units) + of_constraint[owners(start)])
        last[kept] = np.arange(conditions - len(kept), conditions)
        last = netlist.backwards(last).astype(np.int64)
        is_needed = last != NEVER

        defining = by_owner[(netlist.role[by_owner] == DEFINING) & is_needed[own[by_owner] >> 1]]
        gates, first, gate_sizes = np.unique(own[defining] >> 1, return_index=True, return_counts=True)
        literal = np.append([1, 0], np.arange(2, 2 * n))  # each one's in the program, where it is 1 that always holds
        literal[own[defining[first]] ^ 1] = 2 * (n + np.arange(len(gates))) + 1
        literal[own[defining[first]]] = 2 * (n + np.arange(len(gates)))
        gate_start, places = select(formula.start, defining)
        operands = formula.literals[places]
        operands = operands[operands != own[defining][owners(gate_start)]]
        equal = np.stack([2 * kept, literal[2 * kept + 1], 2 * kept + 1, literal[2 * kept]], 1)
        parts = [  # clauses a function, literals a clause, and literals
            (gate_sizes, lengths(gate_start) - 1, literal[operands]),
            (np.ones(len(units)), np.ones(len(units)), literal[units]),
            (sizes, lengths(start), literal[constrained]),
            (np.full(len(kept), 2), np.full(2 * len(kept), 2), equal.ravel()),
            ([conditions], np.ones(conditions), 2 * (n + len(gates) + np.arange(conditions)) + 1),
        ]
        functions, clauses, literals = (flatten(column, np.int64) for column in zip(*parts))
        quantified = np.where(is_needed & ~is_shown & ~is_gate, len(clauses) - conditions + last, NEVER)
        program = Program.of(starts(functions), starts(clauses), literals, quantified)

        tails = np.append(operands, constrained) >> 1
        heads = np.append((own[defining] >> 1).repeat(lengths(gate_start) - 1), owner[owners(start)])
        wires = np.stack(np.divmod(np.unique((tails.astype(np.int64) * n + heads)[tails != heads]), n), 1)
        return Relation(netlist, is_gate & ~is_kept, is_needed, kept, program, wires.astype(np.int32))

    def variables(self) -> I32:
        """Those of the diagrams."""
        return np.flatnonzero(self.is_needed & ~self.is_replaced)[1:].astype(np.int32)

    def order(self, position: F64) -> I32:
        """The inputs by position, and each kept gate just after the last input that it depends on."""
        variables, is_gate = self.variables(), self.netlist.is_gate()
        return variables[self.netlist.forwards(np.where(is_gate, -np.inf, position))[variables].argsort(kind="stable")]
