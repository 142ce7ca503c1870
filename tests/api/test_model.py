import itertools
import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given

import aosolve
from aosolve.core.problem import Problem
from aosolve.formats.auxiliary import auxiliary_network
from aosolve.simplify.extract import extract_clauses

import oracle
from strategies import seeds

INSTANCES = Path(__file__).parents[2] / "instances"


def random_model(seed, zeros=0.15, constraints=2):
    """A belief network under clauses, with its joint distribution under them."""
    rng = np.random.default_rng(seed)
    sizes = {f"v{k}": int(size) for k, size in enumerate(rng.integers(2, 4, rng.integers(3, 7)))}
    names, cpts = list(sizes), []
    for k, child in enumerate(names):
        scope = [*rng.permutation(names[:k])[: rng.integers(3)].tolist(), child]
        table = rng.random([sizes[v] for v in scope]) + 0.05
        table[..., 1:] *= rng.random(table[..., 1:].shape) >= zeros
        cpts.append((scope, table / table.sum(-1, keepdims=True)))
    clauses = [
        " or ".join(f"{v} == {rng.integers(sizes[v])}" for v in rng.permutation(names)[: rng.integers(2, 4)])
        for _ in range(rng.integers(constraints + 1))
    ]
    model = aosolve.belief_network(sizes, cpts).where(*clauses)
    return model, oracle.solutions(model.network.problem)


def sprinkler():
    return aosolve.load(INSTANCES / "sprinkler.bif")


def test_the_papers_query_by_file_and_by_name():
    by_file = aosolve.load(INSTANCES / "sprinkler.uai", INSTANCES / "sprinkler.cnf").cpe()
    by_name = sprinkler().where("Sprinkler or Rain", "Slippery or Watering", "not (Watering and Sprinkler)").cpe()
    found = oracle.solutions(sprinkler().constrain(INSTANCES / "sprinkler.cnf").network.problem)
    for result in (by_file, by_name):
        assert oracle.same_weight(result.value, sum(found.values())) and result.solutions == len(found)
        assert result.statistics["nodes"] > 0


def test_given_divides_in_whichever_order_it_is_added():
    both, wet = sprinkler().where("Rain").cpe({"Wet": "yes"}), sprinkler().cpe({"Wet": "yes"})
    for model in (sprinkler().given("Wet").where("Rain"), sprinkler().where("Rain").given("Wet")):
        assert float(model.cpe().value) == pytest.approx(float(both.value / wet.value))
    assert sprinkler().given("Wet and not Wet").cpe().status == "impossible"


def test_a_markov_networks_cpe_is_a_probability_and_its_pr_a_weight():
    model = aosolve.markov_network({"a": 2, "b": ["x", "y"]}, [(["a", "b"], [[1, 2], [3, 4]])]).where("a == 1")
    assert (float(model.pr().value), float(model.cpe().value)) == (7, 0.7)


@given(seeds)
def test_a_batch_and_repeated_questions_agree_with_brute_force(seed):
    model, found = random_model(seed)
    rng, sizes = np.random.default_rng(seed), model.variables.sizes
    rows = [{int(v): int(rng.integers(sizes[v])) for v in rng.permutation(len(sizes))[:2]} for _ in range(12)]
    named = [{f"v{v}": state for v, state in row.items()} for row in rows]
    repeated = [model.cpe(observe) for observe in named]
    assert repeated[-1].run.method == "compiled graph"
    for row, *results in zip(rows, repeated, *(model.batch(task, named) for task in ("cpe", "mar", "mpe"))):
        kept = {x: w for x, w in found.items() if all(x[v] == state for v, state in row.items())}
        for result in results[:2]:
            assert oracle.same_weight(result.value, sum(kept.values())) and result.solutions == len(kept)
        mar, mpe = results[2:]
        if not kept:
            assert (mar.status, mpe.status, mar.marginals) == ("impossible", "impossible", None)
            continue
        share = oracle.totals(kept, [0]).get((0,), 0) / sum(kept.values())
        assert mar.marginals["v0"]["0"] == pytest.approx(float(share))
        assert oracle.same_weight(mpe.value, max(kept.values()))
        assert oracle.same_weight(mpe.value, kept[tuple(map(int, mpe.assignment.values()))])


