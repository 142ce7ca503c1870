import pytest

from aosolve.api.model import Model
from aosolve.errors import InputError
from aosolve.formats import col
from aosolve.formats.reading import Reading, add_constraints, read_network
from aosolve.formats.tabulation import constraints_as_tables
from aosolve.formats.text import Source
from aosolve.language import catalogue
from aosolve.model.network import Kind

from listing import named_solutions
from oracle import solutions


def cnf(text):
    return Source("f.cnf", text.replace(" / ", "\n").encode() + b"\n")


def weights(text):
    tables = read_network(cnf(text)).problem.tables
    return dict(zip(tables.scope.tolist(), tables.entries.reshape(-1, 2).tolist()))


@pytest.mark.parametrize(
    ("text", "notes"),
    [
        ("p cnf 3 2 / 1 -2 0 / 2 2 3 0", 0),
        (
            "c ind is text / c map --2 it / c map it / c weights neither / P CNF\t3  2 9 / 1 -2 / 0 2 3 0 c both",
            0,
        ),
        ("p cnf 3 2 / 1 -2 0 / 2 3 0 / % / 0 / ", 0),
        ("c map 1 Rain=yes / p cnf 3 2 / 1 -2 0 / 2 3 0", 0),
        ("p cnf 3 1 / 1 -2 0 / 2 3 0", 1),
        ("p cnf 3 2 / 1 -2 0 / 2 3", 1),
        ("p cnf 3 2 / 1 -2 0 / 2 3 0 / 0", 1),
        ("p cnf 3 2 / 1 -2 0 / 2 3 0 / 1 / 0 / 0.25", 1),
    ],
)
def test_dimacs_dialects(text, notes):
    network = read_network(cnf(text))
    assert set(solutions(network.problem)) == {(0, 0, 1), (1, 0, 1), (1, 1, 0), (1, 1, 1)}
    assert (network.kind, network.shown, len(network.notes)) == (Kind.CONSTRAINTS, None, notes)


def test_an_empty_clause_is_false():
    assert not solutions(read_network(cnf("p cnf 1 2 / 1 0 / 0")).problem)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p cnf 2 0 / c p weight 1 0.25 0 / c p weight -1 3/2", {0: [1.5, 0.25]}),
        ("p cnf 2 0 / c p weight -2 2.5E-1 0", {1: [0.25, 0.75]}),
        ("p cnf 1 0 / c p weight 1 0.99999999999999999999 0", {0: [1e-20, 1]}),
        ("p cnf 1 0 / c p weight 1 0 0", {0: [1, 0]}),
        ("p cnf 3 0 / w 1 0.25 / w 2 -1", {0: [0.75, 0.25], 2: [0.5, 0.5]}),
        ("p cnf 2 0 / w 1 0.25 0 / w -1 2 0", {0: [2, 0.25]}),
        ("p wcnf 2 0 / w 1 0.25 0 / w -1 2 0", {0: [2, 0.25]}),
        ("p wcnf 3 0 / w 1 0.25 0 / w -2 3 0", {0: [1, 0.25], 1: [3, 1]}),
        ("p cnf 2 0 / w -1 0.25 0", {0: [0.25, 1]}),
        ("p cnf 2 0 / c weights 0.25 2 5 7", {0: [2, 0.25], 1: [7, 5]}),
        ("p cnf 2 0 / c p show 1 0 / w 1 0.25 / w 2 0", {0: [0.75, 0.25]}),
    ],
)
def test_weights(text, expected):
    assert weights(text) == expected


@pytest.mark.parametrize(
    ("lines", "shown"),
    [("c p show 3 0 / c p show 1 3", [0, 2]), ("c ind 2 0", [1]), ("vp 2 0", [1]), ("c p show 0", [])],
)
def test_projection(lines, shown):
    assert read_network(cnf(f"p cnf 3 0 / {lines}")).shown.tolist() == shown


