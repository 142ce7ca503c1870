"""dm-separation: independence that can be read off the mixed graph (Mateescu and Dechter, section 3.5)."""

from collections import deque
from collections.abc import Collection

from aosolve.model.network import Network


def connecting_path(network: Network, x: Collection[int], y: Collection[int], z: Collection[int]) -> list[int] | None:
    """A shortest path from X to Y that avoids Z in the ancestral mixed graph, or None if Z separates them.

    A constraint is an observed child of its variables, so their ancestors are moralised with those of X, Y and Z.
    """
    scopes = network.problem.scopes().listed()
    cpts, others = scopes[: network.cpts], scopes[network.cpts :]
    ancestors = {*x, *y, *z}.union(*others)
    waiting = list(ancestors)
    while waiting:
        if (v := waiting.pop()) < len(cpts):
            waiting += (new := set(cpts[v]) - ancestors)
            ancestors |= new
    cliques = [cpt for child, cpt in enumerate(cpts) if child in ancestors] + others
    cliques_of: dict[int, list[list[int]]] = {}
    for clique in cliques:
        for v in clique:
            cliques_of.setdefault(v, []).append(clique)

    previous: dict[int, int | None] = dict.fromkeys([*x, *z])
    queue, targets = deque(x), set(y)
    while queue:
        if (v := queue.popleft()) in targets:
            path = [v]
            while (before := previous[path[-1]]) is not None:
                path.append(before)
            return [u for u in reversed(path) if u < len(network.variables)]
        for clique in cliques_of.get(v, ()):
            queue += (reached := [u for u in clique if u not in previous])
            previous |= dict.fromkeys(reached, v)
            clique.clear()  # each is crossed once
    return None
