"""Reversal gives the conditionals that can be derived on paper, and keeps the joint law of random networks."""

import random
import tomllib
from math import exp, log, pi, sqrt

import numpy as np
import pytest

from aosolve import AosolveError, hybrid

from hybrid_networks import coin, evaluate, forward_sample, model, phi, random_event, random_network, reversed_file

NORMAL, UNIFORM = "normal(0, 1)", "uniform(0, 1)"


def pdf(x, mean=0.0, sd=1.0):
    return exp(-(((x - mean) / sd) ** 2) / 2) / (sd * sqrt(2 * pi))


def switch(yes, no):
    return {"cases": [{"when": "A == 'yes'", **yes}, no]}


def conditional(network, target, ask, at, parents):
    """One number from the target's table alone, as written, with its parents held at values."""
    document = tomllib.loads(network.text())
    tables = {target: document["nodes"][target]}
    for name in network.parents(target):
        states = document["nodes"][name].get("states")
        held = {"states": states, "probs": [int(state == parents[name]) for state in states or ()]}
        tables[name] = held if states else {"equals": parents[name]}
    law = hybrid.build(tables, defs=document.get("defs", {})).posterior()
    if ask in ("mean", "variance"):
        return law.moments(target)[ask == "variance"].value
    return law.probabilities(target)[at].value if ask == "state" else getattr(law, ask)(target, at).value