@pytest.mark.parametrize("algorithm", ["auto", "ao-fc", "elim-cpe"])
def test_samples_fit_the_posterior(algorithm):
    model = aosolve.load(INSTANCES / "sprinkler.uai", INSTANCES / "sprinkler.cnf")
    found, n = oracle.solutions(model.network.problem), 200_000
    seen = Counter(map(tuple, model.sample(n, algorithm=algorithm, seed=5).answer.samples.tolist()))
    expected, freedom = {x: float(n * w / sum(found.values())) for x, w in found.items()}, len(found) - 1
    assert seen.keys() <= found.keys()
    assert sum((seen[x] - mean) ** 2 / mean for x, mean in expected.items()) < freedom + 4 * math.sqrt(2 * freedom)


@given(seeds)
def test_solutions_are_listed_once_each(seed):
    model, found = random_model(seed)
    assert sorted(tuple(map(int, x.values())) for x in model.solutions()) == sorted(found)


@given(seeds)
def test_dm_separation_implies_independence(seed):
    model, found = random_model(seed, zeros=0)
    for x, y in itertools.combinations(range(len(model.variables)), 2):
        for z in ([], *([v] for v in range(len(model.variables)) if v not in (x, y))):
            path = model.connecting_path([f"v{x}"], [f"v{y}"], [f"v{v}" for v in z])
            if path is None:
                xyz, xz, yz, only_z = (oracle.totals(found, over + z) for over in ([x, y], [x], [y], []))
                for (a, *given_states), (b, *others) in itertools.product(xz, yz):
                    if given_states == others:
                        joint = xyz.get((a, b, *others), 0) * only_z[tuple(others)]
                        assert float(joint) == pytest.approx(float(xz[a, *others] * yz[b, *others]), abs=1e-12)
            else:
                assert (path[0], path[-1]) == (f"v{x}", f"v{y}") and not {f"v{v}" for v in z} & set(path)


def test_a_constraint_on_a_descendant_couples_its_causes():
    assert sprinkler().independent(["Rain"], ["Sprinkler"], ["Summer"])
    assert not sprinkler().independent(["Rain"], ["Sprinkler"])
    assert sprinkler().where("Slippery").connecting_path("Rain", "Sprinkler", "Summer") == ["Rain", "Sprinkler"]


@given(seeds)
def test_proposition_1_the_auxiliary_network_has_the_same_distribution(seed):
    model, found = random_model(seed)
    auxiliary, children = auxiliary_network(model.network)
    joint = oracle.solutions(auxiliary.problem)
    observed = {x[: len(model.variables)]: w for x, w in joint.items() if all(x[child] for child in children)}
    assert observed == found and float(sum(joint.values())) == pytest.approx(1)


@pytest.mark.parametrize(
    "constraint",
    [
        " or ".join(f"v{k} == 1" for k in range(24)),
        " or ".join(f"(v{k} == 1 and v{k + 1} != 2)" for k in range(20)),
        " + ".join(f"{k + 1} * v{k}" for k in range(12)) + " <= 60",
        f"exactly(3, {', '.join(f'v{k} == 0' for k in range(9))}) or v1 * v2 * v3 * v4 * v5 > max(v6, v7, v8, v9, v10)",
    ],
)
def test_the_evidence_of_the_auxiliary_network_has_the_probability_of_a_wide_constraint(constraint):
    names = [f"v{k}" for k in range(24)]
    model = aosolve.belief_network(dict.fromkeys(names, 3), [([v], [0.6, 0.1, 0.3]) for v in names]).where(constraint)
    auxiliary, children = auxiliary_network(model.network)
    assert len(auxiliary.variables) > len(names) + len(children)
    observed = aosolve.Model(auxiliary).pr({auxiliary.name(child): 1 for child in children})
    assert float(observed.value) == pytest.approx(float(model.cpe().value))


