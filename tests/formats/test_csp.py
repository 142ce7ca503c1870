import itertools
import pickle
import random

import pytest

import aosolve
from aosolve.api.model import Model
from aosolve.errors import InputError
from aosolve.formats.csp import read
from aosolve.formats.text import Source
from aosolve.model.network import Kind

from listing import named_solutions

PUZZLE = """\
# three numbers and a colour
x, y, var("z z") in 1..3
x < y or colour == red  # declared below
colour in {red, 'dark # green'}

alldifferent(x, y, var("z z"))
x in {1, 3}
"""


def load(text, network=None):
    return read(Source("a.csp", text.encode()), network)


def test_declarations_and_constraints():
    network = load(PUZZLE)
    assert list(network.variables.index) == ["x", "y", "z z", "colour"]
    assert [",".join(x) for x in named_solutions(network)] == [
        *["1,2,3,dark # green", "1,2,3,red", "1,3,2,dark # green", "1,3,2,red", "3,1,2,red", "3,2,1,red"]
    ]


ARRAYS = """\
n = 3
weights = [2, 3,  # a line goes on
           4]
edges = [(i, (i + 1) % n) for i in range(n)]
x[i] in 0..n-1 for i in range(n)
m[i][j] in {0, 1} for i in 1..2 for j in range(2) if i == 1 or j == 0
c, d in {red, green}
"""


@pytest.mark.parametrize(
    ("line", "meaning"),
    [
        ("x[i] != x[j] for i, j in edges if i < j", "x[0] != x[1] != x[2]"),
        ("sum(w * v for w, v in zip(weights, x)) <= 2 * n", "2 * x[0] + 3 * x[1] + 4 * x[2] <= 6"),
        ("a < b for a, b in combinations(x[1:], 2)", "x[1] < x[2]"),
        ("v >= k for k, v in enumerate(x[::-1])", "x[2] >= 0 and x[1] >= 1 and x[0] >= 2"),
        ("i == 0 or x[i - 1] <= x[i] for i in range(0, len(x), 2)", "x[1] <= x[2]"),
        ("all(v > 0 for v in m[1]) or any(v == 2 for v in x)", "m[0] and m[1] or 2 in x"),
        ("weights[x[0]] + x[x[1]] == 4", "(2, 3, 4)[x[0]] + x[x[1]] == 4"),
        ("not [5, 7][x[0]] == 5", "x[0] != 0"),
        ("[5, 7][x[0]] != 5", "x[0] == 1"),
        ("m[x[0], x[1]] == 1", "(x[0], x[1]) in [(1, 0), (1, 1), (2, 0)] and m[2 * x[0] + x[1] - 2]"),
        ("[[1, 2], [0, 2]][x[0]][x[1]] == x[2]", "max(x[:2]) < 2 and [[1, 2], [0, 2]][x[0]][x[1]] == x[2]"),
        (
            "[c, d][m[1][0]] == red and [red, green, red][x[0]] == c",
            "(c, d)[m[0]] == 'red' and (x[0] == 1) == (c == 'green')",
        ),
        ("(x[0], x[1]) in edges", "x[1] == (x[0] + 1) % 3"),
        ("(x[0], x[1] - 1) not in edges or x[2] == 0", "x[1] - 1 != (x[0] + 1) % 3 or x[2] == 0"),
        ("(c, x[0]) in [(red, 1), (green, x[1])]", "x[0] == (1 if c == 'red' else x[1])"),
        ("x[0] in x[1:] and x[1] + x[2] in {0..1, 4}", "x[0] in x[1:] and x[1] + x[2] in (0, 1, 4)"),
        ("c != k for k in {red, green} if k != red", "c == 'red'"),
        ("alldifferent(x, m[2], except=0)", "all([*x, m[2]].count(k) < 2 for k in (1, 2))"),
        ("allequal(c, d) and nvalues(x) == 2", "c == d and len(set(x)) == 2"),
        ("count([c, d], red) == count(x, [0, 1])", "(c, d).count('red') == 3 - x.count(2)"),
        ("increasing(x) or decreasing(x, strict=True)", "x[0] <= x[1] <= x[2] or x == (2, 1, 0)"),
        ("lex(x[:2], m[1], strict=True)", "x[:2] < m[:2]"),
        ("argmax(x) == 1 + m[2][0]", "x.index(max(x)) == 1 + m[2]"),
        ("precedence(x)", "x[0] == 0 and x[1] < 2 and x[2] <= x[1] + 1"),
        ("precedence([c, d], [green, red], covered=True)", "(c, d) == ('green', 'red')"),
        ("channel(x)", "all(x[x[i]] == i for i in range(3))"),
        ("circuit(x)", "sorted(x) == [0, 1, 2] != list(x)"),
        ("regular(x, [(a, 0, a), (a, 1, b), (b, 2, a)], start=a, final=[a])", "x in [(0, 0, 0), (0, 1, 2), (1, 2, 0)]"),
        ("nooverlap(x[:2], [2, x[2]])", "not x[2] or x[0] + 2 <= x[1] or x[1] + x[2] <= x[0]"),
        ("nooverlap([x[:2], m[1]], [(1, 1), (1, 2)])", "x[0] != m[0] or x[1] - m[1] not in (0, 1)"),
        ("cumulative(x, [1] * n, weights, limit=5)", "x[0] != x[2] != x[1]"),
        ("binpacking(x, weights, 5)", "x[0] != x[2] != x[1]"),
        ("binpacking(x, weights, [3, 6])", "x == (1, 0, 1)"),
        ("knapsack(x, weights, 7, [1, 1, 2], 3)", "2 * x[0] + 3 * x[1] + 4 * x[2] <= 7 and sum(x) + x[2] >= 3"),
    ],
)
def test_loops_and_global_constraints(line, meaning):
    everything = itertools.product(*[range(3)] * 3, *[range(2)] * 3, *[["red", "green"]] * 2)
    expected = [v for v in everything if eval(meaning, {"x": v[:3], "m": v[3:6], "c": v[6], "d": v[7]})]
    network = load(ARRAYS + line)
    assert named_solutions(network) == sorted(tuple(map(str, v)) for v in expected)
    assert Model(network).count().solutions == len(expected) > 0


