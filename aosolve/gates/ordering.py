"""The inputs in order along the circuit's longest axis. That interleaves the bits of words that it adds or compares."""

import math

import numpy as np

from aosolve.arrays import F64, I32
from aosolve.core import costs
from aosolve.core.problem import Scopes
from aosolve.core.steps import Progress, Steps
from aosolve.plan.pseudo_tree import connected

MOST_STEPS, MOST_ENTRIES = 240, 8_000_000  # of the Lanczos basis


def positions(variables: int, wires: I32) -> Steps[F64]:
    """`wires` has a row for each pair of neighbours, of which the first has a weight of 1 to share among its wires.

    Connected parts lie one after another. The largest is laid along its Fiedler vector, and the others as numbered.
    """
    part = connected(Scopes(2 * np.arange(len(wires) + 1), wires.ravel()), variables)
    is_inside = part == np.bincount(part).argmax()
    along, wires = np.arange(variables, dtype=float), wires[is_inside[wires[:, 0]]]
    if np.count_nonzero(is_inside) > 2:
        along[is_inside] = yield from _fiedler((is_inside.cumsum() - 1)[wires])
    return np.lexsort((along, part)).argsort().astype(float)


def _fiedler(wires: np.ndarray) -> Steps[F64]:
    """Of the normalised Laplacian, by Lanczos's method, and rising with the variables' numbers."""
    tail, head = wires.T.ravel(), wires.T[::-1].ravel()
    weight = np.tile(1 / np.bincount(wires[:, 0])[wires[:, 0]], 2)
    root = np.sqrt(np.bincount(tail, weight))
    weight, n, trivial = weight / (root[tail] * root[head]), len(root), root / np.linalg.norm(root)
    steps = max(min(n - 1, 3 * math.isqrt(n), MOST_STEPS, MOST_ENTRIES // n), 1)
    basis, matrix = np.zeros((steps, n), np.float32), np.zeros((steps + 1, steps + 1))
    vector, previous = root * np.arange(n), np.zeros(n)
    for k in range(steps):
        vector -= (vector @ trivial) * trivial
        if (length := math.sqrt(vector @ vector)) < 1e-9:
            steps = k
            break
        basis[k] = current = vector / length
        vector = np.bincount(tail, weight * current[head])
        matrix[k, k - 1], matrix[k, k] = length, vector @ current
        vector -= matrix[k, k] * current + length * previous
        previous = current
        yield Progress(costs.Diagrams.ORDER_STEP + costs.Diagrams.ORDER_WIRE * len(wires))
    mixture = np.linalg.eigh(matrix[:steps, :steps])[1][:, -1]
    yield Progress(costs.Diagrams.ORDER_STEP * steps)
    return np.copysign(1, mixture[0]) * (mixture.astype(np.float32) @ basis[:steps]) / root
