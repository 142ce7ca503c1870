"""One rival on the input in the current folder: `rivals.py NAME SECONDS`. It runs in the rivals' own environment.

The last line printed is the answer: a log10, a list of marginals, or an assignment. Each imports only what it needs.
"""

import json
import math
import os
import pickle
import sys
import time
from decimal import Decimal


def prepared(name):
    with open(f"{name}.pickle", "rb") as file:
        return pickle.load(file)


def log10(number):
    """Of an integer or a fraction of any size, a float, or a decimal string."""
    top, bottom = (Decimal(number) if isinstance(number, str) else number).as_integer_ratio()
    return math.log10(top) - math.log10(bottom) if top else -math.inf


def cotengra(seconds):
    """The best of the given min-fill orders and of random-greedy, improved only while the contraction looks costly."""
    import cotengra as ctg

    stop = time.perf_counter() + 0.4 * seconds
    sizes, scopes, arrays, orders = prepared("tables")
    symbol = [ctg.get_symbol(v) for v in range(len(sizes))]
    shape = [[symbol[v] for v in scope] for scope in scopes], [], dict(zip(symbol, sizes))

    def price(tree):
        return tree.combo_cost(factor=16)

    def candidate(order, repeats):
        edges = [symbol[v] for v in order]
        by_order = ctg.ContractionTree.from_path(*shape, edge_path=edges, optimize="greedy", autocomplete=True)
        by_greed = ctg.RandomGreedyOptimizer(max_repeats=repeats, seed=0, parallel=False).search(*shape)
        return min(by_order, by_greed, key=price)

    best = candidate(orders[0], 4)
    if price(best) > 1e9:
        best = min(best, candidate(orders[1], 96), key=price)
    if price(best) > 1e9:
        best = best.subtree_reconfigure(subtree_size=8, maxiter=300, minimize="combo-16")
    for seed in range(1000):
        if price(best) <= 2e10 or time.perf_counter() > stop:
            break
        annealed = best.simulated_anneal(tsteps=8, numiter=8, tstart=1, minimize="combo-16", seed=seed)
        best = min(best, annealed.subtree_reconfigure(maxiter=200, minimize="combo-16"), key=price)
    if best.max_size() > 1 << 27:
        best = best.slice(target_size=1 << 27)
    value, power = best.contract(arrays, strip_exponent=True, check_zero=True)
    return log10(float(value)) + float(power)


def ganak(seconds):
    import pyganak

    variables, clauses, weights, shown = prepared("formula")
    counter = pyganak.WeightedCounter(prec=64) if weights else pyganak.Counter()
    counter.new_vars(variables)
    counter.add_clauses(clauses)
    if shown is not None:
        counter.set_sampling_set(shown)
        shown = set(shown)
    for literal in weights:
        if shown is None or abs(literal) in shown:
            counter.set_lit_weight(literal, weights[literal])
    return log10(counter.count())


def d4(seconds):
    import py_d4

    variables, clauses, weights, _ = prepared("formula")
    solver = py_d4.Solver(clauses, variables)
    if weights:
        literals = (literal for literal in range(-variables, variables + 1) if literal)
        solver.setWeights({k: f"{Decimal(repr(weights.get(k, 1))):f}" for k in literals}, py_d4.WeightType.FLOAT)
    return log10(solver.count().getResult())


def tididi(seconds):
    import tididi_cnf

    return log10(tididi_cnf.count_file("formula.cnf", time_limit_ms=round(1000 * seconds)).count)


def toulbar2_sum(seconds):
    import pytoulbar2

    network = pytoulbar2.CFN()
    for name, value in {"resolution": 11, "DEE": 0, "hbfs": 0, "hbfsGlobalLimit": 0}.items():
        setattr(network.Option, name, value)
    network.Read("model.uai")
    pytoulbar2.pytb2.check()  # before isZ is set, or it turns the stronger propagation off
    network.Option.isZ = True
    network.CFN.wcsp.sortConstraints()
    network.CFN.solve()
    return (network.Option.logZ + network.Option.markov_log) / math.log(10)


def toulbar2_best(vac=0, eliminated_degree=None):
    def solve(seconds):
        import pytoulbar2

        network = pytoulbar2.CFN(vac=vac)
        network.Option.resolution = 7
        if eliminated_degree:
            network.Option.setVarOrder("-3")  # min-fill
            network.Option.btdMode, network.Option.elimDegree_preprocessing = 1, eliminated_degree
        network.Read("model.uai")
        return network.Solve()[0]

    return solve


def pyagrum(seconds):
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    sizes, cpts, observed, wanted = prepared("belief")
    network = pyagrum.BayesNet()
    for v, size in enumerate(sizes):
        network.add(pyagrum.RangeVariable(str(v), "", 0, size - 1))
    for scope, entries in cpts:
        for parent in scope[-2::-1]:  # its first parent changes fastest
            network.addArc(parent, scope[-1])
        network.cpt(scope[-1]).fillWith(entries)
    inference = pyagrum.LazyPropagation(network)
    inference.setEvidence(observed)
    inference.makeInference()
    return [share for v in range(wanted) for share in inference.posterior(v).tolist()]


RIVALS = {
    "cotengra": cotengra,
    "ganak": ganak,
    "d4": d4,
    "tididi": tididi,
    "toulbar2-sum": toulbar2_sum,
    "toulbar2": toulbar2_best(),
    "toulbar2-vac": toulbar2_best(vac=1),
    "toulbar2-btd": toulbar2_best(eliminated_degree=8),
    "toulbar2-ve": toulbar2_best(eliminated_degree=-8),
    "pyagrum": pyagrum,
}

if __name__ == "__main__":
    print(f"\n{json.dumps(RIVALS[sys.argv[1]](float(sys.argv[2])))}", flush=True)
    os._exit(0)  # a rival is not charged for freeing its memory
