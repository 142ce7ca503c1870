import bz2
import gzip
import io
import itertools
import lzma

import numpy as np
import pytest

from aosolve.core.tables import Tables
from aosolve.errors import InputError
from aosolve.formats import text
from aosolve.formats.reading import read_network
from aosolve.formats.text import Source
from aosolve.model.belief import belief_network
from aosolve.model.network import Kind
from aosolve.model.variables import Variables

from oracle import solutions

LAWNS = ["lawn.uai", "lawn.bif", "lawn.net", "lawn.xml", "lawn.xdsl", "lawn.erg"]
ENTRIES = [0.2, 0.8, 0.5, 0.3, 0.2, 0.9, 0.1, 0.95, 0.05, 0.99, 0.01, 0, 1, 0.4, 0.6, 0.7, 0.3]
SAVINGS = {
    "plain": lambda data: data,
    "windows": lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
    "old mac": lambda data: data.replace(b"\n", b"\r"),
    "spaced": lambda data: data.replace(b" ", b"\t ").replace(b"\n", b" \n\n").rstrip(),
    "gzip": gzip.compress,
    "xz": lzma.compress,
    "lzma": lambda data: lzma.compress(data, lzma.FORMAT_ALONE),
    "bzip2": bz2.compress,
}


def assert_is_lawn(network):
    assert network.kind is Kind.BELIEF and not network.notes
    assert network.problem.tables.scope.tolist() == [0, 1, 0, 1, 2]
    assert network.problem.tables.entries.tolist() == pytest.approx(ENTRIES, rel=1e-15)
    if network.variables.given_names:
        assert network.variables.given_names == ["Rain", "Hose", "Wet"]
        assert network.variables.states(1) == ["off", "low", "high"]


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", LAWNS)
def test_every_format_gives_one_network(name, saving, samples, tmp_path, monkeypatch):
    data = SAVINGS[saving]((samples / name).read_bytes())
    (tmp_path / name.upper()).write_bytes(data)
    assert_is_lawn(read_network(tmp_path / name.upper()))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
    assert_is_lawn(read_network("-"))


def edited(samples, name, old, new):
    original = (samples / name).read_text()
    assert old in original
    return read_network(Source(name, original.replace(old, new, 1).encode()))


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("lawn.uai", "BAYES", "c made by a tool\n# größe\nbayes # kind"),
        ("lawn.uai", "0.2 0.8", "0.20000001 0.80000004#rounded"),
        ("lawn.bif", "(yes, off)", '("yes" "off")'),
        ("lawn.bif", "variable Rain", 'some words between blocks\nVariable "Rain"'),
        ("lawn.bif", "property position = (10, 20);", 'property url = http://host/{5"} ;'),
        ("lawn.bif", "table 0.2, 0.8;", "property a = b; table 0.2 0.8;"),
        ("lawn.net", "net\n{", 'net\n{ note = "two\nlines % and \\" more";'),
    ],
)
def test_dialects(name, old, new, samples):
    assert_is_lawn(edited(samples, name, old, new))


def test_bif_table_has_the_child_slowest(samples):
    head = (samples / "lawn.bif").read_text().split("(yes, off)")[0]
    assert_is_lawn(read_network(Source("a.bif", (head + "table .9 .95 .99 0 .4 .7 .1 .05 .01 1 .6 .3; }").encode())))


def test_bif_names_may_be_numbers_or_keywords():
    network = read_network(
        Source(
            "a.bif",
            b"""probability (table | variable) { (default) 1, 0; (1.0) .5, .5; (1) 0, 1; }
            variable variable { type discrete[3] {1, 1.0, default}; } probability (variable) { table 1 0 0; }
            variable table { type discrete[2] {<5, >=5/day}; }""",
        )
    )
    assert network.variables.states(1) == ["<5", ">=5/day"]
    assert network.problem.tables.entries_of(1).tolist() == [0, 1, 0.5, 0.5, 1, 0]


