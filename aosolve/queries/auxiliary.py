"""The auxiliary network, which hides constraints in CPTs (Mateescu and Dechter, Definition 4)."""

import numpy as np

from aosolve.errors import InputError
from aosolve.formats.tabulation import constraints_as_tables
from aosolve.model.network import Kind, Network
from aosolve.model.problem import Problem
from aosolve.model.tables import Tables
from aosolve.model.variables import Variables


def auxiliary_network(network: Network) -> tuple[Network, list[int]]:
    """A belief network with a child for each constraint, and those children. Observing them all at 1 gives the
    mixed network's distribution. The variables that link the parts of a wide constraint become uniform roots."""
    if network.kind is not Kind.BELIEF:
        raise InputError(f"the auxiliary network needs a belief network, and this is a {network.kind.value}")
    variables, problem = network.variables, constraints_as_tables(network.problem)
    tables, named, first_child = list(problem.tables.each(problem.sizes)), len(variables), len(problem.sizes)
    links = [([v], np.full(size, 1 / size)) for v, size in enumerate(problem.sizes.tolist()) if v >= named]
    children = [
        ([*scope, first_child + k], np.stack([1 - holds, holds], axis=-1))
        for k, (scope, holds) in enumerate(tables[named:])
    ]
    sizes = np.concatenate([problem.sizes, np.full(len(children), 2)], dtype=np.int32)

    mark = "_"
    while any(name.startswith(mark) for name in variables.index):
        mark += "_"
    names = [*variables.index, *(f"{mark}link{k}" for k in range(len(links)))]
    names += [f"{mark}holds{k}" for k in range(len(children))]
    states = [variables.states(v) if v < named else list(map(str, range(sizes[v]))) for v in range(len(sizes))]
    larger = Problem(sizes, Tables.of([*tables[:named], *links, *children]))
    return Network(Variables(sizes, names, states), larger, Kind.BELIEF), list(range(first_child, len(sizes)))
