"""The gates in a formula: variables whose own clauses make them a function of variables numbered before them."""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import F64, I32, I64, U8, group, lengths, owners, select
from aosolve.jit import inline, kernel, routine
from aosolve.learn.formula import WeightedFormula

CONSTRAINT, DEFINING, IMPLIED = range(3)
MOST_OPERANDS = 6  # of a gate other than AND and OR, so that its truth table is one word
COLUMNS = np.array([sum(1 << row for row in range(64) if row >> k & 1) for k in range(6)], np.uint64).view(np.int64)


class Netlist(NamedTuple):
    """A clause belongs to its last variable. The defining clauses of a gate all have the same literal of it, and that
    literal is false just where they hold without it."""

    formula: WeightedFormula
    own: I32  # by clause: its last literal
    role: U8  # by clause
    gate: I32  # the wires, each from an operand to a gate, in the order of the gates
    operand: I32

    @staticmethod
    def of(formula: WeightedFormula) -> "Netlist":
        """Encoders number a gate after its operands, or else before them. The way with more gates is taken."""
        backwards = formula.renumbered(np.append(0, np.arange(formula.variables - 1, 0, -1)))
        return max(map(_as_numbered, (formula, backwards)), key=lambda found: np.count_nonzero(found.is_gate()))

    def is_gate(self) -> np.ndarray:
        return np.bincount(self.gate, minlength=self.formula.variables) > 0

    def forwards(self, values: np.ndarray) -> F64:
        """For each variable, the greatest of its value and those of the variables that it depends on."""
        _raise(raised := values.astype(float), self.operand, self.gate)
        return raised

    def backwards(self, values: np.ndarray) -> F64:
        """The same, of the variables that depend on it."""
        _raise(raised := values.astype(float), self.gate[::-1].copy(), self.operand[::-1].copy())
        return raised


def _as_numbered(formula: WeightedFormula) -> Netlist:
    own = np.maximum.reduceat(formula.literals, formula.start[:-1]) if len(formula.literals) else formula.literals
    by_length = lengths(formula.start).argsort(kind="stable")
    own_start, places = group(own[by_length] >> 1, formula.variables)
    clauses, role = by_length[places], np.zeros(len(own), np.uint8)
    marks = np.zeros(2 * formula.variables, np.int64)
    _find_gates(Scan(formula.start, formula.literals, own, role, marks, COLUMNS), own_start, clauses)
    start, places = select(formula.start, defining := clauses[role[clauses] == DEFINING])
    gate, operand = own[defining][owners(start)] >> 1, formula.literals[places] >> 1
    return Netlist(formula, own, role, gate[gate != operand], operand[gate != operand])


@kernel
def _raise(values: F64, source: I32, target: I32) -> None:
    for k in range(len(source)):
        values[target[k]] = max(values[target[k]], values[source[k]])


class Scan(NamedTuple):
    start: I64
    literals: I32
    own: I32
    role: U8
    marks: I64  # by literal; zero between uses
    columns: I64


@inline
def _literals(scan: Scan, c: int) -> I32:
    return scan.literals[scan.start[c] : scan.start[c + 1]]


@kernel
def _find_gates(scan: Scan, own_start: I64, clauses: I64) -> None:
    for v in range(len(own_start) - 1):
        own = clauses[own_start[v] : own_start[v + 1]]
        if not (_find_or(scan, own, 2 * v) or _find_or(scan, own, 2 * v + 1)):
            _find_table(scan, own)
        _clear(scan, own)


@inline
def _clear(scan: Scan, clauses: I64) -> None:
    for c in clauses:
        for literal in _literals(scan, c):
            scan.marks[literal] = scan.marks[literal ^ 1] = 0


@routine
def _find_or(scan: Scan, clauses: I64, own: int) -> bool:
    """A clause with this literal, whose other literals each rule it out by a binary clause. It takes the longest."""
    _clear(scan, clauses)
    for c in clauses:
        pair = _literals(scan, c)
        if len(pair) == 2 and scan.own[c] == own ^ 1:
            scan.marks[pair[0] ^ pair[1] ^ own] = c + 1
    for k in range(len(clauses) - 1, -1, -1):
        c, unmatched = clauses[k], 0
        for literal in _literals(scan, c):
            unmatched += scan.marks[literal] == 0
        if scan.own[c] == own and unmatched == 1:
            scan.role[c] = DEFINING
            for literal in _literals(scan, c):
                if literal != own:
                    scan.role[scan.marks[literal] - 1] = IMPLIED
            return True
    return False


@routine
def _find_table(scan: Scan, clauses: I64) -> None:
    """Among the shortest clauses, as far as they have few operands. Each literal is marked with its truth table."""
    _clear(scan, clauses)
    operands, taken = 0, 0
    for c in clauses:
        for literal in _literals(scan, c):
            if literal != scan.own[c] and not scan.marks[literal]:
                column = scan.columns[min(operands, MOST_OPERANDS - 1)]
                scan.marks[literal], scan.marks[literal ^ 1], operands = column, ~column, operands + 1
        if operands > MOST_OPERANDS:
            break
        scan.role[c], taken = DEFINING, taken + 1
    clauses = clauses[:taken]
    is_gate = taken <= 1 << MOST_OPERANDS and not _allowed(scan, clauses, 0) & _allowed(scan, clauses, 1)
    for k in range(taken - 1, -1, -1):  # drop those that only constrain the operands
        scan.role[clauses[k]] = CONSTRAINT
        if is_gate and _allowed(scan, clauses, 0) & _allowed(scan, clauses, 1):
            scan.role[clauses[k]] = DEFINING
    if not is_gate:
        return
    table = _allowed(scan, clauses, 1)
    for c in clauses:
        if table == -1:  # it is always true, and no clause says when it is false
            scan.role[c] = CONSTRAINT
        elif scan.own[c] & 1 or scan.role[c] == CONSTRAINT:
            holds = _table(scan, c) | (table if scan.own[c] & 1 else ~table)
            scan.role[c] = IMPLIED if holds == -1 else CONSTRAINT


@inline
def _table(scan: Scan, c: int) -> int:
    """Where the clause holds without its own literal."""
    table = 0
    for literal in _literals(scan, c):
        table |= scan.marks[literal]
    return table


@routine
def _allowed(scan: Scan, clauses: I64, state: int) -> int:
    """Where the defining clauses let their variable have this state."""
    table = -1
    for c in clauses:
        if scan.role[c] == DEFINING and scan.own[c] & 1 != state:
            table &= _table(scan, c)
    return table