def test_c_ind_is_a_comment_in_the_format_of_the_competitions():
    assert read_network(cnf("p cnf 3 0 / c ind 2 9 0 / c p show 1 0")).shown.tolist() == [0]
    assert read_network(cnf("p cnf 3 0 / c ind 2 0 / c t wmc")).shown is None
    with pytest.raises(InputError, match="`c ind` is a comment"):
        read_network(cnf("c t pmc / p cnf 3 0 / c ind 2 0"))


def test_only_cachet_files_that_end_with_their_query_may_overstate_their_clauses():
    assert read_network(cnf("p cnf 2 5 / w 1 0.5 / 1 2 0 / 2 0")).problem.clauses.number == 2
    for text in ("p cnf 2 5 / w 1 0.5 / 1 2 0", "p cnf 2 5 / w 1 0.5 / 1 2 0 / 2", "p cnf 2 5 / 1 2 0 / 2 0"):
        with pytest.raises(InputError, match="declares 5 clauses"):
            read_network(cnf(text))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 0", "no header"),
        ("p cnf 2 1 / 1 3 0", r"line 2: expected a literal \(-2 to 2\)"),
        ("p cnf 2 1 / 1 2 0 / 1 0.5 0", "line 3: expected a literal"),
        ("p cnf 2 1 / 1, 2 0", "line 2: expected a clause or a comment"),
        ("p cnf 2 1 / % note / 1 2 0", "line 2: clauses follow"),
        ("p cnf 2 0 / p cnf 3 0", "line 2: a second header"),
        ("p cnf 99999999999 0", "number of variables"),
        ("p wcnf 2 1 9 / 9 1 2 0", "MaxSAT"),
        ("h 1 2 0", "MaxSAT"),
        ("p cnf 2 1 / x1 2", "XOR"),
        ("p cnf 2 0 / a 1 0", "QDIMACS"),
        ("p cnf 1 0 / c p weight 1 -0.5 0", "line 2: .*needs a weight too"),
        ("p cnf 1 0 / c p weight 1 1e999999999 0", "100,000 digits"),
        ("p cnf 1 0 / c p weight 1 nan 0", "expected a weight"),
        ("p cnf 1 0 / c p weight 1 1/0 0", "expected a weight"),
        ("p cnf 1 0 / c p weight 1 2 0", "-1 needs a weight too"),
        ("p cnf 1 0 / c p weight 1 .1 0 / c p weight 1 .2 0", "line 3: .*two different weights"),
        ("p cnf 1 0 / c p weight 1 .1 0 / w 1 .1", "two styles"),
        ("p cnf 2 0 / c weights 1 2 3", "expected 4 weights"),
        ("c t mc / p cnf 2 0 / c p weight 1 .1 0", "no weights"),
        ("c t wmc / p cnf 2 0 / c p show 1 0", "no projection"),
        ("c t pmc / p cnf 2 0", "no `c p show`"),
        ("c t amc-complex / p cnf 2 0", "amc-complex"),
        ("p cnf 2 0 / c MUST MULTIPLY BY 4 5", "one number"),
    ],
)
def test_dimacs_errors(text, message):
    with pytest.raises(InputError, match=f"^f.cnf.*{message}"):
        read_network(cnf(text))


def allowed(network):
    return set(solutions(network.problem._replace(tables=network.problem.tables.of())))


def test_a_positive_literal_is_the_state_named_yes(lawn):
    assert allowed(add_constraints(lawn, cnf("p cnf 9 2 / 1 0 / -3 0"))) == {(0, hose, 1) for hose in range(3)}


