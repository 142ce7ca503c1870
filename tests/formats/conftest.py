from pathlib import Path

import pytest

from aosolve.formats import reading


@pytest.fixture
def samples():
    return Path(__file__).parent / "samples"


@pytest.fixture
def lawn(samples):
    return reading.read_network(samples / "lawn.bif")