@pytest.mark.parametrize(
    ("states", "comma"),
    [
        (["part time", "part", "full time job"], ", "),
        (["part time", "part", "time"], ","),
        (["[0,1.5]", "(1.5,3]", "(3,Inf)"], ", "),
        (["(-0.001, 1.5]", "(1.5, 3.0]", "(3.0, 9.0]"], ", "),
        (["[0_1.5]", "(1.5_3]", "low (or none)"], ","),
        (["[0,1[", "[1;2[", "1,000"], ", "),
        (["property tax", "table wine", ">= 5 / day"], ", "),
    ],
)
def test_bif_names_without_quotes(states, comma):
    rows = [f"( {a}{comma}{b} ) {k / 8}, {1 - k / 8};" for k, (a, b) in enumerate(itertools.product(states, repeat=2))]
    text = f"""variable Age (years) {{ type discrete [ 3 ] {{ {comma.join(states)} }}; property weight = None ; }}
        variable my job {{ type discrete [ 3 ] {{ {comma.join(states)} }}; }}
        variable C {{ type discrete [ 2 ] {{ no, yes }}; }}
        probability ( Age (years) ) {{ table 1, 0, 0; }} probability ( my job ) {{ table 1, 0, 0; }}
        probability ( C | Age (years), my job ) {{ {" ".join(rows[::-1])} }}"""
    network = read_network(Source("a.bif", text.encode()))
    assert network.variables.given_names == ["Age (years)", "my job", "C"]
    assert network.variables.given_states[:2] == [states, states]
    assert (8 * network.problem.tables.entries_of(2)[::2]).tolist() == list(range(9))