@pytest.mark.parametrize(
    ("name", "settings", "count"),
    [
        ("queens", {"n": 9}, 352),
        ("latin", {"n": "2 + 2"}, 576),
        ("langford", {"n": 7}, 52),
        ("magic", {}, 8),
        ("colouring", {"n": 3, "k": 3}, 246),
        ("schedule", {"day": 12, "minutes": [2, 3, 4]}, 3 * 20),
    ],
)
def test_the_puzzles_have_their_known_counts(name, settings, count):
    assert aosolve.load(f"instances/puzzles/{name}.csp", set=settings).count().solutions == count


def test_a_line_with_an_equals_sign_is_a_parameter_or_a_definition():
    text = (
        "half = 1 / 2\ntop = max(gap)\nx[i] in 0..2 for i in range(3)\ngap[i] = abs(x[i] - x[i + 1]) for i in range(2)"
    )
    model = Model(load(text + "\nhalf * top == 1\nx[0] < x[2]")).define("total = sum(x[i] for i in range(3))")
    assert list(model.variables.index)[3:] == ["top", "gap[0]", "gap[1]", "total"]
    assert ["".join(row) for row in named_solutions(model.network)] == ["0022022", "0212213", "0222204", "1022123"]


def test_a_statement_takes_more_constraints_and_every_question():
    with pytest.raises(InputError, match="`m = …` to set"):
        aosolve.load("instances/puzzles/queens.csp", set={"m": 5})
    model = aosolve.load("instances/puzzles/queens.csp", set={"n": 6}).where("q[i] != i for i in range(1, 6)")
    rows = [tuple(map(int, row.values())) for row in model.solutions()]
    assert sorted(rows) == [(1, 3, 5, 0, 2, 4), (2, 5, 1, 4, 0, 3), (3, 0, 4, 1, 5, 2), (4, 2, 0, 5, 3, 1)]
    assert model.count(observe={"q[0]": [1, 2]}).solutions == 2
    assert model.mar(likelihood={"q[0]": [0, 3, 1, 0, 0, 0]}).marginals["q[1]"]["3"] == pytest.approx(0.75)
    assert model.cpe().value == pytest.approx(4 / 6**6)
    assert tuple(map(int, model.mpe().assignment.values())) in rows
    assert pickle.loads(pickle.dumps(model)).count(algorithm="ao-mac").solutions == 4
    larger = load("y in 0..9\ny == q[0] + 2 or y > 8", model.network)
    assert Model(larger).count().solutions == len(named_solutions(larger)) == 8