@given(seeds)
def test_corollary_1_extracted_constraints_change_nothing(seed):
    problem = random_model(seed, zeros=0.5, constraints=0)[0].network.problem
    clauses = extract_clauses(problem)
    assert oracle.solutions(problem._replace(clauses=clauses)) == oracle.solutions(problem)
    assert oracle.solutions(Problem(problem.sizes, clauses=clauses)).keys() == oracle.solutions(problem).keys()


def test_info_bounds_bracket_the_weight():
    model = sprinkler().constrain(INSTANCES / "sprinkler.cnf")
    facts, weight = model.info(bounds=True, i_bound=1), float(model.pr().value)
    assert float(facts["lower_bound"]) <= weight * (1 + 1e-12) <= float(facts["upper_bound"]) * (1 + 1e-9)
    assert (facts["variables"], facts["clauses"], facts["width"]) == (6, 3, 3)


def test_info_predicts_even_if_making_the_tables_takes_its_whole_budget(monkeypatch):
    model = sprinkler().constrain(INSTANCES / "sprinkler.cnf")
    want = model.info()["predicted_seconds"]
    monkeypatch.setattr("aosolve.core.costs.Elimination.TABULATED_LITERAL", 1e3)
    assert model.info()["predicted_seconds"] == want > 0


def test_info_names_what_is_left_if_simplifying_runs_out_of_memory(monkeypatch):
    def too_large(*_):
        raise MemoryError

    monkeypatch.setattr("aosolve.simplify.pipeline.simplify", too_large)
    facts = sprinkler().info("mar")
    assert (facts["method"], facts["predicted_seconds"]) == ("groups", None)


def test_info_forecasts_the_engine_that_answers_a_projection(tmp_path):
    (path := tmp_path / "shown.cnf").write_text("p cnf 3 2\nc p show 1 2 0\n1 3 0\n2 -3 0\n")
    model = aosolve.load(path)
    assert model.info("mar")["method"] == model.mar().record()["method"] == "learning"


