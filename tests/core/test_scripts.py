import math
import runpy
from pathlib import Path

import pytest

import aosolve

ROOT = Path(__file__).parents[2]
SCRIPTS = sorted((ROOT / "scripts").rglob("*.py"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_a_script_still_finds_what_it_imports(script, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    assert any(map(callable, runpy.run_path(str(script)).values()))


def test_the_benchmark_judges_a_rival_by_its_answer(tmp_path):
    conversion = runpy.run_path(str(ROOT / "scripts/benchmark/conversion.py"))["Conversion"]
    model = aosolve.load(ROOT / "instances/sprinkler.uai").where("x1 == 1 or x2 == 1")
    prepared, ours = conversion(model.network, "pr", tmp_path), model.pr().record()
    for rival, name, task in (("toulbar2-sum", "model.uai", "pr"), ("ganak", "formula.cnf", "count")):
        printed = getattr(aosolve.load(tmp_path / name), task)().log10
        assert prepared.answer(rival, printed) == pytest.approx(ours["log10"])


def test_the_benchmark_counts_a_miss_as_twice_the_limit_and_lists_answers_that_differ(capsys):
    results = runpy.run_path(str(ROOT / "scripts/benchmark/results.py"))
    runs = {
        "easy": [("aosolve", 0.1, 1), ("x", 0.05, 1), ("y", 0.01, 2)],
        "won": [("aosolve", 1, 3), ("x", math.inf, math.nan)],
        "lost": [("aosolve", math.inf, math.nan), ("x", 4, 5)],
        "open": [("aosolve", math.inf, math.nan), ("x", math.inf, math.nan)],
    }
    results["report"]([results["Row"]("g", 10, name, *run) for name in runs for run in runs[name]])
    *_, row, difference = capsys.readouterr().out.splitlines()
    assert row == "| g, 10 s | 4 | 2 | 2 | 1 | 2.0 on 2 | 1.3 | 0.20 (lost) |"
    assert "differ on easy" in difference


@pytest.mark.parametrize(
    ("measure", "first", "second", "verdict"),
    [
        ("seconds", 0.00295, 0.00187, "no: a tie"),
        ("seconds", 0.00187, 0.00295, "no: a tie"),
        ("seconds", 1.1, 1.0, "no: a tie"),
        ("seconds", 0.00652, 0.00174, "yes"),
        ("seconds", 0.07, 1.03, "no: reversed"),
        ("nodes", 3, 2, "yes"),
    ],
)
def test_a_verdict_on_the_paper_never_rests_on_a_millisecond(measure, first, second, verdict):
    claim = runpy.run_path(str(ROOT / "scripts/paper/compare.py"))["Claim"]
    assert claim("", ("", "", ""), "", measure).verdict(first, second) == verdict
