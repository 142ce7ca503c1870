"""Reading, validating and writing hybrid models."""

import gzip
from pathlib import Path

import pytest

from aosolve import InputError, hybrid

from hybrid_networks import reversed_file

HEAD = 'format = "aosolve-hybrid/1"\n'
ROOTS = '[nodes.X]\ndist = "normal(0, 1)"\n[nodes.A]\nstates = ["on", "off"]\nprobs = [0.5, "rest"]\n[nodes.Y]\n'
EXAMPLES = sorted((Path(__file__).parents[2] / "instances/hybrid").glob("*.toml"))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('dist = "normal(0, 1)"\nequals = "1"', "node Y: give exactly one of"),
        ("", "node Y: give exactly one of"),
        ('dsit = "normal(0, 1)"', "node Y: unknown key 'dsit'; did you mean 'dist'"),
        ('dist = "Normal(0, 1)"', "node Y, dist: there is no distribution 'Normal'; did you mean 'normal'"),
        ('dist = "normal(0)"', r"write normal\(mean, sd\)"),
        ('dist = "normal(0, -1)"', "node Y, dist: the sd of normal must be above 0"),
        ('dist = "normal(0, X)"', "the sd of normal must be above 0; it is .* at X = -"),
        ('dist = "uniform(2, 1)"', "hi - lo"),
        ('dist = "uniform(0, inf)"', "finite"),
        ('equals = "x + 1"', "node Y, equals: there is no node 'x'; did you mean 'X'"),
        ('equals = "Y + 1"', "Y depends on itself"),
        ('equals = "A + 1"', "A is discrete"),
        ('equals = "log(X)"', "it is undefined at X = -"),
        ('equals = "1/0"', "finite"),
        ('equals = "9^9^9"', "finite"),
        ('equals = "9^9^9^9^9"', "finite"),
        ('equals = "X^1e99"', "exponent"),
        ("equals = \"__import__('os')\"", "there is no function '__import__'"),
        ('equals = "X.real"', "cannot read"),
        ('equals = "' + "(" * 500 + "X" + ")" * 500 + '"', "cannot read"),
        ("equals = true", "expected a number"),
        ("equals = nan", "node Y, equals"),
        ('density = "exp(-Y^2)"', "node Y, density: it integrates to 1.772453851, not 1"),
        ('density = "1"', "it integrates to infinity"),
        ('density = "1 + X^2"\nsupport = [0, 1]', "not 1 at X ="),
        ('density = "4*Y - 1"\nsupport = [0, 1]', "it is negative at Y ="),
        ('cases = [{ when = "A == \'no\'", equals = "1" }, { equals = "0" }]', r"cases\[1\].when: A has no state 'no'"),
        ('cases = [{ when = "A == \'on\'", equals = "1" }]', "no case applies when A == 'off'"),
        ('cases = [{ when = "X < 20", equals = "1" }]', "no case applies when X >= 20"),
        ('cases = [{ when = "X", equals = "1" }, { equals = "0" }]', "a condition is a comparison"),
        ('cases = [{ when = "X < 0", equals = "1" }, { equals = "0", unreachable = true }]', "can be reached"),
        ('cases = [{ equals = "1" }, { equals = "Q" }]', r"cases\[2\].equals: there is no node 'Q'"),
        ('mix = [{ weight = 0.5, equals = "1" }, { weight = 0.4, equals = "2" }]', "must sum to 1; it is 0.9"),
        ('mix = [{ equals = "1" }]', "needs a `weight`"),
        ('states = ["a", "b"]\nprobs = [1.5, "rest"]', "the weights pass 1"),
        ('states = ["a", "b"]\nprobs = [-0.5, 1.5]', "a weight is negative"),
        ('states = ["a", "b"]\nprobs = ["X^2", "rest"]', "the weights pass 1; it is .* at X ="),
        ('states = ["a", "b"]\nprobs = ["rest", "rest"]', "only once"),
        ('states = ["a", "b"]\nprobs = [1]', "2 states, but 1"),
        ('states = ["a", "a"]\nprobs = [1, 0]', "node Y, states: the states must be distinct"),
        ("probs = [1]", "needs `states`"),
        ('equals = "Z"\n[nodes.Z]\nequals = "Y"', "there is a cycle, Y → Z → Y"),
        ('equals = "a"\n[defs]\na = "b"\nb = "a"', "defs, a: there is a cycle"),
        ('equals = "a"\n[defs]\na = "Y"', "Y depends on itself"),
        ('dist = "normal(a, 1)"\n[defs]\na = "b"\nb = "1 + Y^2"', "Y depends on itself"),
        ('mix = [{weight = "a", equals = "0"}, {weight = 1, equals = "1"}]\n[defs]\na = "Y"', "Y depends on itself"),
        ('density = "2*Y"\nsupport = [0, "a"]\n[defs]\na = "Y"', "Y depends on itself"),
        ('cases = [{when = "a > 0", equals = "1"}, {equals = "2"}]\n[defs]\na = "Y"', "Y depends on itself"),
        ('equals = "1"\n[nodes.pi]\nequals = "3"', "node pi: a name is"),
        ("equals = ", "not valid TOML: .*line 8"),
    ],
)
def test_bad_models_name_the_node_and_the_field(body, message):
    with pytest.raises(InputError, match=f"^bad-model: m.toml: .*{message}"):
        hybrid.loads(HEAD + ROOTS + body + "\n", "m.toml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "format: it is missing"),
        ('format = "aosolve-hybrid/2"', "is not known"),
        (HEAD, "there are no nodes"),
        (HEAD + 'constraints = ["X > 0"]\n' + ROOTS + 'equals = "X"', "X is continuous"),
        (HEAD + 'constraints = ["A == up"]\n' + ROOTS + 'equals = "X"', "A has no state 'up'"),
    ],
)
def test_bad_headers(text, message):
    with pytest.raises(InputError, match=f"bad-model: .*{message}"):
        hybrid.loads(text)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2^3^2", 512),
        ("-2^2", -4),
        ("0.1 + 0.2 == 0.3", 1),
        ("sqrt(2)*sqrt(3) == sqrt(6)", 1),
        ("integral(t^2, t, 3, 0)", -9),
        ("integral(max(t, 1), t, 0, 2)", 2.5),
        ("root(t^3 + t - 10, t, 0, inf)", 2),
        ("pdf(uniform(0, 4), 4) + pdf(uniform(0, 4), 5) + cdf(beta(2, 1), 0.5)", 0.5),
        ("exp(lgamma(5))", 24),
    ],
)
def test_expressions(text, value):
    assert hybrid.build({"X": {"equals": text}}).posterior().moments("X")[0].value == pytest.approx(value, rel=1e-14)


