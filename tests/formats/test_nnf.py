"""d4's d-DNNF, and the names in a DIMACS file."""

import itertools
import random

import pytest

import aosolve
from aosolve.errors import InputError


@pytest.fixture
def load(tmp_path):
    def load(text, suffix="nnf", **options):
        (path := tmp_path / f"a.{suffix}").write_bytes(text.encode())
        return aosolve.load(path, **options)

    return load


def test_a_variable_that_a_branch_or_the_whole_file_leaves_out_is_free(samples):
    model = aosolve.load(samples / "choice.nnf")  # x0 and (x1 or x2), or not x0 and x3
    assert model.count().solutions == 6 + 4 and "see --variables" in model.network.notes[0]
    wider = aosolve.load(samples / "choice.nnf", variables=6)
    assert wider.count({"x3": 0}).solutions == 3 * 4 and not wider.network.notes


@pytest.mark.parametrize(
    ("text", "solutions"),
    [("o 1 0\nt 2 0\n1 2 1 0\n1 2 2 0\n", 3), ("o 1 0\nt 2 0\n1 2 1 2 0\n1 2 -1 1 0\n", 1)],
    ids=["not deterministic", "not decomposable"],
)
def test_any_other_circuit_is_still_counted_rightly(load, text, solutions):
    model = load(text)
    assert model.count().solutions == solutions and "not evidently a d-DNNF" in model.network.notes[-1]


def test_constants_and_a_file_as_people_save_it(load):
    assert [load(f"{kind} 1 0\n", variables=3).count().solutions for kind in "tf"] == [8, 0]
    assert load("\ufeffc by d4\r\nO 1 0\r\n\r\nT\t2 0\r\n1 2 -1 0").count().solutions == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("o 1 0\nt 2 0\n1 2 3", "line 3: expected a node or an edge that ends in 0"),
        ("o 1 0\no 2 0\nt 3 0\n2 3 1 0\n", "seems cut short"),
        ("o 1 0\n1 2 0\n", "line 2: an edge leads from"),
        ("o 1 0\no 1 0\n", "node 1 is declared twice"),
        ("o 1 0\no 2 0\no 3 0\n1 2 0\n2 3 0\n3 2 0\n", "lies below itself"),
        ("o 1 0\nt 2 0\n1 2 99999999999 0\n", "the limit is 100,000"),
        ("nnf 1 0 1\nL 1\n", "c2d's format"),
    ],
)
def test_a_bad_file_names_its_cause(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_states_are_numbered_as_in_the_cnf_that_is_written(load, tmp_path):
    model = load("a in {yes, no}\nc in {r, g, b}\na == 'no' or c != 'g'\n", "csp")
    for suffix in ("nnf", "cnf"):
        model.save(tmp_path / f"b.{suffix}")
    circuit, formula = (aosolve.load(tmp_path / f"b.{suffix}").count(each=True) for suffix in ("nnf", "cnf"))
    assert [each["1"] for each in circuit.counts.values()] == [2, 2, 1, 2]
    assert list(formula.counts.values())[:4] == list(circuit.counts.values())
    assert list(formula.counts)[:4] == ["a", "c=r", "c=g", "c=b"]


def test_free_variables_far_apart_are_each_counted_once(load):
    model = load("o 1 0\nt 2 0\n1 2 3 70 4097 0\n1 2 -3 64 65 -5000 0\n")
    assert model.count().solutions == 2**4997 + 2**4996


def test_weights_are_refused(lawn, tmp_path):
    with pytest.raises(InputError, match="cannot hold weights"):
        aosolve.Model(lawn).save(tmp_path / "a.nnf")


def test_ddnnife_gets_our_counts(load, tmp_path):
    ddnnife = pytest.importorskip("ddnnife")
    model = load("p cnf 7 4\n1 2 0\n-2 3 4 0\n5 -6 0\n-1 -5 0\n", "cnf")
    model.save(tmp_path / "a.nnf")
    theirs = ddnnife.Ddnnf.from_file(str(tmp_path / "a.nnf"), 7).as_mut()
    assert [theirs.count([v + 1]) for v in range(7)] == [model.count({f"x{v}": 1}).solutions for v in range(7)]


@pytest.mark.parametrize(
    ("comments", "names"),
    [
        ("c 1 Car|c 2 Air conditioning|c 3$ _t|c 4 4x4", "Car|Air conditioning|_t|4x4"),
        ("c 3 C|c 1 A|c 2 B", "A|B|C|x3"),
        ("c 1 A bool|c 2 B tristate|c 3 C nonbool 5", "A|B|C|x3"),
        ("c 1 A numeric|c 2 B=5(x) ct|c 3 C hidden_bool", "A|B=5(x)|C|x3"),
        ("c 1 A bool|c 2 B hidden_nonbool 3|c 3 C other|c 4 D bool", "A|B|C other|D"),
        ("c 1 A|c 2 Use bool|c 3 C", "A|Use bool|C|x3"),
        ("c map 1 A=true|c map 2 B=r|c map 3 B=g", "A|B=r|B=g|x3"),
        ("c 4 variables|c 1 clause", "x0|x1|x2|x3"),
        ("c 1 A|c 2 B|c 3 C|c 3 D", "x0|x1|x2|x3"),
        ("c 1 A|c 2 B|c 3 A", "x0|x1|x2|x3"),
        ("c 1 x1|c 2 x2|c 3 x3|c 4 x4", "x0|x1|x2|x3"),
    ],
)
def test_comments_name_the_variables_and_numbers_still_do(load, comments, names):
    model = load("\r\n".join([*comments.split("|"), "p cnf 4 1", "1 0"]), "cnf")
    assert list(model.mar().marginals) == names.split("|")
    assert [model.count({name: 0}).solutions for name in (names.split("|")[0], "x0", "x1")] == [0, 0, 4]
    assert model.define("n = x0 + x1").where("x2 or n == 2").count().solutions == 6


@pytest.mark.parametrize("limit", ["sum(x) <= 7", "sum(i * x[i] for i in range(20)) % 7 == 3", "sum(x) in {2, 9}"])
def test_a_circuit_that_decides_on_auxiliary_variables_is_recognised(load, tmp_path, limit):
    model = load(f"x[i] in 0..1 for i in range(20)\nx[i] or x[i + 5] for i in range(4)\n{limit}", "csp")
    model.save(tmp_path / "b.nnf")
    again = aosolve.load(tmp_path / "b.nnf", variables=20)
    assert not again.network.notes and again.count().solutions == model.count().solutions


def test_edges_are_found_to_overlap_exactly_when_they_do(load):
    """Each edge of the root is a decision tree on its own order of the variables."""

    def tree(rows, order):
        lines.insert(1, f"o {(own := next(numbers))} 0")
        for literal in (order[0], -order[0]):
            if rest := [row for row in rows if literal in row]:
                lines.append(f"{own} {tree(rest, order[1:]) if order[1:] else 2} {literal} 0")
        return own

    rng, rows = random.Random(0), list(itertools.product(*((v, -v) for v in range(1, 5))))
    for _ in range(40):
        lines, numbers, sides = ["o 1 0", "t 2 0"], itertools.count(3), [rng.sample(rows, 3) for _ in range(2)]
        lines += [f"1 {tree(side, rng.sample(range(1, 5), 4))} 0" for side in sides]
        model, solutions = load("\n".join(lines)), len({*sides[0], *sides[1]})
        assert model.count().solutions == solutions and bool(model.network.notes) == (solutions < 6)