def test_map_lines(lawn, samples):
    found = allowed(add_constraints(lawn, samples / "query.cnf"))
    assert {x[:2] for x in found} == {(0, 0), (1, 1), (1, 2)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p cnf 2 1 / 1 2 0", "line 2: .*c map 2 Hose=high"),
        ("p cnf 4 1 / 4 0", "only 3 variables.*c map 4 "),
        ("c map 1 Wet=no / p cnf 3 1 / 1 3 0", "line 3: .*maps every variable.*c map 3 "),
        ("c map 1 Wet=damp / p cnf 1 1 / 1 0", "line 1: Wet has no state 'damp'"),
        ("c map 1 Wet / p cnf 1 1 / 1 0", "line 1: expected VARIABLE="),
        ("c map 1 Wet=no / c map 1 Wet=yes / p cnf 1 0", "line 2: .*mapped twice"),
        ("p cnf 1 0 / c p weight 1 .5 0", "only be the first file"),
    ],
)
def test_errors_against_a_network(text, message, lawn):
    with pytest.raises(InputError, match=message):
        add_constraints(lawn, cnf(text))


def test_conjoined_formulas_may_differ_in_size():
    assert allowed(add_constraints(read_network(cnf("p cnf 1 1 / 1 0")), cnf("p cnf 2 1 / -2 0"))) == {(1, 0)}


def test_uai_tables_become_relations(lawn, samples):
    network = add_constraints(lawn, samples / "allowed.uai")
    assert network.problem.relations.number == 2 and network.problem.tables.number == 3
    assert allowed(network) == {(0, 0, 1), (1, 1, 1), (0, 2, 1), (1, 2, 1)}
    assert not allowed(add_constraints(lawn, Source("a.uai", b"MARKOV 1 2 1 0 1 0")))


@pytest.mark.parametrize(
    ("name", "message"), [("lawn.uai", "only 0 and 1"), ("lawn.bif", "belief network"), ("graph.col", "only 3")]
)
def test_files_that_are_no_constraints_on_the_network(name, message, lawn, samples):
    with pytest.raises(InputError, match=message):
        add_constraints(lawn, samples / name, Reading(colours=2))


def wcsp(text, hard=False):
    return read_network(Source("f.wcsp", text.encode()), Reading(hard=hard))


def test_wcsp_with_a_shared_table(samples):
    assert allowed(read_network(samples / "hard.wcsp")) == {(0, 2, 0), (0, 1, 0), (0, 1, 1), (1, 1, 0), (1, 1, 1)}


def test_wcsp_keeps_a_wide_nogood_as_a_clause():
    network = wcsp(f"wide 9 2 1 1 {'2 ' * 9} 9 0 1 2 3 4 5 6 7 8 0 1 1 {'0 ' * 8} 1")
    assert network.problem.clauses.number == 1
    assert len(allowed(network)) == 511 and (1, *[0] * 8) not in allowed(network)


def test_wcsp_constants_and_soft_costs():
    assert not allowed(wcsp("a 1 2 1 3 2 0 3 0"))
    assert allowed(wcsp("a 1 3 1 9 3 1 0 0 2 1 1 2 8", hard=True)) == {(0,)}
    assert allowed(wcsp("a 1 2 1 9 2 1 0 1 2 0 0 1 9")) == {(0,)}  # its soft default is never used


@pytest.mark.parametrize("top", [2, 2**53, 2**53 + 1, 2**63 - 1, 10**30 + 1])
@pytest.mark.parametrize("function", ["1 0 0 1 1 {}", "1 0 {} 1 0 0"])
def test_wcsp_costs_are_compared_as_integers(top, function):
    for cost in (top, top + 1):
        assert allowed(wcsp(f"a 1 2 1 {top} 2 {function.format(cost)}")) == {(0,)}
    with pytest.raises(InputError, match=f"upper bound {top},.*--hard"):
        wcsp(f"a 1 2 1 {top} 2 {function.format(top - 1)}")


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("a 3 2 2 1  2 2 2  -2 0 1 1 1 0 0 0  2 1 2 0 -1", 1),
        ("a 2 3 2 1  3 3  -1 0 0 1 0 1  1 1 1 -1", 4),
        ("a 6 2 2 1  2 2 2 2 2 2  -3 0 1 2 0 1 0 0 0 1  3 3 4 5 1 -1", 49),
        ("a 8 2 2 1  2 2 2 2 2 2 2 2  -4 0 1 2 3 0 2 0 0 0 0 1 1 1 1 1 0  4 4 5 6 7 1 -1", 15),
    ],
)
def test_a_shared_table_brings_its_default_cost_up_to_three_variables(text, count):
    """The counts are toulbar2's."""
    assert len(allowed(wcsp(text))) == count