def test_bif_rows_of_a_large_domain_in_any_order():
    n = 3000
    rows = "".join(f"(s{k}) {k % 2}, {1 - k % 2};" for k in np.random.default_rng(0).permutation(n))
    text = f"""variable a {{ type discrete [{n}] {{ {" ".join(f"s{k}" for k in range(n))} }}; }}
        variable b {{ type discrete [2] {{ x, y }}; }}
        probability (a) {{ table 1 {"0 " * (n - 1)}; }} probability (b | a) {{ {rows} }}"""
    assert read_network(Source("a.bif", text.encode())).problem.tables.entries_of(1).tolist() == [0, 1, 1, 0] * (n // 2)


def test_hugin_class_with_numbered_nodes():
    network = read_network(
        Source(
            "a.net",
            b"""class C { inputs = (); node N { states = ("" ""); state_values = (2 5); }
            node I { states = ("" ""); state_values = (0 1 infinity); }
            potential (N) { data = (1 0); } potential (I) { data = (0 1); } }""",
        )
    )
    assert network.variables.given_states == [["2", "5"], ["0-1", "1-infinity"]]


def test_xdsl_deterministic_node(samples):
    node = '<deterministic id="Dry"><state id="a"/><state id="b"/><parents>Hose</parents>'
    network = edited(
        samples, "lawn.xdsl", "</nodes>", node + "<resultingstates>b a a</resultingstates></deterministic></nodes>"
    )
    assert network.problem.tables.entries_of(3).tolist() == [0, 1, 1, 0, 1, 0]


def test_folded_evidence_leaves_every_table_as_written(samples):
    network = edited(samples, "lawn.uai", "0.2 0.8\n\n3\n0.5", "0.2 0\n\n3\n0.505")
    assert network.kind is Kind.FOLDED and "as written" in network.notes[0]
    assert network.problem.tables.entries[:3].tolist() == [0.2, 0, 0.505]


def test_xmlbif_without_its_wrapper(samples):
    text = (samples / "lawn.xml").read_text()
    bare = text[text.index("<NETWORK>") : text.index("</BIF>")]
    assert_is_lawn(read_network(Source("a.xml", bare.encode())))


def test_the_suffix_before_lzma_names_the_format(tmp_path):
    (tmp_path / "a.csp.lzma").write_bytes(lzma.compress(b"x in [1, 5]", lzma.FORMAT_ALONE))
    assert read_network(tmp_path / "a.csp.lzma").variables.states(0) == ["1", "5"]


@pytest.mark.parametrize(
    "states", [["[0.5;1.5[", "[1.5;4[", "[4;7]"], ["(-1;1e-07[", "[1e-07;2[", "[2;4)"], ["(1,2]", "-1", ">=5"]]
)
def test_hugin_states_without_quotes(states, samples):
    text = f'net {{ }} node A {{ states = ({" ".join(states)} ); ID = "A"; }} potential (A) {{ data = (.5 .5 0); }}'
    assert read_network(Source("a.net", text.encode())).variables.given_states == [states]


def xdsl(app, chances):
    """C has the parents A, of two states, and B, of three."""
    nodes = [("A", 2, "", ".5 .5"), ("B", 3, "", ".5 .25 .25")]
    nodes.append(("C", 2, "A B", " ".join(f"{p / 8} {1 - p / 8}" for p in chances)))
    listed = "".join(
        f'<cpt id="{name}">'
        + "".join(f'<state id="s{k}"/>' for k in range(size))
        + f"<parents>{parents}</parents><probabilities>{numbers}</probabilities></cpt>"
        for name, size, parents, numbers in nodes
    )
    text = f'<smile><nodes>{listed}</nodes><extensions><genie app="{app}"/></extensions></smile>'
    weights = solutions(read_network(Source("a.xdsl", text.encode())).problem)
    return [8 * weights[a, b, 0] / (weights[a, b, 0] + weights[a, b, 1]) for a in range(2) for b in range(3)]


def test_xdsl_is_read_in_the_order_that_its_writer_meant():
    assert xdsl("GeNIe 4.1", [1, 2, 3, 4, 5, 6]) == [1, 2, 3, 4, 5, 6]
    for app in ("aGrUM 3.3.1", "aGrUM 1.17.2"):
        assert xdsl(app, [1, 4, 2, 5, 3, 6]) == [1, 2, 3, 4, 5, 6]
    for app in ("aGrUM 3.3.2", "aGrUM 3.10.0", "aGrUM"):
        assert xdsl(app, [1, 2, 2, 2, 2, 6]) == [1, 2, 2, 2, 2, 6]
        with pytest.raises(InputError, match="'C' is ambiguous; save the network as BIF"):
            xdsl(app, [1, 2, 3, 4, 5, 6])


def test_markov_with_empty_scope_unused_variable_and_trailing_numbers():
    network = read_network(Source("a.uai", b"MARKOV 2 1 4 2 0 1 0 1 2.5 1 3 7 7"))
    assert network.kind is Kind.MARKOV and network.problem.tables.entries.tolist() == [2.5, 3]
    assert network.problem.sizes.tolist() == [1, 4] and "2 more" in network.notes[0]


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("lawn.uai", "0.4 0.6", "-0.4 0.6", "line 20: expected a number that is not negative, found '-0.4'"),
        ("lawn.uai", "0.4 0.6", "nan 0.6", "line 20: .*'nan'"),
        ("lawn.uai", "0.4 0.6", "1e-400 1", "line 20: .*outside float range"),
        ("lawn.uai", "0.7 0.3\n", "", "ends too soon, within table 3 of 3"),
        ("lawn.uai", "12", "10", "line 15: expected 12, the number of entries in table 3"),
        ("lawn.uai", "3 0 1 2", "3 0 1 3", r"line 7: expected a variable \(0 to 2\)"),
        ("lawn.uai", "3 0 1 2", "3 2 1 2", "line 7: variable 2 is in this scope twice"),
        ("lawn.uai", "3 0 1 2", "3 2 1 0", "line 7: x0 is the child in 2 tables.*child first"),
        ("lawn.uai", "BAYES\n3", "BAYES\n99999999999", "line 2: expected the number of variables"),
        ("lawn.uai", "2 3 2\n3", "2 3 2\n99999999999", "scope"),
        ("lawn.uai", "2 3 2", "2 0 2", "line 3: expected a domain size"),
        ("lawn.uai", "BAYES", "SPARSEBAYES", "sparse UAI models"),
        (
            "lawn.bif",
            "  default 0.7, 0.3;\n",
            "",
            "line 21: there are no probabilities for Wet given Rain=no, Hose=high",
        ),
        ("lawn.bif", "0.4, 0.6", "0.4, 0.06", "line 21: .*Wet given Rain=no, Hose=low sum to 0.46"),
        ("lawn.bif", "(no, low)", "(no, lo)", "line 25: expected a state of 'Hose', found 'lo'"),
        ("lawn.bif", "(no, low)", "(no, off)", "line 25: this row of 'Wet' was given before"),
        ("lawn.bif", "(no, low)", "(no, low, low)", r"line 25: expected '\)'"),
        ("lawn.bif", "0.4, 0.6", "1", "line 25: expected a probability"),
        ("lawn.bif", "0.4, 0.6", "0.4, 0.6, 0", "line 25: expected ';'"),
        ("lawn.bif", "Rain, Hose )", "Rain, hose )", "no variable 'hose'; did you mean 'Hose'"),
        ("lawn.bif", "[ 3 ]", "[ 4 ]", "line 9: 'Hose' declares 4 states and lists 3"),
        ("lawn.bif", "off, low, high", "off, low, low", "two states named 'low'"),
        ("lawn.bif", "variable Wet", "variable Rain", "line 12: variable 'Rain' is declared twice"),
        ("lawn.bif", "probability ( Rain )", "probabilty ( Rain )", "line 15: this brace"),
        ("lawn.bif", "( Rain ) {\n  table", "( Rain | Wet ) {\n  default", "cycle, but here Rain → Wet → Rain"),
        ("lawn.net", "discrete node", "decision", "line 10: .*influence diagrams"),
        ("lawn.net", "discrete node", "continuous node", "continuous nodes"),
        ("lawn.net", "data = (0.2 0.8)", "model_data = (Distribution (1, 4))", "line 25: .*expressions"),
        ("lawn.net", "potential (Rain) { data = (0.2 0.8); }", "", "Rain has no table"),
        ("lawn.xml", '"nature"', '"utility"', "line 5: .*influence diagrams"),
        ("lawn.xml", "0.2 0.8", "0.2", "line 8: 'Rain' needs 2 probabilities, and has 1"),
        ("lawn.xml", "0.2 0.8", "0,2 0,8", "line 8: .*found '0,2'"),
        ("lawn.xml", "</NETWORK>", "", "line 15: bad XML"),
        ("lawn.xml", "<BIF", '<!DOCTYPE BIF [<!ENTITY a "b">]><BIF', "entity definitions"),
        ("lawn.xml", "<NAME>lawn", "<A>" * 1000, "nested more than"),
        ("lawn.xdsl", "</nodes>", '<noisyadder id="N"/></nodes>', "line 14: 'N' is a <noisyadder> node"),
        ("lawn.xdsl", "</nodes>", '</nodes><dynamic numslices="3"/>', "dynamic networks"),
        ("lawn.erg", "off low high", "off low", "expected 3 names and 7 labels"),
    ],
)
def test_errors_name_the_file_the_line_and_the_cause(name, old, new, message, samples):
    with pytest.raises(InputError, match=f"^{name}.*{message}"):
        edited(samples, name, old, new)


