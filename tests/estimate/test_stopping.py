"""What a question shows when it stops short of its answer."""

import csv
import itertools
import json
import math

import numpy as np
import pytest

import aosolve
from aosolve.auto import policy
from aosolve.cli.main import run
from aosolve.errors import InputError, Stopped

N, COUPLING, FIELD = 44, 0.02, 0.1  # a complete graph, which no exact engine can sum


def total(fixed=0, ones=0):
    """With so many variables fixed, of which `ones` are 1. Only the number of ones matters."""
    spins = {k: 2 * (k + ones) - N for k in range(N - fixed + 1)}
    return sum(math.comb(N - fixed, k) * math.exp(COUPLING * (s * s - N) / 2 + FIELD * s) for k, s in spins.items())


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    scopes = [(v,) for v in range(N)] + list(itertools.combinations(range(N), 2))
    entries = [np.exp([-FIELD, FIELD + 1e-10 * v]) for v in range(N)]  # equal fields would make them exchangeable
    entries += [np.exp(COUPLING * np.array([1, -1, -1, 1]))] * (len(scopes) - N)
    lines = ["MARKOV", N, "2 " * N, len(scopes), *(" ".join(map(str, (len(s), *s))) for s in scopes)]
    path = tmp_path_factory.mktemp("wide") / "complete.uai"
    path.write_text("\n".join(map(str, lines + [" ".join(map(str, (len(e), *e))) for e in entries])) + "\n")
    return str(path)


def check(unproved, truth, tolerance):
    assert float(unproved["lower_bound"]) <= truth <= float(unproved["upper_bound"])
    low, high = map(float, unproved["interval"])
    assert low <= float(unproved["estimate"]) <= high <= low * (1 + tolerance) / (1 - tolerance)
    assert float(unproved["estimate"]) == pytest.approx(truth, rel=1.5 * tolerance)


def test_a_sum_stops_within_the_tolerance_and_stays_unproved(wide):
    result = aosolve.load(wide).pr(tolerance=0.05)
    assert (result.status, result.value, result.log10) == ("within_tolerance", None, None)
    check(result.unproved, total(), 0.05)
    assert result.history[-1].estimate == pytest.approx(math.log10(float(result.unproved["estimate"])))


def test_a_quotient_is_estimated_and_is_at_most_one(wide):
    model = aosolve.load(wide)
    check(unproved := model.where("x0 != x1").cpe(tolerance=0.1).unproved, 2 * total(2, 1) / total(), 0.1)
    assert float(unproved["upper_bound"]) <= 1
    check(model.given("x0 == 1").pr({"x1": "1"}, tolerance=0.1).unproved, total(2, 2) / total(1, 1), 0.1)


def test_marginals_are_estimated_apart_from_the_exact_ones(wide):
    result = aosolve.load(wide).mar({"x0": "0"}, over=["x0", "x7"], tolerance=0.02)
    assert result.marginals is None and result.unproved["marginal_error"] <= 0.02
    assert result.unproved["marginals"]["x0"] == {"0": 1, "1": 0}
    assert result.unproved["marginals"]["x7"]["1"] == pytest.approx(total(2, 1) / total(1, 0), abs=0.02)


def test_a_run_with_no_limit_has_something_to_show_when_interrupted(wide):
    def interrupt(_, progress):
        if progress.unproved and progress.unproved.estimate:
            raise Stopped("interrupted", "interrupted")

    unproved = aosolve.load(wide).pr(on_progress=interrupt, memory="200M").unproved
    assert float(unproved["lower_bound"]) <= total() <= float(unproved["upper_bound"]) and unproved["estimate"]


def test_an_easy_question_is_still_answered_exactly():
    result = aosolve.load("instances/sprinkler.bif").pr({"Wet": "yes"}, tolerance=0.5, time_limit=60)
    assert (result.status, result.unproved) == ("solved", None)


def test_an_easy_quotient_is_answered_exactly():
    model = aosolve.markov_network({"a": 2, "b": 2}, [(["a", "b"], [[1, 2], [3, 4]])])
    assert float(model.where("a == b").cpe(tolerance=0.05).value) == pytest.approx(0.5)
    assert float(model.given("a == 1").pr({"b": 1}, tolerance=0.05).value) == pytest.approx(4 / 7)


@pytest.mark.parametrize("options", [{"tolerance": 0.05}, {"solutions": True}])
def test_a_quotient_of_zero_needs_no_exact_divisor(wide, options):
    result = aosolve.load(wide).where("x0 == x1", "x0 != x1").cpe(time_limit=10, **options)
    assert (result.status, result.value, result.solutions) == ("solved", 0, 0)