@pytest.mark.parametrize(
    ("function", "count"),
    [
        ("2 0 1 -1 >= 1 0", 27),
        ("2 0 1 -1 > -1 0", 54),
        ("2 0 1 -1 <= 1 0", 72),
        ("2 2 1 -1 < 1 0", 54),
        ("2 0 1 -1 = 1 0", 18),
        ("2 0 1 -1 disj 1 2 9", 36),
        ("2 0 1 -1 sdisj 1 2 2 2 9 0", 27),
        ("alldiff 1 0 0", 21),
        ("gcc 2 0 1 2 1 0 1", 34),
        ("gcc 3 0 1 2 1 0 1 2 0 4 0", 34),
        ("knapsack 3 1 2 -1 3", 8),
        ("knapsackp 4 1 2 3 2 0 1 1 2 0 1 1 3", 33),
        ("knapsackv 3 3 0 2 2 1 1 2 3 0 1", 21),
        ("3 0 1 2 -1 salldiff var 9", 18),
        ("3 0 1 2 -1 salldiff decbi 9", 18),
        ("3 0 1 2 -1 salldiffdp var 9", 18),
        ("3 0 1 2 -1 salldiffkp hard 9", 18),
        ("3 0 1 2 -1 walldiff hard 9", 18),
        ("sgcc var 9 2 0 1 2 1 1 1", 24),
        ("sgcc dec 9 2 0 1 2 1 1 1", 24),
        ("sgcc wdec 9 2 0 1 2 9 9 1 1 1 9 0", 46),
        ("sgccdp var 9 2 0 1 2 1 1 1", 24),
        ("sgcckp hard 9 2 0 1 2 1 1 1", 24),
        ("wgcc lin 9 2 0 1 2 1 1 1", 24),
        ("ssame 9 2 2 0 2 1 3", 15),
        ("wsame hard 9", 15),
        ("wsamegcc hard 9 1 0 1 2", 9),
        ("sregular var 9 2 1 0 2 0 1 3 0 1 0 0 2 1 1 2 1", 5),
        ("sregulardp var 9 2 1 0 2 0 1 3 0 1 0 0 2 1 1 2 1", 5),
        ("wregular 2 1 0 0 1 1 0 4 0 0 0 0 0 1 1 0 1 2 1 0 1 0 1 9", 4),
        ("sgrammardp var 9 4 2 0 6 1 0 0 0 1 0 1 2 1 0 1 3 1 2 0 3 0 1 0 0 3 1", 2),
        ("samongdp var 9 1 2 2 1 2", 32),
        ("samong var 9 1 2 2 1 2", 32),
        ("wamong hard 9 2 1 2 1 2", 32),
        ("wvaramong hard 9 2 1 2", 19),
        ("woverlap hard 9 == 1", 28),
        ("woverlap hard 9 <= 1", 77),
        ("wsum hard 9 == 4", 19),
        ("wsum hard 9 < 4", 31),
        ("wsum lin 9 > 4", 31),
        ("wsum hard 9 != 4", 62),
        ("wvarsum hard 9 ==", 10),
        ("wvarsum hard 9 <=", 15),
        ("wdiverse 3 0 1 2 0", 48),
        ("whdiverse 3 0 1 2 0", 48),
        ("smaxdp 9 5 0 0 0 1 1 0 2 2 0 3 0 0 3 1 0", 2),
        ("smaxdp 0 1 0 0 9", 54),
        ("smstdp", 64),
        ("clique 1 1 1 1 1 2 0 1 1 2", 36),
    ],
)
def test_hard_cost_functions_by_keyword(function, count):
    """The counts are toulbar2's."""
    size = 2 if function.startswith(("knapsack ", "sgrammar")) else 4 if function == "smstdp" else 3
    scope = "" if function[0].isdigit() else "4 0 1 2 3 -1 "
    assert len(named_solutions(wcsp(f"a 4 4 1 9\n-{size} {size} {size} {size}\n{scope}{function}\n"))) == count


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 2 1 9\n2\n1 0 0 1 1 2", "line 3: .*soft costs"),
        ("a 4 3 2 1 2 2 3 3 -2 0 1 0 1 1 1 1 2 2 3 0 -1", "does not fit"),
        ("a 2 2 1 9 2 2 2 0 1 -1 salldiff var 8", "soft costs"),
        ("a 2 2 1 9 2 2 2 0 1 -1 >= 0 1", "soft costs"),
        ("a 2 2 1 9 2 2 2 0 1 -1 cfnconstraint", "'cfnconstraint' is not supported"),
        ("a 2 2 1 9 2 2 2 0 1 -1 wsum hard 9 ~ 1", "comparator"),
        ("a 3 2 1 9 2 2 2\n3 0 1 2 -1 wsame hard 9", "line 2: the halves"),
        ("a 1 2 1 9 2 1 0 0 2 1 9 1 0", "two different costs"),
        ("a 1 2 1 9 2 1 0 0 99999999999", "ends too soon"),
    ],
)
def test_wcsp_errors(text, message):
    with pytest.raises(InputError, match=message):
        wcsp(text)


