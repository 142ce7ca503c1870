import math
import random
import struct

import pytest

from aosolve.formats.scanner import byte_classes, scan


def values(text):
    return scan(text.encode(), byte_classes()).value.tolist()


def test_floats_are_correctly_rounded():
    rng = random.Random(0)
    floats = [struct.unpack("d", rng.randbytes(8))[0] for _ in range(3000)]
    words = [repr(x) for x in floats if 3e-308 < abs(x) < math.inf]
    words += [f"{rng.random() * 10 ** rng.randint(-30, 30):.{rng.randint(0, 16)}e}" for _ in range(3000)]
    words += ["1.7976931348623157e308", "5e-324", "0." + "0" * 50 + "1e51", "1" + "0" * 300, "+.5", "5.", "3E-1"]
    assert values(" ".join(words)) == list(map(float, words))


@pytest.mark.parametrize("word", ["1e309", "1e-400", "1e99999999999999999999", "9" * 400, "0." + "0" * 400 + "1"])
def test_numbers_outside_float_range_are_marked(word):
    assert values(f"{word} 0e999") == [math.inf, 0]


@pytest.mark.parametrize("word", ["nan", "inf", "-", ".", "1e", "1e+", "e5", "1.2.3", "0,5", "1_0", "0x10", "--1"])
def test_words_are_not_numbers(word):
    assert [math.isnan(value) for value in values(f"{word} 1 {word}")] == [True, False, True]


def test_symbols_quotes_and_lines():
    data = b'a(1;"x \\" y") # rest of it\n2 "open'
    found = scan(data, byte_classes(symbols=b"();", quotes=b'"', lines=b"#"))
    tokens = [data[begin:end] for begin, end in zip(found.begin, found.end)]
    assert tokens == [b"a", b"(", b"1", b";", b'"x \\" y"', b")", b"# rest of it\n", b"2", b'"open']
