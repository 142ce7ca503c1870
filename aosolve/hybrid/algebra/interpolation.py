"""A costly smooth function of one variable at very many points, from its values at far fewer."""

from collections.abc import Callable

import numpy as np

from aosolve.arrays import F64
from aosolve.hybrid.algebra.logarithms import Logged

DEGREE = 16
RUN = 256  # neighbouring points that share one polynomial
WORTHWHILE = 8 * RUN
TOLERANCE = 1e-11

# The nodes include both ends: a run that reaches far into a flat tail has all its features at one of them.
_NODES = np.cos(np.linspace(0, np.pi, DEGREE))
_TO_COEFFICIENTS = np.linalg.inv(np.cos(np.outer(np.arange(DEGREE), np.arccos(_NODES))))


def interpolate(function: Callable[[F64], Logged], x: F64) -> Logged:
    """Each run of the sorted points takes a Chebyshev series of the logarithm, if that has plainly converged.

    The runs are narrow wherever the points crowd, which is at the features of the integral that asks for them.
    """
    x, repeats = np.unique(x, return_inverse=True)
    runs = x[: len(x) // RUN * RUN].reshape(-1, RUN)
    middle, half = (runs[:, -1:] + runs[:, :1]) / 2, (runs[:, -1:] - runs[:, :1]) / 2
    nodes = runs[:, :1] * (1 - _NODES) / 2 + runs[:, -1:] * (1 + _NODES) / 2
    logs, signs, errors = (part.reshape(-1, DEGREE) for part in function(nodes.ravel()))
    series = logs @ _TO_COEFFICIENTS
    rest = np.abs(series[:, -4:]).sum(axis=1)
    smooth = (rest < TOLERANCE * (1 + np.abs(logs).min(axis=1) / 100)) & (signs == 1).all(axis=1)
    found, known = Logged(np.empty(len(x)), np.ones(len(x)), np.empty(len(x))), np.zeros(len(x), bool)
    places = np.arange(runs.size).reshape(runs.shape)[smooth]
    within = ((runs - middle) / half)[smooth]
    found.log[places] = np.polynomial.chebyshev.chebval(within, series[smooth].T[..., None], tensor=False)
    found.error[places], known[places] = (rest + 3 * errors.max(axis=1))[smooth, None], True
    for column, values in zip(found, function(x[~known])):
        column[~known] = values
    return Logged(*(column[repeats] for column in found))