def test_bounds_that_meet_do_not_stand_for_an_estimate_marginals_or_samples(monkeypatch):
    """The estimators get all the time before an elimination, on a model whose mini-buckets are whole."""
    monkeypatch.setattr(policy, "estimating_before", lambda *_: 1.0)
    monkeypatch.setattr(policy, "TINY_BITS", 0)
    table = np.array([[1, 2], [3, 4]])
    factors = [([f"x{v}" for v in pair], table) for pair in itertools.combinations(range(10), 2)]

    def model():
        return aosolve.markov_network({f"x{v}": 2 for v in range(10)}, factors)

    exact = model().mar()
    assert float(model().pr(tolerance=0.05).unproved["estimate"]) == pytest.approx(float(exact.value))
    assert model().mar(tolerance=0.05).unproved["marginals"]["x9"] == pytest.approx(exact.marginals["x9"], abs=0.05)
    assert len(model().sample(3, seed=0, tolerance=0.05).unproved["samples"]) == 3


def test_the_rows_of_a_batch_hold_their_estimates(wide):
    _, columns, (cells,), _ = aosolve.load(wide).batch("mar", [{"x0": 0}], ["x7"], tolerance=0.05).sheet()
    row = dict(zip(columns, cells, strict=True))
    assert (row["status"], row["value"]) == ("within_tolerance", None)
    assert row["P(x7=1)"] == pytest.approx(total(2, 1) / total(1, 0), abs=0.05)
    assert float(row["estimate"]) == pytest.approx(total(1, 0), rel=0.2)


@pytest.mark.parametrize("options", [{"tolerance": 0}, {"tolerance": 5}, {"tolerance": 0.1, "algorithm": "be"}])
def test_a_tolerance_that_cannot_work_is_refused(wide, options):
    with pytest.raises(InputError, match="tolerance"):
        aosolve.load(wide).pr(**options)


def test_the_command_has_its_own_status_and_writes_the_history(wide, tmp_path, capsys):
    history = tmp_path / "history.csv"
    assert run(["pr", wide, "--tolerance", "0.05", "--format", "csv", "--history", str(history)]) == 5
    (row,) = csv.DictReader(capsys.readouterr().out.splitlines())
    assert (row["status"], row["value"]) == ("within_tolerance", "")
    check(row | {"interval": (row["interval_low"], row["interval_high"])}, total(), 0.05)
    uppers = [float(moment["upper_bound"]) for moment in csv.DictReader(history.read_text().splitlines())]
    assert uppers == sorted(uppers, reverse=True) and uppers[-1] == pytest.approx(math.log10(float(row["upper_bound"])))
    assert run(["mar", wide, "--tolerance", "0.05", "--history", str(tmp_path / "history.svg")]) == 5
    assert "not exact" in capsys.readouterr().out and (tmp_path / "history.svg").stat().st_size


def test_approximate_samples_are_marked(wide, capsys):
    assert run(["sample", wide, "-n", "400", "--seed", "1", "--tolerance", "0.05", "--format", "json"]) == 5
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert len(rows) == 400 and all(row["approximate"] for row in rows)
    ones = np.mean([state == "1" for row in rows for state in row["assignment"].values()])
    assert ones == pytest.approx(total(1, 1) / total(), abs=0.04)


def test_a_batch_that_is_stopped_says_what_it_knows_of_its_last_row(wide, tmp_path, capsys, monkeypatch):
    def interrupt(_, run, progress):
        if progress.unproved and progress.unproved.estimate:
            raise Stopped("interrupted", "interrupted")

    monkeypatch.setattr("aosolve.cli.watch.Watch.on_progress", interrupt)
    (cases := tmp_path / "cases.csv").write_text("x0\n1\n")
    assert run(["pr", wide, "--cases", str(cases), "--tolerance", "0.001"]) == 130
    assert "row 2, unproved: about " in capsys.readouterr().err


def test_frames_keep_estimates_apart_from_exact_answers(wide):
    model = aosolve.load(wide)
    (row,) = model.pr(tolerance=0.2).to_frame().to_dict("records")
    assert row["value"] is None and float(row["estimate"]) == pytest.approx(total(), rel=0.3)
    assert list(model.mar(tolerance=0.2).to_frame().columns) == ["variable", "state", "estimate"]