def test_definitions_any_order_and_awkward_names_survive_reversal():
    network = hybrid.loads(
        HEAD + 'title = "a \\"b\\" \\\\ é"\n[defs]\nshift = "gain*E"\ngain = 2.5\nlarge = "S > 1"\nspare = "shift"\n'
        '[nodes.S]\ndist = "normal(shift, 1)"\n[nodes.E]\ndist = "normal(1, 1)"\n'
        '[nodes."Größe"]\nstates = ["it\'s", "a\\\\b"]\n'
        'cases = [{ when = "large", probs = [1, 0] }, { probs = [0, 1] }]\n'
    )
    assert network.nodes == ["E", "S", "Größe"]
    results = [network, reversed_file(network, "E:S"), reversed_file(network, "S:Größe")]
    chances = [result.posterior().probabilities("Größe")["it's"].value for result in results]
    assert chances == pytest.approx([0.711265] * 3, abs=1e-5)


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_files_as_people_save_them(path, tmp_path):
    saved = tmp_path / "model.toml.gz"
    saved.write_bytes(gzip.compress(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n")))
    assert hybrid.load(saved).text() == reversed_file(hybrid.load(path), "").text()


def test_a_threshold_may_lie_beyond_the_floats():
    model = hybrid.loads(HEAD + ROOTS + 'equals = "X + 2 if X < 1e400 else 0"\n')
    assert model.posterior().moments("Y")[0].value == pytest.approx(model.posterior().moments("X")[0].value + 2)
