import json
import subprocess
import sys

import pytest

from aosolve.cli.main import run


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def aosolve(capsys):
    """Runs a command line in this process, checks its exit status, and gives what it printed."""

    def call(line, status=0):
        found, printed = run(line.split()), capsys.readouterr()
        assert found == status, printed.err
        return printed

    return call


@pytest.fixture
def start():
    """Starts a Python module as a process of its own, which ends with the test."""
    started = []

    def call(line):
        started.append(subprocess.Popen([sys.executable, "-m", *line.split()], stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield call
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def rows(tmp_path):
    return lambda name="r.jsonl": [json.loads(line) for line in (tmp_path / name).read_text().splitlines()]
