import random

import pytest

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
        ("x in {1 + 1}", "only names, numbers and ranges"),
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
    for _ in range(1000):
        at = rng.randrange(len(PUZZLE))
        try:
            load(PUZZLE[:at] + rng.choice(words) + PUZZLE[at + rng.randrange(3) :])
        except InputError as error:
            refused += str(error).startswith("a.csp")
    assert 300 < refused < 1000
