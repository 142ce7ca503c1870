import ast
from fractions import Fraction

import pytest

from aosolve.errors import InputError
from aosolve.model.syntax import exact, parse


def value(tree, **names):
    return eval(compile(ast.fix_missing_locations(ast.Expression(tree)), "", "eval"), names)


@pytest.mark.parametrize(
    "text",
    [
        "a - b - c + a - 1 - -b + +c",
        "a - b // c - (a - b) % c * 2",
        "-a ** 2 + 2 ** -1 - 2 ** c ** 2",
        "a - b < c + 1 <= a + a != b",
        "not a - 7 or b + 1 in (6, 7) and c not in {1, 2}",
        "max(a - b, -c) - 1 if a > b else [1 - c]",
        "1e-3 + .5 - 2.",
    ],
)
def test_means_what_python_means(text):
    assert value(parse(text), a=7, b=5, c=3) == pytest.approx(eval(text, {"a": 7, "b": 5, "c": 3}))


def test_caret_is_a_power_only_on_request():
    assert value(parse("-x^2^3 + 1", caret_is_power=True), x=2) == -255
    assert parse("'a^b'", caret_is_power=True).value == "a^b"
    with pytest.raises(InputError, match="exclusive or"):
        parse("x ^ y")


def test_atoms_are_kept_as_written():
    assert exact(parse("0.1000000000000000000001")) == Fraction(10**21 + 1, 10**22)
    assert exact(parse("1e-400")) == Fraction(1, 10**400)
    names = ["lambda", "µ", "x[2][3]", "0_3_days", "None", "android"]
    assert [parse(name).id for name in names] == names
    assert list(value(parse("-2..1"))) == [-2, -1, 0, 1]
    assert value(parse("\t1 +\r\n 2  # three")) == 3


def test_long_flat_expressions_are_read():
    assert value(parse(" - ".join(["x"] * 20_000)), x=1) == 2 - 20_000
    assert len(parse(" or ".join(["x + 1 > 2"] * 5000)).values) == 5000


@pytest.mark.parametrize(
    "text",
    [
        *["", "a.b", "f(x=1)", "f(*a)", "f(**a)", "a[b]", "[x for x in y]", "lambda: 1", "a is b", "a << b", "'a"],
        *["a + not b", "f(1)(2)", "3(4)", "{}", "a\0", "1e99999", "f'{x}'", "(a", "a b"],
        *[pytest.param(text, id="huge") for text in ["(" * 500 + "1" + ")" * 500, "-" * 50_000 + "1", "9" * 5000]],
        *[pytest.param(text, id="huge") for text in ["not " * 200 + "a", "2*" * 50_000 + "1", " " * 3_000_000]],
    ],
)
def test_anything_else_is_refused(text):
    with pytest.raises(InputError):
        parse(text)
