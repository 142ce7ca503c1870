"""Limits, signals and output files, in processes of their own."""

import csv
import errno
import gzip
import json
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import pytest

from aosolve.cli.main import run
from aosolve.core.steps import Progress, attempt, finish
from aosolve.errors import Halt, Stopped

INSTANCES = Path(__file__).parents[2] / "instances"
NET, QUERY, BIF = (str(INSTANCES / f"sprinkler.{suffix}") for suffix in ("uai", "cnf", "bif"))
PROGRAM = [sys.executable, "-m", "aosolve"]


def result(*arguments):
    ran = subprocess.run([*PROGRAM, *map(str, arguments), "--format", "json"], capture_output=True, text=True)
    assert "Traceback" not in ran.stderr
    return json.loads(ran.stdout)


def hard_formula(path):
    """Random, and far too large to decide."""
    rng = random.Random(0)
    clauses = [[v * rng.choice([-1, 1]) for v in rng.sample(range(1, 801), 3)] for _ in range(3500)]
    lines = ["p cnf 800 3500", *(" ".join(map(str, [*clause, 0])) for clause in clauses)]
    path.write_text("\n".join(lines) + "\n")
    return path


def test_an_engine_that_tries_another_way_cannot_swallow_a_halt():
    def failing(error):
        yield Progress(0)
        raise error

    assert finish(attempt(failing(MemoryError()))).reason == "memory_limit"
    with pytest.raises(Halt):
        finish(attempt(failing(Halt(Stopped("interrupted", "interrupted")))))


def test_no_handler_in_the_package_could_catch_a_halt_and_go_on():
    package = INSTANCES.parent / "aosolve"
    wide = [path.name for path in package.rglob("*.py") if "except BaseException" in path.read_text(encoding="utf-8")]
    assert sorted(wide) == ["files.py", "loading.py", "threads.py"]  # each of which raises it again


# Ctrl-C, after a second's work. On Windows one process cannot send it to another unless they share a console.
INTERRUPTED = """
import os, signal, threading, time
import aosolve.cli.solve
from aosolve.__main__ import main

def interrupt():
    while time.process_time() < began + 1:
        time.sleep(0.02)
    signal.raise_signal(signal.SIGINT) if os.name == "nt" else os.kill(os.getpid(), signal.SIGINT)

began = time.process_time()
threading.Thread(target=interrupt, daemon=True).start()
main()
"""


@pytest.mark.parametrize("command", [["count", "-a", "ao-sat"], ["count"], ["solutions"]])
def test_ctrl_c_stops_a_sat_solver_cleanly(tmp_path, command):
    words = [sys.executable, "-c", INTERRUPTED, *command, hard_formula(tmp_path / "hard.cnf"), "--format", "json"]
    ran = subprocess.run(words, capture_output=True, timeout=120)
    assert (json.loads(ran.stdout)["status"], ran.returncode) == ("interrupted", 130) and b"Traceback" not in ran.stderr


@pytest.mark.parametrize("shape", ["free", "chain"])
def test_memory_caps_the_whole_process(tmp_path, shape):
    n = 200_000
    chain = f"p cnf {n + 1} {n}\n" + "".join(f"-{v} {v + 1} 0\n" for v in range(1, n + 1))
    (path := tmp_path / "large.cnf").write_text(chain if shape == "chain" else "p cnf 2000000 1\n1 2 0\n")
    cap = result("count", QUERY)["peak_memory_bytes"] + (160 << 20)  # what it takes to start differs between systems
    found = result("count", path, "--memory", f"{cap >> 10}K", "--time-limit", 5 if shape == "chain" else 300)
    assert found["peak_memory_bytes"] <= cap * (1 if sys.platform == "linux" else 1.25)
    if shape == "chain":
        assert found["solutions"] == {"solved": str(n + 2), "memory_limit": None, "time_limit": None}[found["status"]]
    else:
        assert found["log10"] == pytest.approx(602059.866389, abs=1e-5)


def test_linear_algebra_works_with_little_room_under_the_cap():
    program = """if True:
        import numpy as np
        from aosolve.system.memory import Cap, resident_bytes
        Cap(resident_bytes() + 20_000_000).enforce()
        print(round(np.linalg.eigh(np.ones((200, 200)) @ np.ones((200, 200)))[0][-1]))
    """
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    assert subprocess.check_output([sys.executable, "-c", program], env=one_thread).split() == [b"40000"]


def test_a_bare_number_is_not_taken_for_the_variable_that_looks_like_it(capsys):
    assert run(["count", QUERY, "--over", "1"]) == 2
    assert "x0, which is variable 1 of a DIMACS file" in capsys.readouterr().err