def test_every_question_on_large_domains():
    model = Model(load("x, y in 1..10000\nx * y == 720720\nx < y"))
    pairs = {(str(x), str(720720 // x)) for x in range(73, 849) if 720720 % x == 0}
    assert {tuple(row.values()) for row in model.solutions()} == pairs
    assert {tuple(row.values()) for row in model.sample(50).samples()} <= pairs
    assert model.mar().marginals["y"]["1001"] == pytest.approx(1 / len(pairs))
    assert tuple(model.mpe().assignment.values()) in pairs


def test_a_domain_may_mix_ranges_and_values():
    assert load("x in {-3..-2, 07, -9, 7, 0.50, True}").variables.states(0) == ["-3", "-2", "7", "-9", "0.50", "True"]


def test_a_second_file_may_add_variables_to_constraints_but_not_to_a_model():
    first = load("a, b, c, d, e in 0..1\na + b + c + d + e == 4\n(a == b) or (c == d == 0)")
    second = "e, f in 1..2\nf == a + c"
    assert ["".join(x) for x in named_solutions(load(second, first))] == ["110111", "111012"]
    with pytest.raises(InputError, match="line 1: there is no variable 'f'"):
        load(second, first._replace(kind=Kind.MARKOV))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x in 1..3\n\nx = 2", "a.csp, line 3: .*write =="),
        ("x in 1..3\ny > 1", "line 2: there is no variable 'y'"),
        ("x in 3..1", "line 1: the range 3..1 is empty"),
        ("x in 1..99999999999", "over 1,000,000 values"),
        ("x in {1 + y}", "only names, constants and ranges"),
        ("n = 3\nn = 4", "line 2: .*twice"),
        ("n = 3\nn in 1..3", "n is a parameter"),
        ("n = 3\nx[i] in 1..m for i in range(n)", "line 2: there is no parameter 'm'"),
        ("x[i] in 1..3 for i in range(3)\nx[i] < x[i - 1] for i in range(3)", r"no variable 'x\[-1\]'"),
        ("w = [1, 2]\nx in 1..3\nx > w[i] for i in range(3)", "index 2 is outside"),
        ("x[i] in 1..3 for i in range(3)\nx[i] > 1 for i in range(3) if x[0] > i", "write implies"),
        ("x in 1..3\nx > i for i in range(3) if i != m", "only parameters"),
        ("x in 1..3\nsum(y) > 1", "no variable 'y'"),
        ("x in 1..3\nx > i for i in y", "no list or array 'y'"),
        ("x in 1..3\n\n(x +\n 1 > 2", "line 3: .*never closed"),
        ("x, y in 1..3\n(x, y) in [(1, 2), (3)]", "2 values"),
        ("x, y in 1..3\ncumulative([x, y], [1, 1], [1, 1])", r"takes \(origins, lengths, heights, limit\)"),
        ("x, y in 1..3\nalldifferent(x, y, strict=True)", "may take except"),
        ("x, y in 1..3\nnooverlap([x, y], [1])", "lengths do not match"),
        ("x in 1..3\nx > i + j for i in range(10**4) for j in range(10**4)", "limit of 2,000,000 turns"),
        ("x in 1..3\nx < len([1] * 10**12)", "limit of 2,000,000 turns"),
        ("x in 1..3\na0 = [x]\n" + "".join(f"a{k + 1} = [a{k}]\n" for k in range(200)) + "sum(a200)", "nested"),
        ("x in 1..3\nx > 1, x < 3", "join constraints with `and`"),
        ("# nothing", "declares no variable"),
    ],
)
def test_mistakes_are_located(text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


def test_damaged_files_are_read_or_refused():
    rng, refused = random.Random(0), 0
    words = [*"(),{}[]-*%<'\"#\n", "**", "..", " in ", " not ", " if ", "x", "red", "0", "9" * 30, "1e9", "sum()"]
    words += [" for ", "[x]", "[:]", "=", "n", "edges", "[]", "range(n)", "m"]
    looped = ARRAYS + "weights[x[i]] < sum(m[:, 0]) + j for i, j in edges\n(x[0], x[1]) in edges or circuit(x, start=0)"
    for text in [PUZZLE, looped] * 500:
        at = rng.randrange(len(text))
        try:
            load(text[:at] + rng.choice(words) + text[at + rng.randrange(3) :])
        except InputError as error:
            refused += str(error).startswith("a.csp")
    assert 300 < refused < 1000


@pytest.mark.parametrize(
    ("line", "count"),
    [("a in x", 4 * 7), ("v in {1, 2} for v in x", 4 * 2 * 2), ("(a, v) in [(0, 1)] for v in x", 1), ("k = x[:1]", 64)],
)
def test_a_line_between_the_declarations_of_an_array_sees_all_of_it(line, count):
    assert Model(load(f"a, x[0] in 0..3\n{line}\nx[1] in 0..3")).count().solutions == count


@pytest.mark.parametrize(
    "line",
    ["k = len(x)", "k = [v for v in x]", "y[i] in 0..1 for i in range(len(x))", "y[i] = v for i, v in enumerate(x)"],
)
def test_a_parameter_or_declaration_on_part_of_an_array_is_refused(line):
    with pytest.raises(InputError, match=r"line 2.*a later line adds to the array x"):
        load(f"x[0] in 0..3\n{line}\nx[1] in 0..3")


def test_a_constant_is_in_a_list_of_ranges_as_a_variable_is():
    for text in "x != i for i in range(9) if i not in [1..3, 7]", "x in [1..3, 7]":
        assert named_solutions(load(f"x in 0..8\n{text}")) == [("1",), ("2",), ("3",), ("7",)]


@pytest.mark.parametrize(
    ("line", "count"),
    [
        ("len({x, y, 0}) == 3", 6),
        ("len({v // 2 for v in [x, y]}) == 1", 8),
        ("x + y == sum({i % 3 for i in range(9)})", 4),
        ("alldifferent({x, x})", 0),
        ("x + y == len({1, 1..2, 2, 3..2})", 3),
        ("x + y == sum(i for i in {1, 2, 1})", 4),
        ("(x, y) not in [(i, j)] for i in range(4) for j in range(4) if {i, j} in [{0, 1}, {3, 2}]", 12),
    ],
)
def test_a_set_has_no_order_and_no_repeats(line, count):
    assert Model(load(f"x, y in 0..3\n{line}")).count().solutions == count


def test_over_takes_an_array_or_a_part_of_one():
    model = Model(load("s[i][j] in 0..1 for i in range(11) for j in range(2)\nss in 0..2\ns[1][0] <= s[1][1]"))
    counts = [model.count(over=over).solutions for over in ("s", "s[1]", "s[][1]", ["s[0]", "ss", "s[0][1]"])]
    assert counts == [3 * 4**10, 3, 2**11, 12]
    assert list(model.mar(over="s[1]").marginals) == ["s[1][0]", "s[1][1]"]
    with pytest.raises(InputError, match="there is no variable"):
        model.count(over="s[11]")


def runs(x):
    return [(value, len(list(run))) for value, run in itertools.groupby(x)]


@pytest.mark.parametrize(
    ("constraint", "holds"),
    [
        ("stretch(x, [0, 1], [1..2, 2])", lambda x: set(runs(x)) <= {(0, 1), (0, 2), (1, 2)}),
        (
            "stretch(x, 0..2, [1..4 for i in 0..2], patterns=[(0, 1), (1, 2)])",
            lambda x: all(b - a in (0, 1) for a, b in itertools.pairwise(x)),
        ),
        ("mdd(x[:2], [(r, 0, a), (r, 1, b), (a, 2, t), (b, 1, t)])", lambda x: x[:2] in [(0, 2), (1, 1)]),
        ("flow(x, [(1, 2), (1, 3), (2, 3), (3, 1)], [1, 0, -1])", lambda x: x[0] == x[2] == 1 + x[3] - x[1]),
        ("cardinality(x, [0, 2], [1..2, x[1]])", lambda x: 1 <= x.count(0) <= 2 and x.count(2) == x[1]),
        ("not cardinality(x, [0, 1], [{1, 3}, 0..4], closed=True)", lambda x: 2 in x or x.count(0) not in (1, 3)),
    ],
)
def test_the_global_constraints_that_xcsp3_has(constraint, holds):
    found = {tuple(map(int, x)) for x in named_solutions(load(f"x[i] in 0..2 for i in range(4)\n{constraint}"))}
    assert found == set(filter(holds, itertools.product(range(3), repeat=4))) and found


def test_stretch_and_cardinality_take_named_states():
    text = "x[i] in {day, off} for i in range(5)\nstretch(x, [day, off], [2..3, 1])\ncardinality(x, [off], [1])"
    assert [",".join(x) for x in named_solutions(load(text))] == ["day,day,off,day,day"]


@pytest.mark.parametrize("window", ["v[i:i + 3]", "w[i:i + 3]", "v[i], v[i + 1], v[(i + 2) % len(v)]"])
def test_a_slice_or_a_length_does_not_cost_the_whole_array(window, monkeypatch):
    monkeypatch.setattr("aosolve.language.expansion.MAX_TURNS", 2000)
    monkeypatch.setattr("aosolve.language.expansion.MAX_NODES", 9000)
    text = f"v[i] in 1..4 for i in range(100)\nw = [a for a in v]\nalldifferent({window}) for i in range(98)"
    assert Model(load(text)).count().solutions == 4 * 3 * 2**98