@pytest.mark.parametrize(("few_colours", "most_compared"), [(3, 3), (0, 3), (0, 0)])
def test_colourings_as_relations_as_clauses_and_by_digits(few_colours, most_compared, samples, monkeypatch):
    expected = named_solutions(read_network(samples / "graph.col", Reading(3)))
    monkeypatch.setattr(col, "FEW_PAIRS", 0)
    monkeypatch.setattr(col, "FEW_COLOURS", few_colours)
    monkeypatch.setattr(catalogue, "MOST_COMPARED", most_compared)
    graph = read_network(samples / "graph.col", Reading(3))
    assert len(expected) == 12 and named_solutions(graph) == expected
    assert named_solutions(add_constraints(graph, samples / "graph.col", Reading(3))) == expected


@pytest.mark.parametrize("colours", [400, 5000])
def test_an_edge_takes_room_in_proportion_to_its_colours(colours):
    graph = Source("g.col", b"p edge 2 1\ne 1 2\n")
    formula = Source("g.csp", f"x, y in 1..{colours}\nx != y\n".encode())
    for network in (read_network(graph, Reading(colours)), read_network(formula)):
        assert sum(array.nbytes for part in network.problem[1:] for array in part) < 100 * colours
        assert Model(network).count().solutions == colours * (colours - 1)


def test_the_clauses_of_an_edge_make_one_table():
    network = read_network(Source("g.col", b"p edge 2 1\ne 1 2\n"), Reading(400))
    assert constraints_as_tables(network.problem, merged=True).tables.number == 1
    assert Model(network).count(algorithm="be", memory="50M").solutions == 400 * 399


def test_graph_dialects_and_errors():
    def graph(text, colours=2):
        return read_network(Source("g.dimacs", text.replace(" / ", "\n").encode()), Reading(colours))

    assert graph("p edge 3 2 / n 1 7 / e 1 2 / e 2 1").problem.relations.number == 1
    assert len(allowed(graph("p col 3 1 / e 1 2"))) == 4
    assert not allowed(graph("p edge 1 1 / e 1 1"))
    for text, message in [
        ("p edge 3 2 / e 1 2", "declares 2 edges.*`p edge 3 1`"),
        ("p edge 3 1 / e 0 2", "line 2: .*vertex"),
    ]:
        with pytest.raises(InputError, match=message):
            graph(text)
    with pytest.raises(InputError, match="--colours"):
        graph("p edge 1 0", None)