def test_a_default_row_cannot_imply_an_endless_table():
    parents = [f"v{k}" for k in range(70)]
    blocks = [f"variable {name} {{ type discrete [2] {{a, b}}; }}" for name in [*parents, "c"]]
    with pytest.raises(InputError, match="limit"):
        read_network(
            Source("a.bif", " ".join([*blocks, f"probability (c | {' '.join(parents)}) {{default 1 0;}}"]).encode())
        )


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.dsl", b"net N {};", "save the network as .xdsl"),
        ("a.txt", b"hello", "format is not clear"),
        ("a.txt", b"", "empty"),
        ("a.uai.gz", gzip.compress(b"MARKOV 1 2 0", mtime=0)[:-9], "damaged"),
        ("a.uai.xz", lzma.compress(b"MARKOV 1 2 0")[:12] + bytes(range(50)), "damaged"),
        ("a.uai.bz2", bz2.compress(bytes(1 << 21)), "expands to more than the limit"),
        ("a.bif", b"variable gr\xf6\xdfe {", "line 1: this is not UTF-8"),
        ("missing.uai", None, "No such file"),
    ],
)
def test_unreadable_files(name, data, message, tmp_path, monkeypatch):
    monkeypatch.setattr(text, "FREE_EXPANSION", 1 << 20)
    if data is not None:
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_network(tmp_path / name)


def test_a_deep_network_given_child_first_is_put_in_order():
    n = 20_000
    tables = [([v + 1, v], np.full(4, 0.499)) for v in range(n - 1)] + [([n - 1], np.array([0.25, 0.75]))]
    network = belief_network(Variables([2] * n), Tables.of(tables[::-1]))
    assert network.problem.tables.scope_of(0).tolist() == [1, 0]
    assert network.problem.tables.entries.tolist() == [0.5] * (4 * n - 4) + [0.25, 0.75]
