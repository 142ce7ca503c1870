"""Formulas that encode circuits."""

import itertools
import random

from formulas import Cnf


def conjunction(gate, operands):
    return [[gate, *(-k for k in operands)], *([-gate, k] for k in operands)]


def table(gate, operands, function):
    rows = itertools.product([False, True], repeat=len(operands))
    return [[*(-k if s else k for k, s in zip(operands, row)), gate if function(*row) else -gate] for row in rows]


def random_circuit(seed, most_gates=10):
    """Some of its gates lack a clause or have one too many, and any may be weighted, hidden or constrained."""
    rng = random.Random(seed)
    inputs, clauses = rng.randint(1, 6), []
    n = inputs + rng.randint(1, most_gates)

    def literals(last, most):
        return [rng.choice([v, -v]) for v in rng.sample(range(1, last + 1), min(last, rng.randint(1, most)))]

    for v in range(inputs + 1, n + 1):
        gate, bias = rng.choice([v, -v]), rng.choice([0, 0.5, 0.5, 0.5])
        own = conjunction(gate, literals(v - 1, 8))
        if rng.random() < 0.5:
            own = table(gate, literals(v - 1, 3), lambda *_, bias=bias: rng.random() < bias)
        rng.shuffle(own)
        clauses += own[rng.random() < 0.15 :] + [[gate, *literals(v - 1, 3)]] * (rng.random() < 0.2)
    clauses += [literals(n, 4) for _ in range(rng.randint(0, 2))]
    names = rng.choice([range(1, n + 1), range(n, 0, -1), rng.sample(range(1, n + 1), n)])
    clauses = [[names[abs(k) - 1] * (1 if k > 0 else -1) for k in clause] for clause in clauses]
    shown = sorted(rng.sample(range(1, n + 1), rng.randint(0, n))) if rng.random() < 0.5 else None
    spread, share, weights = rng.choice([0, 200]), rng.choice([0, 0.3, 1]), {}
    for v in range(1, n + 1) if shown is None else shown:
        if rng.random() < share:
            pair = [(0.01 + rng.random()) * 10 ** rng.uniform(-spread, spread) for _ in range(2)]
            weights[v], weights[-v] = pair[0], rng.choice(pair)
    return Cnf(n, clauses, weights, shown)