def test_the_time_limit_covers_printing(tmp_path, monkeypatch, capsys):
    def endless(self):
        while True:
            yield {}
            time.sleep(0.01)

    monkeypatch.setattr("aosolve.api.result.Result.marginal_parts", endless)
    assert run(["mar", NET, "--time-limit", "0.5", "--format", "json"]) == 3
    assert json.loads(capsys.readouterr().out)["status"] == "time_limit"


def test_the_time_limit_covers_a_stalled_input():
    words = [*PROGRAM, "pr", "-", "--time-limit", "0.2", "--format", "json"]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.wait(60) == 3 and json.loads(process.stdout.read())["status"] == "time_limit"


def test_standard_streams_carry_bytes():
    data = Path(BIF).read_bytes() + b"// \x1a\r\n"  # as text, Windows would end at the first and change the second
    packed = gzip.compress(data, compresslevel=0)
    printed = subprocess.run([*PROGRAM, "mpe", "-", "--format", "uai"], input=packed, capture_output=True)
    assert printed.stdout == b"MPE\n6 0 0 0 0 0 0\n"


def test_rows_are_added_only_to_a_table_with_the_same_columns(tmp_path, capsys):
    path = tmp_path / "runs.csv"
    assert run(["cpe", BIF, "--observe", "Rain=yes", "-w", "Wet", "-o", str(path)]) == 0
    before = path.read_bytes()
    assert run(["mar", BIF, "-o", str(path)]) == 2 and "other columns" in capsys.readouterr().err
    assert path.read_bytes() == before
    path.write_bytes(b"\xef\xbb\xbf" + before.rstrip().replace(b"\n", b"\r\n"))  # as a spreadsheet may save it
    assert run(["cpe", BIF, "--likelihood", "Rain=.2,.8", "--given", "Wet", "-o", str(path)]) == 0
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [[row[key] for key in ("observed", "likelihood", "where", "given")] for row in rows] == [
        ["Rain=yes", "", "Wet", ""],
        ["", "Rain=.2,.8", "", "Wet"],
    ]


@pytest.mark.posix
@pytest.mark.parametrize(
    "arguments", [["sample", "-n", "5000"], ["mar", "--format", "csv"], ["convert", "--format", "cnf"]]
)
def test_a_write_that_fails_leaves_the_file_as_it_was(tmp_path, arguments):
    import resource

    path = tmp_path / "out"
    assert run(["mar", NET, "--over", "x0", "--format", "csv", "-o", str(path)]) == 0
    before = path.read_bytes()
    ran = subprocess.run(
        [*PROGRAM, *arguments, NET, "-o", path],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + 50,) * 2),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
    )
    assert (ran.returncode, path.read_bytes(), os.listdir(tmp_path)) == (2, before, ["out"])


def test_output_does_not_replace_what_standard_input_reads(tmp_path):
    (path := tmp_path / "net.uai").write_text(text := Path(NET).read_text())
    with path.open() as stdin:
        assert subprocess.run([*PROGRAM, "cpe", "-", "-o", path], stdin=stdin, capture_output=True).returncode == 2
    assert path.read_text() == text


@pytest.mark.posix
def test_output_keeps_links_and_permissions(tmp_path):
    (path := tmp_path / "old").write_text("an old answer")
    path.chmod(0o640)
    (link := tmp_path / "link").symlink_to(path)
    assert run(["pr", NET, "--format", "uai", "-o", str(link)]) == 0
    assert link.is_symlink() and path.read_text().startswith("PR") and path.stat().st_mode & 0o777 == 0o640


@pytest.mark.posix
@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP])
def test_a_sweep_runs_where_files_cannot_be_locked(tmp_path, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr("fcntl.flock", flock)
    assert run(["sweep", f"{NET}+{QUERY}", "-j", "1", "-o", str(tmp_path / "runs.jsonl")]) == 0
    assert json.loads((tmp_path / "runs.jsonl").read_text())["solutions"] == "20"
    assert os.listdir(tmp_path) == ["runs.jsonl"]


def test_a_marginal_too_small_for_a_float_is_printed(tmp_path, capsys):
    (path := tmp_path / "tiny.uai").write_text("MARKOV 1 2 2 1 0 1 0 2 1e-200 1 2 1e-200 1")
    for format_ in ("text", "json", "csv", "uai"):
        assert run(["mar", str(path), "--format", format_]) == 0
        assert "e-40" in capsys.readouterr().out


def test_samples_are_new_unless_the_reported_seed_is_given(capsys):
    def drawn(*options):
        assert run(["sample", NET, "-n", "50", *options]) == 0
        return capsys.readouterr()

    first, second = drawn(), drawn()
    assert first.out != second.out
    assert drawn("--seed", first.err.split("--seed ")[1].split()[0]) == (first.out, "")
