"""What to build: a row of conjunctions of two signals, in which variables may be quantified away.

The signals are the constant 0, the variables, and then the steps. A literal is 2 × signal + state, so 1 always holds.
"""

from typing import NamedTuple

import numpy as np

from aosolve.arrays import I32, I64, group, lengths, owners

NEVER = -1


class Program(NamedTuple):
    left: I32  # literals, by step. The last step is the result
    right: I32
    quantified_at: I32  # by variable: the step after which it is no longer told apart, or NEVER
    quantified_start: I64  # the same, by step
    quantified: I32
    last_use: I32  # by signal

    @staticmethod
    def of(function_start: I64, clause_start: I64, literals: np.ndarray, quantified_at: np.ndarray) -> "Program":
        """From functions that are each a conjunction of one clause or more, on the variables and earlier functions.

        Here function f is the signal len(quantified_at) + f, and a variable is quantified at a clause.
        """
        variables, clauses = len(quantified_at), np.arange(len(clause_start) - 1)
        conjoined = clause_start[1:] + clauses  # a clause's step follows those of its literals, which make its negation
        signal = np.append(np.arange(variables), variables + conjoined[function_start[1:] - 1])
        steps = np.arange(len(literals) + len(clauses))
        left, right = np.empty((2, len(steps)), np.int32)
        left[:] = 2 * (variables + steps) - 1
        left[clause_start[:-1] + clauses] = 1
        right[np.arange(len(literals)) + owners(clause_start)] = 2 * signal[literals >> 1] + (~literals & 1)
        right[conjoined] = np.where(lengths(clause_start) > 0, left[conjoined] ^ 1, 0)
        left[conjoined[1:]] = 2 * (variables + conjoined[:-1]) + 1
        left[conjoined[function_start[:-1]]] = 1
        last_use = np.full(variables + len(steps), len(steps), np.int32)
        last_use[np.stack([left, right], 1).ravel() >> 1] = steps.repeat(2)
        at = np.where(quantified_at == NEVER, NEVER, conjoined[quantified_at]).astype(np.int32)
        start, quantified = group(at + 1, len(steps) + 1)
        return Program(left, right, at, start[1:], quantified.astype(np.int32), last_use)

    @staticmethod
    def in_pairs(clause_start: I64, literals: np.ndarray, is_hidden: np.ndarray) -> "Program":
        """Runs of clauses, conjoined in pairs. A hidden variable is quantified once a run has all its clauses."""
        variables, clauses = len(is_hidden), len(clause_start) - 1
        first, last = np.full(variables, clauses - 1), np.zeros(variables, np.int64)
        np.minimum.at(first, literals >> 1, owners(clause_start))
        np.maximum.at(last, literals >> 1, owners(clause_start))
        runs, joined = np.arange(clauses), np.empty(0, np.int64)  # the functions of a round; and two for each pair
        quantified_at = np.where(is_hidden & (first == last), first, NEVER)
        while pairs := len(runs) // 2:
            is_due = is_hidden & (first != last) & (first >> 1 == last >> 1)
            quantified_at[is_due] = clauses + len(joined) + last[is_due]
            made, joined = clauses + len(joined) // 2 + np.arange(pairs), np.append(joined, runs[: 2 * pairs])
            runs, first, last = np.append(made, runs[2 * pairs :]), first >> 1, last >> 1
        function_start = np.append(np.arange(clauses), clauses + np.arange(0, len(joined) + 1, 2))
        clause_start = np.append(clause_start, len(literals) + 1 + np.arange(len(joined)))
        literals = np.append(literals, 2 * (variables + joined) + 1)
        return Program.of(function_start, clause_start, literals, quantified_at)
