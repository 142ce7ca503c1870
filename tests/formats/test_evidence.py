import pytest

from aosolve.errors import InputError
from aosolve.formats.reading import read_evidence, read_order, read_query
from aosolve.formats.text import Source
from aosolve.model.variables import Variables

VARIABLES = Variables([2, 3, 2, 2])


def file(text):
    return Source("f", text.replace(" / ", "\n").encode())


@pytest.mark.parametrize(
    ("text", "samples"),
    [
        ("", [[]]),
        ("0", [[]]),
        ("1 / 0", [[]]),
        ("1 1 2", [[(1, 2)]]),
        ("1 / 1 1 2", [[(1, 2)]]),
        ("1 / 0 / 0", [[(0, 0)]]),
        ("/* Evidence */ / 2 / 0 0 / 1 2", [[(0, 0), (1, 2)]]),
        ("2 0 1 1 0", [[(0, 1), (1, 0)]]),
        ("2 / 0 1 1 0", [[(0, 1), (1, 0)]]),
        ("2 / 0 / 1 1 0", [[], [(1, 0)]]),
        ("3 / 1 1 0 / 0 / 2 3 1 0 1", [[(1, 0)], [], [(3, 1), (0, 1)]]),
    ],
)
def test_both_layouts(text, samples):
    assert read_evidence(file(text), VARIABLES) == samples


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 / 0 2", r"line 2: expected a state of that variable \(0 to 1\)"),
        ("1 4 0", "expected a variable"),
        ("2 1 0 1 2", "two different states"),
        ("3 / 1 1 0 / 1 2 1", "ends too soon"),
        ("0 / 2 0", "announces 0"),
        ("1 / 0 2 0.7 0.5", "--likelihood"),
    ],
)
def test_evidence_errors(text, message):
    with pytest.raises(InputError, match=message):
        read_evidence(file(text), VARIABLES)


def test_query_and_order():
    assert read_query(file("2 3 0"), VARIABLES).tolist() == [3, 0]
    assert read_order(file("# width 2 / 4 / 3 0 / 2 1"), VARIABLES).tolist() == [3, 0, 2, 1]


def test_a_decomposition_is_eliminated_towards_its_centre():
    order = read_order(file("c a path / s td 4 2 4 / b 3 3 4 / b 1 1 2 / b 4 / b 2 2 3 / 1 2 / 2 3 / 2 4"), VARIABLES)
    assert order.tolist() == [0, 3, 1, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("3 0 1 2 / ", "toulbar2"),
        ("2 0 1", "lists 2 variables, and the model has 4"),
        ("4 0 1 2 2", "variable 2 is listed twice"),
        ("0 -1 2 / 1 0 1", "clusters"),
        ("s td 1 3 4 / b 1 1 2 3", "variable 4 is in no bag"),
        ("s td 1 3 5 / b 1 1 2 3", "has 5 variables"),
        ("s td 3 2 4 / b 1 1 2 / b 2 3 / b 3 4 / 1 2 / 2 1", "one tree"),
    ],
)
def test_order_errors(text, message):
    with pytest.raises(InputError, match=message):
        read_order(file(text), VARIABLES)