def test_a_limit_is_a_status_and_leaves_no_value():
    pairs = itertools.combinations(range(40), 2)
    rng = np.random.default_rng(0)
    dense = aosolve.markov_network(
        {f"v{k}": 2 for k in range(40)}, [([f"v{a}", f"v{b}"], rng.random((2, 2))) for a, b in pairs]
    )
    result = dense.pr(algorithm="ao-c", time_limit=0.01)
    assert (result.status, result.value, result.record()["value"]) == ("time_limit", None, None)
    assert dense.pr(algorithm="be", memory="100M").status == "memory_limit"
    with pytest.raises(aosolve.Stopped):
        result.solved()


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: sprinkler().mar({"rain": "yes"}), "did you mean 'Rain'"),
        (lambda: sprinkler().mar({"Rain": "maybe"}), "its states are no, yes"),
        (lambda: sprinkler().mar(likelihood={"Rain": [1, -1]}), "negative or not finite"),
        (lambda: sprinkler().pr(algorithm="ao-fx"), "did you mean"),
        (lambda: sprinkler().where("Rain > no"), "have no order"),
        (lambda: sprinkler().pr(memory="lots"), "500M"),
        (lambda: sprinkler().pr(time_limit=-1), "above 0"),
        (lambda: sprinkler().pr(likelihood={"Rain": {"yes": 1}}), "array of numbers"),
        (lambda: sprinkler().independent(["Rain"], ["Rain"]), "overlap"),
        (lambda: aosolve.belief_network({"a": 2}, [(["a"], [0.5, 0.2])]), "sum to 0.7"),
        (lambda: aosolve.markov_network({"a": 2}, [(["a"], [1, 2, 3])]), "shape"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(aosolve.InputError, match=message):
        build()


def test_likelihoods_multiply():
    result = aosolve.belief_network({"a": 2}, [("a", [0.25, 0.75])]).mar(likelihood={"a": [0.6, 0.2]})
    assert result.marginals["a"]["0"] == pytest.approx(0.5)


@pytest.mark.parametrize(
    "ask",
    [
        lambda model: model.pr(["Rain"]),
        lambda model: model.mar(over=[0]),
        lambda model: model.where(["Rain", "Wet"]),
        lambda model: model.pr(i_bound=2.5),
        lambda model: model.sample(2.5),
        lambda _: aosolve.markov_network({"a": "yes"}),
    ],
)
def test_a_wrong_type_is_a_type_error(ask):
    with pytest.raises(TypeError):
        ask(sprinkler())


def test_options_take_what_python_users_write(tmp_path):
    (order := tmp_path / "reversed.ord").write_text("6\n5 4 3 2 1 0\n")
    result = sprinkler().pr({"Rain": "yes"}, memory=1e9, order=order, seed=np.int32(7), time_limit=math.inf)
    assert repr(result) == "<Result of pr: solved, value=0.42>"
    assert len(list(sprinkler().solutions(10**30))) == 48
    assert sprinkler().sample(10**9, memory="100M").status == "memory_limit"


@pytest.mark.parametrize("algorithm", ["auto", "ao-fc", "be"])
def test_near_seeds_give_unrelated_samples(algorithm):
    model = aosolve.markov_network({f"v{k}": 1000 for k in range(4)})
    draws = [set(map(tuple, model.sample(20, algorithm=algorithm, seed=s).answer.samples.tolist())) for s in range(10)]
    assert len(set().union(*draws)) == 200


def test_cpe_divides_by_the_weight_of_every_variable_that_a_file_declares(tmp_path):
    texts = {
        "a.csp": "x, y in 1..3\nx < y",
        "b.csp": "z in 1..4\nz > x",
        "w.cnf": "p cnf 2 1\nc p weight 1 0.3 0\nc p weight -1 0.7 0\n1 2 0",
        "q.cnf": "p cnf 4 1\n3 4 0",
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    a, b, w, q = (tmp_path / name for name in texts)
    for model, want in (
        (aosolve.load(a), 3 / 9),
        (aosolve.load(a, b), 8 / 36),
        (aosolve.load(a, b).given("z == 4"), 3 / 9),
        (aosolve.load(a).given(files=b), 8 / 18),
        (aosolve.load(w, q), 3 / 4),
    ):
        assert float(model.cpe().value) == pytest.approx(want)


def test_bounds_are_on_the_value_of_the_task():
    model = aosolve.markov_network({"a": 2, "b": 2}, [(["a", "b"], [[1, 2], [3, 4]])]).where("a == 1")
    for asked, task, want in ((model, "cpe", 0.7), (model, "count", 2), (model.given("b == 0"), "pr", 0.75)):
        facts = asked.info(task, bounds=True)
        assert [float(facts["lower_bound"]), float(facts["upper_bound"])] == pytest.approx([want, want])


def test_a_model_serves_several_threads_and_then_pickles():
    model, rows = sprinkler().given("Wet"), [{"Rain": "yes"}, {"Sprinkler": "yes"}] * 40
    want = [
        float(sprinkler().pr(row | {"Wet": "yes"}).value / sprinkler().pr({"Wet": "yes"}).value) for row in rows[:2]
    ]
    with ThreadPoolExecutor(4) as pool:
        assert [float(result.value) for result in pool.map(model.cpe, rows)] == pytest.approx(want * 40)
    assert float(pickle.loads(pickle.dumps(model)).cpe(rows[0]).value) == pytest.approx(want[0])


@given(seeds)
def test_rounding_never_lifts_a_probability_above_1(seed):
    assert -1e-12 < random_model(seed, constraints=0)[0].cpe(algorithm="be").log10 <= 0