# The model, the arcs, each changed node's kind and parents, and checks: (target, ask, at, parents, value).
CASES = {
    "discrete to discrete": (
        {"U": UNIFORM, "A": coin("U"), "B": coin("ite(A == 'yes', 0.9, U/2)")},
        "A:B",
        {"A": ("discrete", "B U"), "B": ("discrete", "U")},
        [("B", "state", "yes", {"U": 0.4}, 0.48), ("A", "state", "yes", {"U": 0.4, "B": "yes"}, 0.75)],
    ),
    "linear Gaussian": (
        {"U": NORMAL, "X": "normal(U, 3)", "Y": "normal(2*X + 1, 8)"},
        "X:Y",
        {"X": ("continuous", "U Y"), "Y": ("continuous", "U")},
        [("Y", "pdf", 0, {"U": 1}, pdf(0, 3, 10)), ("X", "mean", 0, {"U": 1, "Y": 13}, 2.8),
         ("X", "variance", 0, {"U": 1, "Y": 13}, 5.76)],
    ),
    "gamma rate": (
        {"X": "gamma(3, 2)", "Y": "exponential(X)"},
        "X:Y",
        {"X": ("continuous", "Y"), "Y": ("continuous", "")},
        [("Y", "pdf", 1, {}, 24 / 81), ("X", "mean", 0, {"Y": 1}, 4 / 3)],
    ),
    "invertible": (
        {"U": NORMAL, "W": "uniform(1, 2)", "X": "normal(U, 1)", "Y": "= W*exp(X) - 1"},
        "X:Y",
        {"X": ("deterministic", "W Y"), "Y": ("continuous", "U W")},
        [("Y", "pdf", 3, {"U": 0.5, "W": 2}, pdf(log(2), 0.5) / 4), ("X", "mean", 0, {"W": 2, "Y": 3}, log(2))],
    ),
    "deterministic to continuous": (
        {"U": NORMAL, "X": "= U^2", "Y": "normal(X, 2)"},
        "X:Y",
        {"X": ("deterministic", "U"), "Y": ("continuous", "U")},
        [("Y", "pdf", 1, {"U": 2}, pdf(1, 4, 2))],
    ),
    "deterministic to deterministic": (
        {"U": NORMAL, "X": "= U + 0.1", "Y": "= X + 0.2"},
        "X:Y",
        {"X": ("deterministic", "U"), "Y": ("deterministic", "U")},
        [("Y", "atom", 0.3, {"U": 0}, 1)],
    ),
    "probit": (
        {"X": "normal(1, 1)", "A": coin("cdf(normal(0, 1), X)")},
        "X:A",
        {"X": ("continuous", "A"), "A": ("discrete", "")},
        [("A", "state", "yes", {}, phi(0.5**0.5)),
         ("X", "mean", 0, {"A": "yes"}, 1 + pdf(1, 0, 2**0.5) / phi(0.5**0.5))],
    ),
    "logistic": (
        {"X": NORMAL, "A": coin("logistic(3*X)")},
        "X:A",
        {"X": ("continuous", "A"), "A": ("discrete", "")},
        [("A", "state", "no", {}, 0.5), ("X", "pdf", 1, {"A": "yes"}, 2 * pdf(1) / (1 + exp(-3)))],
    ),
    "deterministic to discrete": (
        {"U": UNIFORM, "X": "= 3*U", "A": coin("X > 1")},
        "X:A",
        {"X": ("deterministic", "U"), "A": ("discrete", "U")},
        [("A", "state", "yes", {"U": "1/3"}, 0), ("A", "state", "yes", {"U": 0.34}, 1)],
    ),
    "mixture": (
        {"A": coin(0.25), "X": switch({"dist": NORMAL}, {"dist": "normal(1, 1)"})},
        "A:X",
        {"X": ("continuous", ""), "A": ("discrete", "X")},
        [("X", "pdf", 0, {}, pdf(0) / 4 + 0.75 * pdf(1)), ("A", "state", "yes", {"X": 200}, exp(-199.5) / 3)],
    ),
    "atoms that may coincide": (
        {"U": UNIFORM, "A": coin(0.25), "X": switch({"equals": "U"}, {"equals": "1 - U"})},
        "A:X",
        {"X": ("mixed", "U"), "A": ("discrete", "U X")},
        [("A", "state", "yes", {"U": 0.2, "X": 0.2}, 1), ("A", "state", "yes", {"U": 0.5, "X": 0.5}, 0.25)],
    ),
    "an atom outranks a density": (
        {"A": coin(0.25), "X": switch({"equals": "1"}, {"dist": NORMAL})},
        "A:X",
        {"X": ("mixed", ""), "A": ("discrete", "X")},
        [("A", "state", "yes", {"X": 1}, 1), ("A", "state", "yes", {"X": 1.001}, 0)],
    ),
    "square": (
        {"X": "normal(0.5, 1)", "Y": "= X^2"},
        "X:Y",
        {"X": ("mixed", "Y"), "Y": ("continuous", "")},
        [("Y", "pdf", 4, {}, (pdf(1.5) + pdf(2.5)) / 4), ("X", "atom", -2, {"Y": 4}, 1 / (1 + exp(2)))],
    ),
    "branches of equal density both count": (
        {"X": "uniform(-1, 3)", "Y": "= abs(X)"},
        "X:Y",
        {"X": ("partially deterministic", "Y"), "Y": ("continuous", "")},
        [("Y", "pdf", 0.5, {}, 0.5), ("Y", "pdf", 2, {}, 0.25), ("X", "atom", -0.5, {"Y": 0.5}, 0.5)],
    ),
    "flat piece": (
        {"X": "exponential(1)", "Y": "= min(X, 2)"},
        "X:Y",
        {"X": ("partially deterministic", "Y"), "Y": ("mixed", "")},
        [("Y", "atom", 2, {}, exp(-2)), ("X", "mean", 0, {"Y": 2}, 3), ("X", "atom", 1, {"Y": 1}, 1)],
    ),
    "cubic with turning points": (
        {"X": NORMAL, "Y": "= X^3 - X"},
        "X:Y",
        {"X": ("partially deterministic", "Y"), "Y": ("continuous", "")},
        [("Y", "pdf", 0, {}, pdf(0) + pdf(1)), ("X", "atom", 0, {"Y": 0}, pdf(0) / (pdf(0) + pdf(1))),
         ("X", "atom", 2, {"Y": 6}, 1)],
    ),
    "gain that may be zero": (
        {"W": {"mix": [{"weight": 0.5, "equals": 0}, {"weight": 0.5, "equals": -2}]}, "X": NORMAL, "Y": "= W*X"},
        "X:Y",
        {"X": ("partially deterministic", "W Y"), "Y": ("partially deterministic", "W")},
        [("Y", "atom", 0, {"W": 0}, 1), ("X", "pdf", 1, {"W": 0, "Y": 0}, pdf(1)),
         ("X", "mean", 0, {"W": -2, "Y": 1}, -0.5)],
    ),
    "gain that is never zero but for a null set": (
        {"W": NORMAL, "X": NORMAL, "Y": "= W*X"},
        "X:Y",
        {"X": ("deterministic", "W Y"), "Y": ("continuous", "W")},
        [("Y", "pdf", 1, {"W": -2}, pdf(1, 0, 2))],
    ),
    "convolution": (
        {"X": UNIFORM, "Y": UNIFORM, "Z": "= X + Y"},
        "Y:Z X:Z",
        {"Z": ("continuous", ""), "X": ("continuous", "Z"), "Y": ("deterministic", "X Z")},
        [("Z", "pdf", 1, {}, 1), ("Z", "pdf", 1.5, {}, 0.5), ("X", "mean", 0, {"Z": 1.5}, 0.75)],
    ),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_written_conditionals(name):
    nodes, arcs, changed, checks = CASES[name]
    result = reversed_file(model(**nodes), arcs)
    assert {node: (result.kind(node), " ".join(result.parents(node))) for node in changed} == changed
    for *question, value in checks:
        assert conditional(result, *question) == pytest.approx(value, rel=1e-9, abs=0), question


@pytest.mark.parametrize(
    ("nodes", "arcs", "line"),
    [
        ({"X": NORMAL, "Y": "= exp(X)"}, "X:Y", 'dist = "lognormal(0, 1)"'),
        ({"X": "normal(1, 1)", "Y": "= X^2"}, "X:Y Y:X", 'dist = "normal(1, 1)"'),
        ({"X": NORMAL, "Y": "= X^3 - 3*X"}, "X:Y Y:X", 'dist = "normal(0, 1)"'),
        ({"X": "beta(2, 3)", "A": coin("X")}, "X:A", 'dist = "beta(3, 3)"'),
        ({"X": "normal(2, 1)", "Y": "normal(X, 1)"}, "X:Y", 'dist = "normal(Y/2 + 1, sqrt(0.5))"'),
    ],
)
def test_closed_forms_are_written_by_name(nodes, arcs, line):
    assert line in reversed_file(model(**nodes), arcs).text()


def test_a_guard_keeps_the_domain_of_its_expression():
    start = model(X=NORMAL, A=coin("X > 0 and log(X) > 1"), B=coin("ite(A == 'yes', 0.5, 0.25)"))
    for network in (start, reversed_file(start, "A:B")):
        assert network.posterior().probabilities("B")["yes"].value == pytest.approx(0.25 + phi(-exp(1)) / 4)


@pytest.mark.parametrize(
    ("arc", "message"),
    [
        (("X", "Z"), "not-reversible: .* X → Y → Z"),
        (("Z", "X"), "no-such-arc: .* there is X → Z"),
        (("X", "Q"), "no-such-arc"),
        (("Y", "Z"), "cannot-invert"),
    ],
)
def test_refusals(arc, message):
    with pytest.raises(AosolveError, match=message):
        model(X=NORMAL, Y="normal(X, 1)", Z="= Y + X*exp(Y) + Y^3").reverse(*arc)


@pytest.mark.parametrize("seed", [*range(16), 31, 59, 83, 96])
def test_every_legal_reversal_keeps_the_joint_law(seed):
    start, rng = hybrid.build(random_network(seed, 3 + seed % 2)), random.Random(seed)
    sample = forward_sample(start.text(), 40_000)
    arcs = [(x, y) for y in start.nodes for x in start.parents(y)]
    legal = [(x, y) for x, y in arcs if x not in start.network.ancestors(set(start.parents(y)) - {x})]
    assert legal
    for x, y in legal:
        result = reversed_file(start, f"{x}:{y}")
        event = random_event(sample, rng, dict.fromkeys([x, y, rng.choice(start.nodes)]))
        sampled, before = np.mean(evaluate(event, sample)), start.posterior().probability(event).value
        assert before == pytest.approx(sampled, abs=0.011), event
        assert result.posterior().probability(event).value == pytest.approx(before, abs=1e-7), (x, y, event)
        if "integral(" not in result.text() and "root(" not in result.text():
            resampled = np.mean(
                evaluate(event, forward_sample(result.text(), 1 << (9 if "density" in result.text() else 14)))
            )
            assert resampled == pytest.approx(sampled, abs=0.09 if "density" in result.text() else 0.02), (x, y, event)
